"""The ASGI app. Two paths are public; every other needs a bearer before its body is read."""

import asyncio
import base64
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from hashlib import sha256
from typing import Any, TypeAlias

from connectrpc.code import Code
from connectrpc.codec import proto_binary_codec
from connectrpc.errors import ConnectError

from answerseal._model import fields
from answerseal._wire.generated import control_plane_connect as connect
from answerseal._wire.generated import log_connect, worker_connect
from answerseal.server._access import Gate, caller
from answerseal.server._bodies import OneMemberGzip, StrictJson
from answerseal.server._errors import as_connect_error, describe, log, refusal
from answerseal.server._handlers import ApprovalHandlers, QuestionHandlers
from answerseal.server._log_handlers import LogHandlers
from answerseal.server._streams import Streams
from answerseal.server._worker_handlers import WorkerHandlers
from answerseal.service import AsyncControlPlane, ControlPlane
from answerseal.service._hosting import Hosted, Role

Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]

QUESTION_BYTES = 2 * 1024 * 1024
APPROVAL_BYTES = 20 * 1024 * 1024  # 8 MiB of edited arguments, escaped once more as JSON
WORKER_BYTES = 32 * 1024 * 1024  # a result of 8 MiB, escaped to ASCII
_SWEEP_SECONDS = 1.0

_STATUS = {
    Code.PERMISSION_DENIED: 403,
    Code.UNAUTHENTICATED: 401,
    Code.RESOURCE_EXHAUSTED: 429,
    Code.UNAVAILABLE: 503,
}


class App:
    """The services for edges and workers, `/.well-known/jwks.json` and `/healthz`.

    Edges and workers are those registered in the control plane's store. `allow_anonymous` turns
    the bearer check off, and then only loopback callers are answered.
    """

    def __init__(
        self,
        control_plane: ControlPlane | AsyncControlPlane,
        *,
        allow_anonymous: bool = False,
        max_streams_per_edge: int = 32,
    ) -> None:
        self._service = service = Hosted(control_plane)
        anonymous = fields.flag("allow_anonymous", allow_anonymous)
        self._gate = gate = Gate(service.store, anonymous=anonymous)
        limit = fields.integer("max_streams_per_edge", max_streams_per_edge, 1, 100_000)
        self._streams = streams = Streams(limit)
        codecs = [proto_binary_codec(), StrictJson()]
        shared: dict[str, Any] = {"codecs": codecs, "compressions": [OneMemberGzip(level=1)]}
        questions = connect.QuestionServiceASGIApplication(
            QuestionHandlers(service, gate, streams),
            read_max_bytes=QUESTION_BYTES,
            **shared,
        )
        approvals = connect.ApprovalServiceASGIApplication(
            ApprovalHandlers(service, gate, streams),
            read_max_bytes=APPROVAL_BYTES,
            **shared,
        )
        workers = worker_connect.WorkerServiceASGIApplication(
            WorkerHandlers(service, gate, streams), read_max_bytes=WORKER_BYTES, **shared
        )
        proofs = log_connect.LogServiceASGIApplication(
            LogHandlers(service, gate), read_max_bytes=QUESTION_BYTES, **shared
        )
        self._services: dict[str, tuple[Any, int, tuple[Role, ...]]] = {
            questions.path: (questions, QUESTION_BYTES, ("edge",)),
            approvals.path: (approvals, APPROVAL_BYTES, ("edge",)),
            workers.path: (workers, WORKER_BYTES, ("worker",)),
            proofs.path: (proofs, QUESTION_BYTES, ("edge", "worker")),
        }

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._run_lifespan(receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        path = scope["path"].removeprefix(scope.get("root_path", "").rstrip("/"))
        # The Connect library would answer a header that is not UTF-8 with a 500.
        headers = [pair for pair in scope["headers"] if pair[0].isascii() and pair[1].isascii()]
        named = dict(headers)
        try:
            if path in ("/.well-known/jwks.json", "/healthz"):
                return await self._serve_public(path, scope["method"], named, send)
            admitted = await self._gate.admit(scope, named)
            service, limit, roles = self._services.get(path.rpartition("/")[0], (None, 0, ()))
            if service is None:
                return await _reply(send, 404, {"code": "unimplemented", "message": "no such RPC"})
            admitted.require_role(roles)
            if named.get(b"content-type", b"").lower().startswith(b"application/grpc"):
                problem = "this server speaks the Connect protocol, not gRPC"
                return await _reply(send, 415, {"code": "unimplemented", "message": problem})
            _check_length(named.get(b"content-length", b""), limit)
        except Exception as error:
            return await _refuse(send, as_connect_error(error))
        mark = caller.set(admitted)
        try:
            await service(
                {**scope, "path": path, "root_path": "", "headers": headers}, receive, send
            )
        finally:
            caller.reset(mark)

    @contextlib.asynccontextmanager
    async def lifespan(self, _host: object = None) -> AsyncIterator[None]:
        """Runs time-outs and recovery while it is entered.

        Served alone, the app enters it by itself. A host that mounts the app must do so, for
        example as `Starlette(lifespan=app.lifespan)`.
        """
        self._streams.closing = False
        jobs = {
            "expire": self._service.sign_endings,
            "freeing leases": self._service.free_lapsed,
            "redelivery": self._service.redeliver,
            "checkpoints": self._service.checkpoint,
        }
        sweeps = [asyncio.create_task(self._sweep(name, job)) for name, job in jobs.items()]
        try:
            yield
        finally:
            self._end_streams()
            for sweep in sweeps:
                sweep.cancel()
            await asyncio.wait(sweeps)

    def _end_streams(self) -> None:
        self._streams.close()
        self._service.wake_all()

    async def _sweep(self, name: str, job: Callable[[], object]) -> None:
        reported = None
        while True:
            problem = None
            try:
                await self._service.run(job)
            except Exception as error:
                if (problem := describe(error)) != reported:
                    log.error("%s failed, and will be tried again: %s", name, problem)
            reported = problem
            await asyncio.sleep(_SWEEP_SECONDS)

    async def _run_lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        async with self.lifespan():
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})

    async def _serve_public(
        self, path: str, method: str, headers: dict[bytes, bytes], send: Send
    ) -> None:
        if method not in ("GET", "HEAD"):
            return await _reply(send, 405, {"message": "use GET"}, (b"allow", b"GET, HEAD"))
        keys = self._service.public_keys()
        if path == "/healthz":
            await self._service.check_ready()
            return await _reply(send, 200, {"status": "ok"}, (b"cache-control", b"no-store"))
        jwks = keys.to_dict()
        tag = b'"%s"' % sha256(json.dumps(jwks).encode()).hexdigest()[:32].encode()
        fresh = tag in headers.get(b"if-none-match", b"")
        caching = (b"etag", tag), (b"cache-control", b"public, max-age=60")
        return await _reply(send, 304 if fresh else 200, None if fresh else jwks, *caching)


def _check_length(declared: bytes, limit: int) -> None:
    """Refuse early what says it is too large. The Connect library counts what really arrives."""
    if declared.isdigit() and (len(declared) > 18 or int(declared) > limit):
        problem = f"the request is larger than {limit:,} bytes, the limit"
        raise refusal(Code.RESOURCE_EXHAUSTED, "too_large", problem)


async def _refuse(send: Send, error: ConnectError) -> None:
    details = [
        {"type": d.type_name, "value": base64.b64encode(d.message_bytes).decode().rstrip("=")}
        for d in error.details
    ]
    body = {"code": error.code.value, "message": error.message, "details": details}
    challenge = [(b"www-authenticate", b"Bearer")] if error.code == Code.UNAUTHENTICATED else []
    await _reply(send, _STATUS.get(error.code, 400), body, *challenge)


async def _reply(send: Send, status: int, content: object, *extra: tuple[bytes, bytes]) -> None:
    body, headers = b"", list(extra)
    if content is not None:
        body = json.dumps(content).encode()
        headers += [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
