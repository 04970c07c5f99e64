"""The RPC side of a worker's backend. It raises the errors that the local side would."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, get_args

from connectrpc.errors import ConnectError
from protobuf import Oneof

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, fields
from answerseal._wire.generated import worker_connect as connect
from answerseal._wire.generated import worker_pb as pb
from answerseal._wire.messages import optional, write_occurrence
from answerseal._worker import messages
from answerseal._worker.backend import Draft, Holder, Look, OpenRequests, RunChange, StoredState
from answerseal._worker.errors import BriefOutageError, NotAllowedError, StoreError
from answerseal._worker.outages import Outage
from answerseal._worker.values import Kind, Request, Resume, Run, RunState
from answerseal.dialer._connection import AsyncConnection, Connection, Tries, WaitTries
from answerseal.dialer._settings import DialerSettings, error_info, is_outage, is_unanswered

_ABOUT_THE_CREDENTIAL = ("unauthenticated", "wrong_role", "wrong_tenant")


class RemoteBackend:
    """A call outlasts an outage for `outage` seconds, once the server has answered any call.

    Until then the address may be wrong, so only a wait and a result do.
    """

    def __init__(self, settings: DialerSettings, outage: float) -> None:
        self._settings, self._outage = settings, outage
        self._connection = Connection(settings, connect.WorkerServiceClientSync, self._failure)
        self._has_answered = False
        self._away_since = math.inf

    @cached_property
    def _async_connection(self) -> AsyncConnection:
        return AsyncConnection(self._settings, connect.WorkerServiceClient, self._failure)

    def close(self) -> None:
        self._connection.close()
        vars(self).pop("_async_connection", None)  # Dropping it closes its idle connections.

    # Requests

    def open(self, holder: Holder, draft: Draft) -> list[Request]:
        tries = self._tries()
        found = self._requests(self._call("open", messages.write_draft(holder, draft), tries))
        with _checking():
            places = [replace(draft.first, index=draft.first.index + n) for n in range(len(found))]
            sent = list(zip(places, draft.subjects, strict=False))
            if len(found) != len(draft.ids) or sent != [
                (each.occurrence, each.question or each.call) for each in found
            ]:
                raise InvalidInputError("request", "is not the one that was made")
        # A try whose reply was lost may have stored the requests, which then bear the draft's ids.
        if tries.failures and tuple(each.id for each in found) == draft.ids:
            return [replace(each, is_new=True) for each in found]
        return found

    def withdraw(self, at: Occurrence) -> bool:
        return self._flag("withdraw", pb.OccurrenceRequest(occurrence=write_occurrence(at)))

    def report(self, at: Occurrence, kind: Kind) -> StoredState | Literal["purged"] | None:
        request = pb.GetReportRequest(occurrence=write_occurrence(at), kind=kind)
        return _report_in(self._call("get_report", request))

    def look(self, at: Occurrence, scopes: Sequence[bytes] = ()) -> Look:
        request = pb.GetReportRequest(
            occurrence=write_occurrence(at),
            kind="approval",
            with_stop_cause=True,
            scope_digests=list(scopes),
        )
        return _look_in(self._call("get_report", request))

    def latest(self, series: Occurrence, scopes: Sequence[bytes] = ()) -> tuple[int, Look]:
        place = write_occurrence(series)
        request = pb.OccurrenceRequest(occurrence=place, scope_digests=list(scopes))
        response = self._call("get_latest", request)
        return response.count, _look_in(response.last or pb.GetReportResponse())

    def open_in_run(self, tenant_id: str, run_id: str, after: int) -> OpenRequests:
        return self._open_in(tenant_id, Oneof("run_id", run_id), after)

    def open_in_conversation(
        self, tenant_id: str | None, conversation_id: str, after: int
    ) -> OpenRequests:
        return self._open_in(tenant_id, Oneof("conversation_id", conversation_id), after)

    def _open_in(self, tenant_id: str | None, owner: Any, after: int) -> OpenRequests:
        request = pb.ListOpenRequest(tenant_id=tenant_id, owner=owner, after=after)
        response = self._call("list_open", request)
        if (following := optional(response, "after")) is not None and following <= after:
            raise StoreError("store_damaged", "the server gave the same page again")
        return OpenRequests(self._requests(response), following)

    def questions_in(self, tenant_id: str, run_id: str, turn_id: str) -> list[StoredState]:
        request = pb.ListQuestionsRequest(tenant_id=tenant_id, run_id=run_id, turn_id=turn_id)
        response = self._call("list_questions", request)
        with _checking():
            return list(map(messages.read_report, response.reports))

    def stop_cause(self, at: Occurrence) -> str | None:
        request = pb.OccurrenceRequest(occurrence=write_occurrence(at))
        return _stop_cause(optional(self._call("get_stop_cause", request), "cause"))

    def claim(self, at: Occurrence, attempt: bytes, expires_at: int) -> None:
        place = write_occurrence(at)
        request = pb.ClaimRequest(occurrence=place, attempt=attempt, expires_at=expires_at)
        self._confirm("claim", request, Outage(self._outage))

    def use_grants(
        self, holder: Holder, draft: Draft, grants: Sequence[bytes], attempt: bytes
    ) -> None:
        call = messages.write_draft(holder, draft)
        request = pb.UseGrantsRequest(call=call, grants=list(grants), attempt=attempt)
        self._confirm("use_grants", request, Outage(self._outage))

    def store_result(self, at: Occurrence, result_json: str) -> None:
        request = pb.StoreResultRequest(occurrence=write_occurrence(at), result_json=result_json)
        self._confirm("store_result", request, Outage(self._outage, alone=True))

    # Runs

    def get_run(self, tenant_id: str, run_id: str) -> Run | None:
        response = self._call("get_run", pb.GetRunRequest(tenant_id=tenant_id, run_id=run_id))
        if not response.has_field("state"):
            return None
        with _checking():
            state: RunState = fields.one_of("state", response.state, get_args(RunState))
        return Run(run_id=run_id, tenant_id=tenant_id, state=state, cancelled=response.cancelled)

    def change_run(
        self, holder: Holder, change: RunChange, tenant_id: str, run_id: str
    ) -> bool | None:
        request = pb.ChangeRunRequest(
            holder=messages.write_holder(holder), tenant_id=tenant_id, run_id=run_id, change=change
        )
        held: bool | None = optional(self._call("change_run", request), "held")
        return held

    def take(self, holder: Holder, resume: Resume, attempt: bytes) -> bool:
        request = pb.TakeRequest(
            holder=messages.write_holder(holder),
            resume=pb.Resume(**resume.to_dict()),
            attempt=attempt,
        )
        return self._flag("take", request)

    def keep_leases(self, holder: Holder, occurrences: Sequence[Occurrence]) -> bool:
        places = list(map(write_occurrence, occurrences))
        request = pb.KeepLeasesRequest(holder=messages.write_holder(holder), occurrences=places)
        tries = Tries(self._settings, Outage(self._outage))  # It is part of a wait.
        return bool(self._call("keep_leases", request, tries).value)

    # Waiting

    def wait_until_settled(self, occurrences: Sequence[Occurrence], seconds: float) -> bool:
        request = pb.WaitUntilSettledRequest(occurrences=list(map(write_occurrence, occurrences)))
        return bool(self._call("wait_until_settled", request, self._wait(seconds)).value)

    async def wait_until_settled_async(
        self, occurrences: Sequence[Occurrence], seconds: float
    ) -> bool:
        request = pb.WaitUntilSettledRequest(occurrences=list(map(write_occurrence, occurrences)))
        return bool((await self._call_async("wait_until_settled", request, seconds)).value)

    def wait_for_resumes(self, tenant_id: str | None, seconds: float) -> list[Resume]:
        request = pb.WaitForResumesRequest(tenant_id=tenant_id, any_tenant=tenant_id is None)
        return _resumes(self._call("wait_for_resumes", request, self._wait(seconds)))

    async def wait_for_resumes_async(self, tenant_id: str | None, seconds: float) -> list[Resume]:
        request = pb.WaitForResumesRequest(tenant_id=tenant_id, any_tenant=tenant_id is None)
        return _resumes(await self._call_async("wait_for_resumes", request, seconds))

    def _wait(self, seconds: float) -> WaitTries:
        longest = messages.LONGEST_WAIT_SECONDS
        return WaitTries(self._settings, Outage(self._outage), seconds, longest)

    def _tries(self) -> Tries:
        return Tries(self._settings, Outage(self._outage) if self._has_answered else None)

    def _call(self, name: str, request: Any, tries: Tries | None = None) -> Any:
        with self._noting_outages(tries := tries or self._tries()):
            return self._connection.call(name, request, tries)

    @contextlib.contextmanager
    def _noting_outages(self, tries: Tries) -> Iterator[None]:
        """Short waits in a row share one outage, so that they do not hide it for ever."""
        try:
            yield
        except BriefOutageError as error:
            self._away_since = min(self._away_since, tries.first_failed_at)
            if time.monotonic() >= self._away_since + self._outage:
                raise StoreError(error.code, error.detail) from None
            raise
        self._has_answered, self._away_since = True, math.inf

    async def _call_async(self, name: str, request: Any, seconds: float) -> Any:
        self._connection.method(name)  # This raises if the worker has been closed.
        with self._noting_outages(tries := self._wait(seconds)):
            return await self._async_connection.call(name, request, tries)

    def _flag(self, name: str, request: Any) -> bool:
        return bool(self._call(name, request).value)

    def _confirm(self, name: str, request: Any, outage: Outage) -> None:
        """An empty 200, as from a proxy that is set up wrongly, must not pass for a claim."""
        if not self._call(name, request, Tries(self._settings, outage)).value:
            raise StoreError("store_unavailable", "the server did not confirm the write")

    @staticmethod
    def _requests(response: pb.RequestList) -> list[Request]:
        with _checking():
            return list(map(messages.read_request, response.requests))

    def _failure(self, error: ConnectError) -> Exception:
        failure, kind = self._settings.failure(error), error_info(error).kind
        if refusal := messages.REFUSALS.get(kind):
            return refusal(failure.code, failure.detail)
        if kind == "input":
            field, _, problem = failure.detail.partition(": ")
            return InvalidInputError(field, problem)
        if failure.code in _ABOUT_THE_CREDENTIAL:
            return NotAllowedError(failure.code, failure.detail)
        if failure.code == "too_large":
            return InvalidInputError("request", failure.detail)
        if is_unanswered(error):
            return BriefOutageError("server_unreachable", failure.detail)
        raised = BriefOutageError if is_outage(error) else StoreError
        return raised("store_unavailable", f"{self._settings.address}: {failure}")


def _resumes(response: pb.ResumeList) -> list[Resume]:
    with _checking():
        return [Resume(each.id, each.run_id, each.tenant_id) for each in response.resumes]


@contextlib.contextmanager
def _checking() -> Iterator[None]:
    """A reply that is not well formed is the server's fault, and not the caller's."""
    try:
        yield
    except InvalidInputError as error:
        raise StoreError("store_damaged", f"the server sent a bad {error}") from None


def _report_in(response: pb.GetReportResponse) -> StoredState | Literal["purged"] | None:
    if response.report is None:
        return "purged" if response.purged else None
    with _checking():
        return messages.read_report(response.report)


def _look_in(response: pb.GetReportResponse) -> Look:
    cause = _stop_cause(optional(response, "stop_cause"))
    return Look(_report_in(response), cause, tuple(response.grants))


def _stop_cause(cause: str | None) -> str | None:
    with _checking():
        return None if cause is None else fields.one_of("cause", cause, ("aborted", "cancelled"))
