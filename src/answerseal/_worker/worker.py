"""A worker's operations. Each checks its arguments, asks the backend, and verifies the reply.

worker.request_approval(at, call)
worker.wait([at])
worker.claim(at, call)  # passes once
worker.store_result(at, run(call))
"""

import json
import os
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from answerseal import _limits
from answerseal._encoding import jcs
from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, Question, Responder, ToolCall, fields, stored
from answerseal._model.scope import Scope, scopes_of_call
from answerseal._verification.results import VerifiedAnswer, VerifiedApproval
from answerseal._verification.verifier import Verifier
from answerseal._wire.values import RequestContext
from answerseal._worker import arguments, claiming, covering, waiting
from answerseal._worker.attempts import Attempt, Attempts
from answerseal._worker.backend import Backend, Draft, Holder, OpenRequests, RunChange, StoredState
from answerseal._worker.covering import Terms, Use
from answerseal._worker.errors import ClaimError, RunError, already_claimed, damaged
from answerseal._worker.values import ApprovalState, Kind, QuestionState, Request, Resume, Run
from answerseal.grants import VerifiedGrant
from answerseal.grants._verifier import beside
from answerseal.policy import Policy, PolicyVerifier
from answerseal.policy._policy import current_policy


class BaseWorker:
    def __init__(
        self,
        backend: Backend,
        verifier: Verifier,
        clock: Callable[[], float],
        id_factory: Callable[[], str] | None,
        lease: int,
    ) -> None:
        if id_factory is not None and not callable(id_factory):
            raise fields.wrong_type("id_factory", "a callable that gives a string", id_factory)
        self._backend = backend
        self._verifier = fields.instance("verifier", verifier, Verifier)
        self._grant_verifier = beside(verifier)
        self._clock = fields.clock(clock)
        self._id_factory = id_factory or (lambda: uuid.uuid4().hex)
        self._lease = fields.integer("lease", lease, 1, _limits.YEAR)
        self._holder_ids: dict[int, bytes] = {}
        self._attempts = Attempts()

    @property
    def _holder(self) -> Holder:
        """Neither a forked child nor a worker with a like `id_factory` may pass for this one."""
        return Holder(self._holder_ids.setdefault(os.getpid(), os.urandom(16)), self._lease)

    def ask(
        self,
        questions: Sequence[Question],
        *,
        conversation_id: str,
        turn_id: str,
        call_id: str,
        tenant_id: str = "",
        run_id: str | None = None,
        timeout: float | None = None,
        responders: Sequence[Responder] | None = None,
        context: RequestContext | None = None,
    ) -> list[Request]:
        """Store one call's questions, at indices 0 and up. Asking again gives the same requests.

        An open request takes the new rules on who may reply. Raises `ConflictError` if the call
        holds other content, and `RunError` if its turn was stopped or its run is another's.
        """
        given = fields.sequence("questions", questions, _limits.QUESTIONS_PER_CALL)
        first = Occurrence(
            conversation_id=conversation_id, turn_id=turn_id, call_id=call_id, tenant_id=tenant_id
        )
        draft = Draft(
            first=first,
            subjects=tuple(fields.instance("questions", each, Question) for each in given),
            ids=tuple(self._id_factory() for _ in given),
            run_id=run_id,
            timeout=timeout,
            responders=arguments.responders(responders),
            context=context,
        )
        return self._backend.open(self._holder, draft)

    def request_approval(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        *,
        run_id: str | None = None,
        allow_edits: bool = False,
        timeout: float | None = None,
        responders: Sequence[Responder] | None = None,
        policy: Policy | None = None,
        context: RequestContext | None = None,
        edit_schema: dict[str, Any] | None = None,
        scopes: Sequence[Scope] = (),
        grant_seconds: int = 0,
    ) -> Request:
        """Store a call that needs approval. It repeats and raises as `ask` does.

        With a `policy` it is settled by votes, and takes neither `responders` nor edits.
        `edit_schema` is a JSON schema against which edges check an edit. With `scopes`, whoever
        approves may also grant those, for up to `grant_seconds`.
        """
        draft = Draft(
            first=fields.instance("occurrence", occurrence, Occurrence),
            subjects=(stored.checked(fields.instance("call", call, ToolCall)),),
            ids=(self._id_factory(),),
            run_id=run_id,
            timeout=timeout,
            responders=arguments.responders(responders),
            context=context,
            allow_edits=allow_edits,
            policy=current_policy(policy) if isinstance(policy, Policy) else policy,
            edit_schema=arguments.edit_schema(edit_schema),
            scopes=tuple(fields.sequence("scopes", scopes, _limits.SCOPES)),
            grant_seconds=grant_seconds,
        )
        return self._backend.open(self._holder, draft)[0]

    def withdraw(self, occurrence: Occurrence) -> bool:
        """Take back the open request at an occurrence. False if none is open.

        At once it is no longer listed or answerable. The server then signs it `cancelled`.
        """
        return self._backend.withdraw(fields.instance("occurrence", occurrence, Occurrence))

    def pending(
        self, *, run_id: str | None = None, conversation_id: str | None = None, tenant_id: str = ""
    ) -> list[Request]:
        """The open questions and calls of a run, or of a conversation, oldest first."""
        arguments.tenant(tenant_id)
        if conversation_id is None:
            run_id = arguments.identifier("run_id", run_id)
            return every_page(partial(self._backend.open_in_run, tenant_id, run_id))
        if run_id is not None:
            raise InvalidInputError("conversation_id", "cannot go with a run_id")
        arguments.identifier("conversation_id", conversation_id)
        return every_page(partial(self._backend.open_in_conversation, tenant_id, conversation_id))

    def answered(self, *, run_id: str, turn_id: str, tenant_id: str = "") -> list[VerifiedAnswer]:
        """The verified outcomes of the questions that a run asked in one turn, in order."""
        names = (
            arguments.tenant(tenant_id),
            arguments.identifier("run_id", run_id),
            arguments.identifier("turn_id", turn_id),
        )
        answers = []
        for report in self._backend.questions_in(*names):
            at, question = report.request.occurrence, report.request.question
            if (at.tenant_id, report.request.run_id, at.turn_id) != names or question is None:
                raise damaged()
            if report.record is not None:
                answers.append(self._verifier.verify_answer(report.record, at, question))
        return answers

    def get_answer(
        self, occurrence: Occurrence, question: Question | None = None
    ) -> QuestionState | None:
        """A question's verified state, or None if there is no such question.

        Given the `question` that was asked, the record is verified against that, not the store's.
        """
        report = self._report(occurrence, "question")
        if not isinstance(report, StoredState) or report.request.question is None:
            return None
        request = report.request
        if report.record is None:
            return QuestionState(
                request=request, status="pending", answer=None, withdrawn=report.withdrawn
            )
        asked = report.request.question if question is None else question
        answer = self._verifier.verify_answer(report.record, occurrence, asked)
        return QuestionState(request=request, status=answer.state, answer=answer)

    def get_approval(self, occurrence: Occurrence) -> ApprovalState | None:
        """A call's verified state, or None if there is no such call. It consumes nothing."""
        report = self._report(occurrence, "approval")
        return self._approval_state(report) if isinstance(report, StoredState) else None

    def _approval_state(self, report: StoredState) -> ApprovalState | None:
        if report.request.call is None:
            return None
        occurrence, decision, approved = report.request.occurrence, None, None
        if report.record is not None:
            approved = report.approved_call
            decision = self._verifier.audit_decision(
                report.record, occurrence, report.request.call, approved_call=approved
            )
            if decision.verdict == "approve" and approved is None:
                raise damaged()
        undecided: Literal["pending", "granted"] = "granted" if report.covered else "pending"
        return ApprovalState(
            request=report.request,
            status=undecided if decision is None else decision.verdict,
            decision=decision,
            call=approved,
            claimed=report.claimed,
            has_result=report.result_json is not None,
            result=None if report.result_json is None else json.loads(report.result_json),
            refusal=claiming.refusal(report, occurrence, self._verifier),
            withdrawn=report.withdrawn,
            votes=report.votes,
        )

    def turn_stopped(self, occurrence: Occurrence) -> str | None:
        """`"aborted"` or `"cancelled"` if this occurrence's turn has been stopped, or None."""
        return self._backend.stop_cause(fields.instance("occurrence", occurrence, Occurrence))

    def claim(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        *,
        responders: Sequence[Responder] | None = None,
        policy: Policy | None = None,
    ) -> VerifiedApproval:
        """The single-use gate: verify the signed record against the call about to run.

        With `responders`, the record must name one of them. With a `policy`, people's own votes
        must make its quorum. It passes once, so the call runs at most once. Otherwise it raises
        `ClaimError` and consumes nothing. After any other error, claim again on this worker.
        """
        attempt = self._attempts.begin(fields.instance("occurrence", occurrence, Occurrence))
        return self._claim(attempt, occurrence, call, responders, policy)

    def _claim(
        self,
        attempt: Attempt,
        at: Occurrence,
        call: ToolCall,
        responders: Sequence[Responder] | None,
        policy: Policy | None,
    ) -> VerifiedApproval:
        try:
            approval = self._verify_claim(at, call, responders, policy, attempt.takes_over)
        except BaseException:
            if attempt.takes_over:
                attempt.give_back()
            raise
        attempt.make(lambda attempt_id: self._backend.claim(at, attempt_id, approval.expires_at))
        return approval

    def _verify_claim(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        responders: Sequence[Responder] | None,
        policy: Policy | None,
        takes_over: bool,
    ) -> VerifiedApproval:
        call = stored.checked(fields.instance("call", call, ToolCall))
        allowed = arguments.responders(responders)
        quorum = None if policy is None else PolicyVerifier(policy, clock=self._clock)
        if quorum is not None and allowed is not None:
            raise InvalidInputError("responders", "cannot go with a policy, which names who votes")
        report = self._report(occurrence, "approval")
        if report is None:
            raise ClaimError("unknown_request", "no approval was requested at this occurrence")
        if not isinstance(report, StoredState):
            raise ClaimError("purged", "the request was decided long ago, and has been purged")
        demands = allowed, quorum
        return claiming.verify(report, occurrence, call, self._verifier, *demands, takes_over)

    def claim_granted(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        scopes: Sequence[Scope],
        *,
        grant_seconds: int,
        responders: Sequence[Responder] | None = None,
        run_id: str | None = None,
    ) -> tuple[VerifiedGrant, ...]:
        """`claim`, for a call that was not requested and each of whose `scopes` has a live grant.

        Each grant must last `grant_seconds` at most, and with `responders` be from one of them.
        Otherwise this raises `ClaimError` with the code `not_covered`: request approval then.
        """
        terms = Terms(grant_seconds, arguments.responders(responders))
        use = self._find_use(occurrence, call, scopes, terms, run_id)
        self._claim_use(self._attempts.begin(occurrence), use)
        return use.grants

    def _find_use(
        self,
        at: Occurrence,
        call: ToolCall,
        scopes: Sequence[Scope],
        terms: Terms,
        run_id: str | None,
    ) -> Use:
        fields.instance("occurrence", at, Occurrence)
        call = stored.checked(fields.instance("call", call, ToolCall))
        fields.integer("grant_seconds", terms.seconds, 1, _limits.TTL)
        wanted = scopes_of_call(scopes, at, call)
        look = self._backend.look(at, [scope._digest for scope in wanted])
        if grants := covering.verify(self._grant_verifier, wanted, look.grants, terms):
            return Use(at, call, grants, terms, run_id)
        is_claimed = isinstance(look.report, StoredState) and look.report.claimed
        raise already_claimed() if is_claimed else covering.not_covered()

    def _claim_use(self, attempt: Attempt, use: Use) -> None:
        draft = Draft(
            first=use.at,
            subjects=(use.call,),
            ids=(self._id_factory(),),
            run_id=use.run_id,
            timeout=None,
            responders=use.terms.responders,
            context=use.context,
            scopes=tuple(grant.scope for grant in use.grants),
            grant_seconds=use.terms.seconds,
        )
        digests = [bytes.fromhex(grant.id) for grant in use.grants]
        attempt.make(partial(self._backend.use_grants, self._holder, draft, digests))

    def store_result(self, occurrence: Occurrence, result: Any) -> None:
        """Keep a claimed call's result, any JSON value up to 8 MiB, for a replay to return.

        Raises `ConflictError` if the call is not claimed, or already has another result.
        """
        fields.instance("occurrence", occurrence, Occurrence)
        jcs.canonicalise(result, "result")
        # Not the canonical text: a replay should see the keys' order, and 1.0 as a float.
        text = json.dumps(result, separators=(",", ":"), default=dict)
        self._backend.store_result(occurrence, text)

    def wait(self, occurrences: Sequence[Occurrence], *, timeout: float | None = None) -> bool:
        """Wait until all these requests are decided. False if `timeout` seconds pass first.

        Meanwhile it renews the lease of any of their runs that this worker holds.
        """
        awaited, holds = waiting.occurrences(occurrences), True
        with waiting.lasting(timeout):
            for seconds in waiting.slices(timeout, self._lease):
                holds = holds and self._backend.keep_leases(self._holder, awaited)
                if self._backend.wait_until_settled(awaited, seconds):
                    return True
        return False

    def park(self, *, run_id: str, tenant_id: str = "") -> bool:
        """Let go of a run that has open requests, and give True. A resume will wake it.

        False means that all is decided, and this worker carries on. It is also True for a run that
        has ended, or that another worker now holds.
        """
        return self._change_run("park", tenant_id, run_id) is False

    def take(self, resume: Resume) -> bool:
        """Try to become the run's one holder. False for a duplicate or outdated resume."""
        fields.instance("resume", resume, Resume)
        return self._backend.take(self._holder, resume, os.urandom(16))

    def next_resume(
        self, *, timeout: float | None = None, tenant_id: str = "", any_tenant: bool = False
    ) -> Resume | None:
        """Wait for a queued run and take it, with no broker. None if `timeout` seconds pass."""
        scope = waiting.tenant(tenant_id, any_tenant)
        with waiting.lasting(timeout):
            for seconds in waiting.slices(timeout, self._lease):
                # A failed take leaves its run held or waiting, so each round makes progress.
                while free := self._backend.wait_for_resumes(scope, seconds):
                    if taken := next(filter(self.take, free), None):
                        return taken
                    seconds = 0
        return None

    def renew(self, *, run_id: str, tenant_id: str = "") -> None:
        """Extend the lease during long work. Raises `RunError` if the run is no longer ours."""
        if self._change_run("renew", tenant_id, run_id) is None:
            raise RunError("unknown_run", "a run exists only once it has made a request")

    def release(self, *, run_id: str, tenant_id: str = "") -> None:
        """Give up a run after a failure, for any worker to take without waiting out the lease."""
        self._change_run("release", tenant_id, run_id)

    def complete(self, *, run_id: str, tenant_id: str = "") -> None:
        """End a run. Raises `RunError` if it has open requests, is another's or was cancelled."""
        self._change_run("complete", tenant_id, run_id)

    def get_run(self, *, run_id: str, tenant_id: str = "") -> Run | None:
        """A run's state, or None if it has made no request."""
        arguments.identifier("run_id", run_id)
        return self._backend.get_run(arguments.tenant(tenant_id), run_id)

    def _change_run(self, change: RunChange, tenant_id: str, run_id: str) -> bool | None:
        names = arguments.tenant(tenant_id), arguments.identifier("run_id", run_id)
        return self._backend.change_run(self._holder, change, *names)

    def _report(self, occurrence: Occurrence, kind: Kind) -> StoredState | str | None:
        fields.instance("occurrence", occurrence, Occurrence)
        report = self._backend.report(occurrence, kind)
        if isinstance(report, StoredState) and report.request.occurrence != occurrence:
            raise damaged()
        return report


def every_page(read: Callable[[int], OpenRequests]) -> list[Request]:
    found, after = read(0)
    while after is not None:
        page, after = read(after)
        found += page
    return found
