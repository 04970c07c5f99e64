"""The public classes. Each method is one operation, in its blocking or its awaitable form."""

import inspect
import time
from collections.abc import Callable

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._verification.verifier import Verifier
from answerseal.service._approvals import ApprovalDesk
from answerseal.service._flow import async_iterable, awaitable, blocking, iterable
from answerseal.service._plane import Authorize, Dispatcher, PlaneCore
from answerseal.service._questions import QuestionDesk
from answerseal.service._store import Store
from answerseal.service._worker import WorkerCore
from answerseal.signing import Signer


class _Worker:
    def __init__(
        self,
        store: Store,
        verifier: Verifier,
        *,
        clock: Callable[[], float] = time.time,
        id_factory: Callable[[], str] | None = None,
        lease: int = 300,
    ) -> None:
        self._core = WorkerCore(store, verifier, clock, id_factory, lease)


class Worker(_Worker):
    """The agent's side: asks, parks, resumes and claims. It holds no private key.

    `id_factory` names requests and resumes. `lease` is how many seconds a run stays with this
    object after its last `take`, `renew`, `park` or new request. It is thread-safe.
    """

    ask = blocking(WorkerCore.ask)
    request_approval = blocking(WorkerCore.request_approval)
    pending = blocking(WorkerCore.pending)
    answered = blocking(WorkerCore.answered)
    get_answer = blocking(WorkerCore.get_answer)
    get_approval = blocking(WorkerCore.get_approval)
    turn_stopped = blocking(WorkerCore.turn_stopped)
    claim = blocking(WorkerCore.claim)
    store_result = blocking(WorkerCore.store_result)
    wait = blocking(WorkerCore.wait)
    park = blocking(WorkerCore.park)
    take = blocking(WorkerCore.take)
    next_resume = blocking(WorkerCore.next_resume)
    renew = blocking(WorkerCore.renew)
    release = blocking(WorkerCore.release)
    complete = blocking(WorkerCore.complete)
    get_run = blocking(WorkerCore.get_run)


class AsyncWorker(_Worker):
    """`Worker` for asyncio. No method blocks the loop."""

    ask = awaitable(WorkerCore.ask)
    request_approval = awaitable(WorkerCore.request_approval)
    pending = awaitable(WorkerCore.pending)
    answered = awaitable(WorkerCore.answered)
    get_answer = awaitable(WorkerCore.get_answer)
    get_approval = awaitable(WorkerCore.get_approval)
    turn_stopped = awaitable(WorkerCore.turn_stopped)
    claim = awaitable(WorkerCore.claim)
    store_result = awaitable(WorkerCore.store_result)
    wait = awaitable(WorkerCore.wait)
    park = awaitable(WorkerCore.park)
    take = awaitable(WorkerCore.take)
    next_resume = awaitable(WorkerCore.next_resume)
    renew = awaitable(WorkerCore.renew)
    release = awaitable(WorkerCore.release)
    complete = awaitable(WorkerCore.complete)
    get_run = awaitable(WorkerCore.get_run)


class _Side:
    def __init__(self, core: QuestionDesk | ApprovalDesk) -> None:
        self._core = core


class Questions(_Side):
    list_pending = blocking(QuestionDesk.list_pending)
    find = blocking(QuestionDesk.find)
    watch = iterable(QuestionDesk.watch)
    respond = blocking(QuestionDesk.respond)
    answer = blocking(QuestionDesk.answer)


class AsyncQuestions(_Side):
    list_pending = awaitable(QuestionDesk.list_pending)
    find = awaitable(QuestionDesk.find)
    watch = async_iterable(QuestionDesk.watch)
    respond = awaitable(QuestionDesk.respond)
    answer = awaitable(QuestionDesk.answer)


class Approvals(_Side):
    list_pending = blocking(ApprovalDesk.list_pending)
    find = blocking(ApprovalDesk.find)
    watch = iterable(ApprovalDesk.watch)
    respond = blocking(ApprovalDesk.respond)


class AsyncApprovals(_Side):
    list_pending = awaitable(ApprovalDesk.list_pending)
    find = awaitable(ApprovalDesk.find)
    watch = async_iterable(ApprovalDesk.watch)
    respond = awaitable(ApprovalDesk.respond)


class _ControlPlane:
    def __init__(
        self,
        store: Store,
        signer: Signer,
        *,
        dispatcher: Dispatcher | None = None,
        authorize: Authorize | None = None,
        clock: Callable[[], float] | None = None,
        token_ttl: int = _limits.DEFAULT_TOKEN_TTL,
        approval_ttl: int = _limits.DEFAULT_APPROVAL_TTL,
    ) -> None:
        self._core = PlaneCore(store, signer, dispatcher, authorize, clock, token_ttl, approval_ttl)
        if isinstance(self, ControlPlane):
            for name, hook in (("dispatcher", dispatcher), ("authorize", authorize)):
                if inspect.iscoroutinefunction(hook):
                    raise InvalidInputError(name, "is async, which needs AsyncControlPlane")


class ControlPlane(_ControlPlane):
    """The side that holds the signer: shows requests to edges, and records their replies.

    `dispatcher(resume)` gets each resume at least once. `authorize(request, responder, choice)`
    vetoes a reply by returning anything but True. `clock` defaults to the signer's. Call `expire`
    and `recover` every second or so. It is thread-safe.
    """

    cancel = blocking(PlaneCore.cancel)
    cancel_turn = blocking(PlaneCore.cancel_turn)
    cancel_run = blocking(PlaneCore.cancel_run)
    expire = blocking(PlaneCore.expire)
    recover = blocking(PlaneCore.recover)

    @property
    def questions(self) -> Questions:
        """`list_pending`, `find`, `watch`, `respond` and `answer`, for questions."""
        return Questions(QuestionDesk(self._core))

    @property
    def approvals(self) -> Approvals:
        """`list_pending`, `find`, `watch` and `respond`, for tool calls."""
        return Approvals(ApprovalDesk(self._core))


class AsyncControlPlane(_ControlPlane):
    """`ControlPlane` for asyncio. No method blocks the loop, and its hooks may be async."""

    cancel = awaitable(PlaneCore.cancel)
    cancel_turn = awaitable(PlaneCore.cancel_turn)
    cancel_run = awaitable(PlaneCore.cancel_run)
    expire = awaitable(PlaneCore.expire)
    recover = awaitable(PlaneCore.recover)

    @property
    def questions(self) -> AsyncQuestions:
        """`list_pending`, `find`, `watch`, `respond` and `answer`, for questions."""
        return AsyncQuestions(QuestionDesk(self._core))

    @property
    def approvals(self) -> AsyncApprovals:
        """`list_pending`, `find`, `watch` and `respond`, for tool calls."""
        return AsyncApprovals(ApprovalDesk(self._core))
