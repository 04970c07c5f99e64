"""`WorkerService`: messages in, one operation of a worker's backend, messages out.

Every occurrence and run that a call names is first held to the credential's tenants.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar, get_args

from connectrpc.code import Code

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, fields
from answerseal._wire.generated import control_plane_pb
from answerseal._wire.generated import worker_connect as connect
from answerseal._wire.generated import worker_pb as pb
from answerseal._wire.messages import optional
from answerseal._worker import arguments, messages, waiting
from answerseal._worker.backend import Backend, Look, RunChange, StoredState
from answerseal._worker.values import Kind, Resume
from answerseal._worker.worker import every_page
from answerseal.server._access import Bearers, Client, in_lane
from answerseal.server._errors import as_connect_error, describe, log, refusal
from answerseal.server._streams import Streams
from answerseal.service import ClaimError, ServiceError, StoreError, _delivering, _ending
from answerseal.service._local import LocalBackend
from answerseal.service._parts import Parts

T = TypeVar("T")

_DONE = pb.Flag(value=True)


@contextlib.contextmanager
def _worker_errors() -> Iterator[None]:
    """A remote worker raises what a local one would, so each refusal crosses with its kind."""
    try:
        yield
    except StoreError as error:
        raise as_connect_error(error) from None
    except (ServiceError, ClaimError) as error:
        kind = messages.kind_of(error)
        raise refusal(Code.FAILED_PRECONDITION, error.code, error.detail, kind) from None
    except Exception as error:
        raise as_connect_error(error) from None


def _write_look(look: Look) -> pb.GetReportResponse:
    found, cause, grants = look
    report = messages.write_report(found) if isinstance(found, StoredState) else None
    return pb.GetReportResponse(
        report=report, purged=found == "purged", stop_cause=cause, grants=list(grants)
    )


class WorkerHandlers(connect.WorkerService):
    def __init__(self, plane: Parts, bearers: Bearers, streams: Streams) -> None:
        self._plane = plane
        self._bearers = bearers
        self._streams = streams

    async def _serve(self, operation: Callable[[Client, Backend], T]) -> T:
        """Run a blocking operation off the loop, with the reading and writing of its messages."""
        with _worker_errors():
            who = await self._bearers.caller()
            return await in_lane(operation, who, self._backend(who))

    async def _wait(self, operation: Callable[[Client, Backend], Awaitable[T]]) -> T:
        with _worker_errors():
            who = await self._bearers.caller()
            async with self._streams.wait():
                result = await operation(who, self._backend(who))
            await self._bearers.confirm(who)  # It may have been revoked while it waited.
            return result

    def _backend(self, who: Client) -> Backend:
        asker = None if who.credential is None else who.name
        return LocalBackend(self._plane.store, self._plane.clock, asker)

    # Requests

    async def open(self, request: pb.OpenRequest, _: object, /) -> pb.RequestList:
        def operation(who: Client, backend: Backend) -> pb.RequestList:
            draft = messages.read_draft(request, who.occurrence(request.occurrence))
            return messages.write_requests(
                backend.open(messages.read_holder(request.holder), draft)
            )

        return await self._serve(operation)

    async def withdraw(self, request: pb.OccurrenceRequest, _: object, /) -> pb.Flag:
        def operation(who: Client, backend: Backend) -> pb.Flag:
            if withdrawn := backend.withdraw(at := who.occurrence(request.occurrence)):
                try:
                    _delivering.deliver(self._plane, _ending.finish_at(self._plane, at))
                except Exception as error:  # The withdrawal stands, and the next sweep signs it.
                    log.error("a withdrawal awaits its record: %s", describe(error))
            return pb.Flag(value=withdrawn)

        return await self._serve(operation)

    async def get_report(self, request: pb.GetReportRequest, _: object, /) -> pb.GetReportResponse:
        def operation(who: Client, backend: Backend) -> pb.GetReportResponse:
            kind: Kind = fields.one_of("kind", request.kind, get_args(Kind))
            at = who.occurrence(request.occurrence)
            if not request.with_stop_cause:
                return _write_look(Look(backend.report(at, kind)))
            scopes = messages.digests("scope_digests", request.scope_digests)
            return _write_look(backend.look(at, scopes))

        return await self._serve(operation)

    async def get_latest(self, request: pb.OccurrenceRequest, _: object, /) -> pb.GetLatestResponse:
        def operation(who: Client, backend: Backend) -> pb.GetLatestResponse:
            scopes = messages.digests("scope_digests", request.scope_digests)
            count, look = backend.latest(who.occurrence(request.occurrence), scopes)
            return pb.GetLatestResponse(count=count, last=_write_look(look))

        return await self._serve(operation)

    async def list_open(self, request: pb.ListOpenRequest, _: object, /) -> pb.RequestList:
        def operation(who: Client, backend: Backend) -> pb.RequestList:
            named, owner = optional(request, "tenant_id"), request.owner
            if owner is None:
                raise InvalidInputError("run_id", "is missing, and so is conversation_id")
            name = arguments.identifier(owner.field, owner.value)
            if owner.field == "run_id":
                read = partial(backend.open_in_run, who.tenant(named), name)
            else:
                is_unsure = named is None and who.has_default_among_others()
                tenant_id = None if is_unsure else who.tenant(named)
                read = partial(backend.open_in_conversation, tenant_id, name)
            if (after := optional(request, "after")) is None:
                return messages.write_requests(every_page(read))
            return messages.write_requests(*read(after))

        return await self._serve(operation)

    async def list_questions(self, request: pb.ListQuestionsRequest, _: object, /) -> pb.ReportList:
        def operation(who: Client, backend: Backend) -> pb.ReportList:
            turn_id = arguments.identifier("turn_id", request.turn_id)
            found = backend.questions_in(*_run(who, request), turn_id)
            return pb.ReportList(reports=list(map(messages.write_report, found)))

        return await self._serve(operation)

    async def get_stop_cause(
        self, request: pb.OccurrenceRequest, _: object, /
    ) -> pb.GetStopCauseResponse:
        def operation(who: Client, backend: Backend) -> pb.GetStopCauseResponse:
            cause = backend.stop_cause(who.occurrence(request.occurrence))
            return pb.GetStopCauseResponse(cause=cause)

        return await self._serve(operation)

    async def claim(self, request: pb.ClaimRequest, _: object, /) -> pb.Flag:
        def operation(who: Client, backend: Backend) -> pb.Flag:
            at = who.occurrence(request.occurrence)
            attempt = messages.random_id("attempt", request.attempt)
            backend.claim(at, attempt, request.expires_at)
            return _DONE

        return await self._serve(operation)

    async def use_grants(self, request: pb.UseGrantsRequest, _: object, /) -> pb.Flag:
        def operation(who: Client, backend: Backend) -> pb.Flag:
            call = request.call or pb.OpenRequest()
            draft = messages.read_draft(call, who.occurrence(call.occurrence))
            grants = messages.digests("grants", request.grants)
            attempt = messages.random_id("attempt", request.attempt)
            backend.use_grants(messages.read_holder(call.holder), draft, grants, attempt)
            return _DONE

        return await self._serve(operation)

    async def store_result(self, request: pb.StoreResultRequest, _: object, /) -> pb.Flag:
        def operation(who: Client, backend: Backend) -> pb.Flag:
            at = who.occurrence(request.occurrence)
            backend.store_result(at, messages.read_result(request.result_json))
            return _DONE

        return await self._serve(operation)

    async def wait_until_settled(
        self, request: pb.WaitUntilSettledRequest, _: object, /
    ) -> pb.Flag:
        async def operation(who: Client, backend: Backend) -> pb.Flag:
            awaited = _occurrences(who, request.occurrences)
            settled = await backend.wait_until_settled_async(awaited, _seconds(request.seconds))
            return pb.Flag(value=settled)

        return await self._wait(operation)

    # Runs

    async def get_run(self, request: pb.GetRunRequest, _: object, /) -> pb.GetRunResponse:
        run = await self._serve(lambda who, backend: backend.get_run(*_run(who, request)))
        if run is None:
            return pb.GetRunResponse()
        return pb.GetRunResponse(state=run.state, cancelled=run.cancelled)

    async def change_run(self, request: pb.ChangeRunRequest, _: object, /) -> pb.ChangeRunResponse:
        def operation(who: Client, backend: Backend) -> pb.ChangeRunResponse:
            change: RunChange = fields.one_of("change", request.change, get_args(RunChange))
            holder = messages.read_holder(request.holder)
            return pb.ChangeRunResponse(
                held=backend.change_run(holder, change, *_run(who, request))
            )

        return await self._serve(operation)

    async def keep_leases(self, request: pb.KeepLeasesRequest, _: object, /) -> pb.Flag:
        def operation(who: Client, backend: Backend) -> pb.Flag:
            awaited = _occurrences(who, request.occurrences)
            return pb.Flag(value=backend.keep_leases(messages.read_holder(request.holder), awaited))

        return await self._serve(operation)

    async def wait_for_resumes(
        self, request: pb.WaitForResumesRequest, _: object, /
    ) -> pb.ResumeList:
        async def operation(who: Client, backend: Backend) -> pb.ResumeList:
            tenants: Sequence[str | None]
            if not request.any_tenant:
                tenants = [who.tenant(optional(request, "tenant_id"))]
            else:
                tenants = [None] if who.credential is None else who.credential.tenants
            found = await _first_resumes(backend, tenants, _seconds(request.seconds))
            return pb.ResumeList(resumes=[pb.Resume(**resume.to_dict()) for resume in found])

        return await self._wait(operation)

    async def take(self, request: pb.TakeRequest, _: object, /) -> pb.Flag:
        def operation(who: Client, backend: Backend) -> pb.Flag:
            if request.resume is None:
                raise InvalidInputError("resume", "is missing")
            tenant_id, run_id = _run(who, request.resume)
            holder = messages.read_holder(request.holder)
            attempt = messages.random_id("attempt", request.attempt)
            resume = Resume(request.resume.id, run_id, tenant_id)
            return pb.Flag(value=backend.take(holder, resume, attempt))

        return await self._serve(operation)


def _run(
    who: Client,
    message: pb.GetRunRequest | pb.ChangeRunRequest | pb.ListQuestionsRequest | pb.Resume,
) -> tuple[str, str]:
    tenant_id = who.tenant(optional(message, "tenant_id"))
    return tenant_id, arguments.identifier("run_id", message.run_id)


def _occurrences(who: Client, listed: list[control_plane_pb.Occurrence]) -> list[Occurrence]:
    return list(map(who.occurrence, fields.sequence("occurrences", listed, waiting.OCCURRENCES)))


def _seconds(asked: float) -> float:
    return min(arguments.seconds("seconds", asked), messages.LONGEST_WAIT_SECONDS)


async def _first_resumes(
    backend: Backend, tenants: Sequence[str | None], seconds: float
) -> list[Resume]:
    waits = [asyncio.ensure_future(backend.wait_for_resumes_async(t, seconds)) for t in tenants]
    try:
        pending = set(waits)
        while pending:
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            if found := [resume for wait in done for resume in wait.result()]:
                return found
        return []
    finally:
        for wait in waits:
            wait.cancel()
