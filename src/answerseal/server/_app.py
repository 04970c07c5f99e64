"""The ASGI app. The keys and the health checks are public; all else needs a bearer first."""

import base64
import contextlib
import json
import time
from collections.abc import AsyncIterator
from functools import partial
from hashlib import sha256
from typing import Any

from connectrpc.code import Code
from connectrpc.codec import proto_binary_codec
from connectrpc.errors import ConnectError
from prometheus_client import CollectorRegistry

from answerseal._encoding.display import printable
from answerseal._model import fields
from answerseal._threads import Lane, on_thread
from answerseal._wire.generated import control_plane_connect as connect
from answerseal._wire.generated import (
    control_plane_pb,
    log_connect,
    log_pb,
    worker_connect,
    worker_pb,
)
from answerseal.server import _upkeep
from answerseal.server._access import Access, Bearers, ChooseLane, Client, caller
from answerseal.server._allowance import Allowance
from answerseal.server._bodies import OneMemberGzip, StrictJson
from answerseal.server._errors import as_connect_error, code_of
from answerseal.server._exchange import (
    HttpExchange,
    Message,
    NoteError,
    Receive,
    Send,
    exchange,
    too_large,
)
from answerseal.server._handlers import ApprovalHandlers, QuestionHandlers
from answerseal.server._log_handlers import LogHandlers
from answerseal.server._logging import trouble
from answerseal.server._metrics import Metrics
from answerseal.server._streams import Streams, stopping
from answerseal.server._worker_handlers import WorkerHandlers
from answerseal.service import AsyncControlPlane, ControlPlane
from answerseal.service._control_plane import parts_of
from answerseal.service._store.credentials import Role

QUESTION_BYTES = 2 * 1024 * 1024
APPROVAL_BYTES = 20 * 1024 * 1024  # 8 MiB of edited arguments, escaped once more as JSON
WORKER_BYTES = 32 * 1024 * 1024  # a result of 8 MiB, escaped to ASCII

_KEYS, _LIVE = "/.well-known/jwks.json", "/livez"
# A page of any origin may read the public keys, and nothing else. `Age` says how stale they are.
_CORS = (b"access-control-allow-origin", b"*"), (b"access-control-expose-headers", b"age, etag")
_PUBLIC = _KEYS, _LIVE, "/readyz", "/healthz"
# Only these names reach the log and the metrics, as a path can hold whatever a client put there.
_RPCS = {
    f"/{service.type_name}/{method.name}": f"{service.name}/{method.name}"
    for module in (control_plane_pb, worker_pb, log_pb)
    for service in module.desc().services
    for method in service.methods
}

_STATUS = {
    Code.PERMISSION_DENIED: 403,
    Code.UNAUTHENTICATED: 401,
    Code.RESOURCE_EXHAUSTED: 429,
    Code.UNAVAILABLE: 503,
}


class App:
    """The services for edges and workers, the public keys and the health checks.

    Edges and workers are those registered in the control plane's store. `allow_anonymous` turns
    the bearer check off, and then only loopback callers are answered. `max_calls_per_second` is
    for each credential. The app adds its metrics to `metrics`, a registry that the host exposes.
    """

    def __init__(
        self,
        control_plane: ControlPlane | AsyncControlPlane,
        *,
        allow_anonymous: bool = False,
        max_streams_per_edge: int = 32,
        max_waits_per_worker: int = 10_000,
        max_calls_per_second: int = 1_000,
        metrics: CollectorRegistry | None = None,
    ) -> None:
        self._plane = plane = parts_of(control_plane)
        anonymous = fields.flag("allow_anonymous", allow_anonymous)
        self._bearers = bearers = Bearers(plane, anonymous=anonymous)
        self._streams = streams = Streams(
            fields.integer("max_streams_per_edge", max_streams_per_edge, 1, 100_000),
            fields.integer("max_waits_per_worker", max_waits_per_worker, 1, 1_000_000),
        )
        self._rate = fields.integer("max_calls_per_second", max_calls_per_second, 1, 1_000_000)
        self._allowances: dict[tuple[Role, str], Allowance] = {}  # registered credentials only
        self._readiness = _upkeep.Readiness(plane)
        registry = (
            None if metrics is None else fields.instance("metrics", metrics, CollectorRegistry)
        )
        self._metrics = Metrics(plane, streams, registry)
        self._upkeep = _upkeep.Upkeep(plane, self._metrics, counts_backlog=registry is not None)
        shared: dict[str, Any] = {
            "codecs": [proto_binary_codec(), StrictJson()],
            "compressions": [OneMemberGzip(level=1)],
            "interceptors": [NoteError(), ChooseLane(plane)],
        }
        questions = connect.QuestionServiceASGIApplication(
            QuestionHandlers(plane, bearers, streams, self._metrics),
            read_max_bytes=QUESTION_BYTES,
            **shared,
        )
        approvals = connect.ApprovalServiceASGIApplication(
            ApprovalHandlers(plane, bearers, streams, self._metrics),
            read_max_bytes=APPROVAL_BYTES,
            **shared,
        )
        workers = worker_connect.WorkerServiceASGIApplication(
            WorkerHandlers(plane, bearers, streams), read_max_bytes=WORKER_BYTES, **shared
        )
        proofs = log_connect.LogServiceASGIApplication(
            LogHandlers(plane, bearers), read_max_bytes=QUESTION_BYTES, **shared
        )
        self._services: dict[str, tuple[Any, int, tuple[Access, ...]]] = {
            questions.path: (questions, QUESTION_BYTES, ("edge",)),
            approvals.path: (approvals, APPROVAL_BYTES, ("edge",)),
            workers.path: (workers, WORKER_BYTES, ("worker",)),
            proofs.path: (proofs, QUESTION_BYTES, ("edge", "worker", "auditor")),
        }

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._run_lifespan(receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        if not self._streams.closing:
            self._upkeep.start()
        path = scope["path"].removeprefix(scope.get("root_path", "").rstrip("/"))
        # The Connect library would answer a header that is not UTF-8 with a 500.
        headers = [pair for pair in scope["headers"] if pair[0].isascii() and pair[1].isascii()]
        named = dict(headers)
        if path in _PUBLIC:
            return await self._serve_public(path, scope["method"], named, send)
        scope = {**scope, "path": path, "root_path": "", "headers": headers}
        who = None
        try:
            who = await self._bearers.admit(scope, named)
            if (allowance := self._allowances.get((who.role, who.name))) is None:
                allowance = self._allowances[who.role, who.name] = Allowance(self._rate)
            allowance.count_call()
            service, limit, allowed = self._services.get(path.rpartition("/")[0], (None, 0, ()))
            if service is None:
                return await self._decline(scope, send, who, 404, "no such RPC")
            who.require_access(allowed)
            if named.get(b"content-type", b"").lower().startswith(b"application/grpc"):
                problem = "this server speaks the Connect protocol, not gRPC"
                return await self._decline(scope, send, who, 415, problem)
            _check_length(named.get(b"content-length", b""), limit)
        except Exception as error:
            refused = as_connect_error(error)
            self._note_refusal(scope, who, code_of(refused))
            return await _refuse(send, refused)
        call = HttpExchange(receive, send, limit, allowance, partial(self._confirm, who))
        return await self._serve_call(service, scope, who, call, send)

    async def _serve_call(
        self, service: Any, scope: Message, who: Client, call: HttpExchange, send: Send
    ) -> None:
        began, marks = time.monotonic(), (caller.set(who), exchange.set(call))
        try:
            await service(scope, call.receive, call.send)
        except Exception as error:  # The library could not send it.
            call.code = code_of(refused := as_connect_error(error))
            if not call.replying:
                await _refuse(send, refused)
        finally:
            call.close()
            caller.reset(marks[0])
            exchange.reset(marks[1])
        if rpc := _RPCS.get(scope["path"]):
            self._metrics.calls.labels(rpc).observe(time.monotonic() - began)
        code = call.code or (f"http_{call.status}" if call.status >= 400 else "")
        if code not in ("", Code.CANCELED.value):  # The second means that the client hung up.
            self._note_refusal(scope, who, code, call.occurrence_id)

    async def _confirm(self, who: Client) -> None:
        if self._streams.closing:
            raise stopping()
        await self._bearers.confirm(who)

    async def _decline(
        self, scope: Message, send: Send, who: Client, status: int, problem: str
    ) -> None:
        self._note_refusal(scope, who, f"http_{status}")
        await _reply(send, status, {"code": "unimplemented", "message": problem})

    def _note_refusal(
        self, scope: Message, who: Client | None, code: str, occurrence_id: str = ""
    ) -> None:
        """Nothing that the client wrote is logged, and so neither is an error's message."""
        self._metrics.refusals.labels(code).inc()
        name = "an unknown caller" if who is None else f"{who.role} {who.name}"
        trouble.warning(
            "refused %s%s from %s at %s: %s",
            _RPCS.get(scope["path"], "an unknown RPC"),
            occurrence_id and f" on {occurrence_id}",
            name,
            printable(str((scope.get("client") or ["an unknown address"])[0])[:64]),
            code,
            extra={"kind": (name, code)},  # so that one caller's flood hides nobody else's lines
        )

    @contextlib.asynccontextmanager
    async def lifespan(self, _host: object = None) -> AsyncIterator[None]:
        """Runs time-outs, recovery and checkpoints while it is entered.

        Served alone, the app enters it by itself. A host that mounts the app can do so, as
        `Starlette(lifespan=app.lifespan)`. Otherwise those jobs start with the first request.
        """
        self._streams.closing = False
        self._upkeep.start()
        try:
            yield
        finally:
            self._end_streams()
            await self._upkeep.stop()

    def _end_streams(self) -> None:
        self._streams.close()
        self._plane.store.changes.wake_all()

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
        try:
            if path != _KEYS:
                if path != _LIVE:
                    await self._readiness.check()
                return await _reply(send, 200, {"status": "ok"}, (b"cache-control", b"no-store"))
            if not (keys := self._plane.keys).are_compared():
                await on_thread(keys.public, lane=Lane(keys))
            jwks = keys.public().to_dict()
        except Exception as error:
            return await _refuse(send, as_connect_error(error))
        tag = b'"%s"' % sha256(json.dumps(jwks).encode()).hexdigest()[:32].encode()
        fresh = tag in headers.get(b"if-none-match", b"")
        caching = (b"etag", tag), (b"cache-control", b"public, max-age=60")
        return await _reply(send, 304 if fresh else 200, None if fresh else jwks, *caching, *_CORS)


def _check_length(declared: bytes, limit: int) -> None:
    """Refuse early what says it is too large. The exchange counts what really arrives."""
    if declared.isdigit() and (len(declared) > 18 or int(declared) > limit):
        raise too_large(limit)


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
