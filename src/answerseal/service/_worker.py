"""A worker's operations on requests: ask, read the verified outcome, and claim."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from answerseal import _limits
from answerseal._encoding import jcs
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._model import Occurrence, Question, Responder, ToolCall, fields
from answerseal._verification.results import VerifiedAnswer, VerifiedApproval
from answerseal.service import _arguments
from answerseal.service._errors import ClaimError, ConflictError, RunError
from answerseal.service._flow import Flow
from answerseal.service._store import rows
from answerseal.service._store.rows import Kind, Purged, Row
from answerseal.service._store.tables import Tables
from answerseal.service._values import ApprovalState, QuestionState, Request
from answerseal.service._worker_runs import RunKeeper


class WorkerCore(RunKeeper):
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
    ) -> list[Request]:
        """Store one call's questions, at indices 0 and up. Asking again gives the same requests.

        Raises `ConflictError` if the call holds other content, and `RunError` if its turn was
        stopped or its run is not this worker's to go on with.
        """
        given = fields.sequence("questions", questions, _limits.QUESTIONS_PER_CALL)
        if not given:
            raise InvalidInputError("questions", "must not be empty")
        keys = [q.key for q in given if fields.instance("questions", q, Question).key]
        if len(set(keys)) < len(keys):
            raise InvalidInputError("questions", "has two questions with one key")
        first = Occurrence(
            conversation_id=conversation_id, turn_id=turn_id, call_id=call_id, tenant_id=tenant_id
        )
        subjects = [(replace(first, index=i), question) for i, question in enumerate(given)]
        return self._open(subjects, run_id, False, timeout, responders)

    def request_approval(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        *,
        run_id: str | None = None,
        allow_edits: bool = False,
        timeout: float | None = None,
        responders: Sequence[Responder] | None = None,
    ) -> Request:
        """Store a call that needs approval. It repeats and raises as `ask` does."""
        fields.instance("occurrence", occurrence, Occurrence)
        fields.instance("call", call, ToolCall)
        fields.flag("allow_edits", allow_edits)
        return self._open([(occurrence, call)], run_id, allow_edits, timeout, responders)[0]

    def _open(
        self,
        subjects: Sequence[tuple[Occurrence, Question | ToolCall]],
        run_id: str | None,
        allow_edits: bool,
        timeout: float | None,
        responders: Sequence[Responder] | None,
    ) -> list[Request]:
        reading, first = self._clock(), subjects[0][0]
        now = fields.now(lambda: reading)
        wanted = [
            Request(
                id=self._new_id(),
                occurrence=at,
                question=subject if isinstance(subject, Question) else None,
                call=subject if isinstance(subject, ToolCall) else None,
                run_id=None if run_id is None else _arguments.identifier("run_id", run_id),
                allow_edits=allow_edits,
                responders=_arguments.responders(responders),
                created_at=now,
                deadline=_arguments.deadline(timeout, reading),
                is_new=True,
            )
            for at, subject in subjects
        ]

        def store(tables: Tables) -> list[Request]:
            found = tables.get_all(list(map(rows.identity, wanted)))
            if any(found):
                return [
                    _same(row, new, len(wanted)) for row, new in zip(found, wanted, strict=True)
                ]
            if cause := tables.stop_cause(rows.turn_of(first)):
                raise RunError(cause, f"the turn was {cause}, so it can ask nothing more")
            if run_id is not None:
                self._block_run(tables, first.tenant_id, run_id, now)
            tables.insert(wanted)
            return wanted

        return self._store._write(rows.tenant_key(first.tenant_id), store)

    def pending(self, *, run_id: str, tenant_id: str = "") -> list[Request]:
        """The questions and calls that a run waits on, oldest first."""
        names = _arguments.tenant(tenant_id), _arguments.identifier("run_id", run_id)
        return [row.request for row in self._store._read(lambda tables: tables.open_in_run(*names))]

    def answered(self, *, run_id: str, turn_id: str, tenant_id: str = "") -> list[VerifiedAnswer]:
        """The verified outcomes of the questions that a run asked in one turn, in order."""
        names = (
            _arguments.tenant(tenant_id),
            _arguments.identifier("run_id", run_id),
            _arguments.identifier("turn_id", turn_id),
        )
        answers = []
        for row in self._store._read(lambda tables: tables.questions_in(*names)):
            at, question = row.request.occurrence, row.request.question
            if (at.tenant_id, row.request.run_id, at.turn_id) != names or question is None:
                raise rows.damaged()
            if row.ruling:
                answers.append(self._verifier.verify_answer(row.ruling.record, at, question))
        return answers

    def get_answer(
        self, occurrence: Occurrence, question: Question | None = None
    ) -> QuestionState | None:
        """A question's verified state, or None if there is no such question.

        Given the `question` that was asked, the record is verified against that, not the store's.
        """
        row = self._get(occurrence, "question")
        if not isinstance(row, Row) or row.request.question is None:
            return None
        if row.ruling is None:
            return QuestionState(request=row.request, status="pending", answer=None)
        asked = row.request.question if question is None else question
        answer = self._verifier.verify_answer(row.ruling.record, occurrence, asked)
        return QuestionState(request=row.request, status=answer.state, answer=answer)

    def get_approval(self, occurrence: Occurrence) -> ApprovalState | None:
        """A call's verified state, or None if there is no such call. It consumes nothing."""
        row = self._get(occurrence, "approval")
        if not isinstance(row, Row) or row.request.call is None:
            return None
        decision, approved = None, row.approved_call
        if row.ruling:
            decision = self._verifier.audit_decision(
                row.ruling.record, occurrence, row.request.call, approved_call=approved
            )
            if decision.verdict == "approve" and approved is None:
                raise rows.damaged()
        text = self._store._read(lambda tables: tables.result(occurrence)) if row.claimed else None
        return ApprovalState(
            request=row.request,
            status="pending" if decision is None else decision.verdict,
            decision=decision,
            call=approved,
            claimed=row.claimed,
            has_result=text is not None,
            result=None if text is None else json.loads(text),
        )

    def turn_stopped(self, occurrence: Occurrence) -> str | None:
        """`"aborted"` or `"cancelled"` if this occurrence's turn has been stopped, or None."""
        turn = rows.turn_of(fields.instance("occurrence", occurrence, Occurrence))
        return self._store._read(lambda tables: tables.stop_cause(turn))

    def claim(self, occurrence: Occurrence, call: ToolCall) -> VerifiedApproval:
        """The single-use gate: verify the signed record against the call about to run.

        It passes once, so the call runs at most once. Otherwise it raises `ClaimError` and
        consumes nothing.
        """
        fields.instance("call", call, ToolCall)
        row = self._get(occurrence, "approval")
        if isinstance(row, Purged):
            raise ClaimError("purged", "the request was decided long ago, and has been purged")
        if row is None or row.request.call is None:
            raise ClaimError("unknown_request", "no approval was requested at this occurrence")
        if row.ruling is None:
            raise ClaimError("pending", "nobody has decided yet")
        try:
            if row.claimed:  # a replay must learn this even after the approval has expired
                self._verifier.audit_decision(
                    row.ruling.record, occurrence, row.request.call, approved_call=call
                )
                raise _already_claimed()
            approval = self._verifier.verify_approval(row.ruling.record, occurrence, call)
        except VerificationError as error:
            raise ClaimError(error.code, error.detail) from None

        def consume(tables: Tables) -> None:
            now = self._now()
            if not tables.claim(occurrence, now):
                raise _already_claimed()
            if cause := tables.stop_cause(rows.turn_of(occurrence)):
                raise ClaimError(cause, f"the call was approved, but its turn was since {cause}")
            if now >= approval.expires_at:
                raise ClaimError("expired", "the approval expired while the store was busy")

        self._store._write(rows.tenant_key(occurrence.tenant_id), consume)
        return approval

    def store_result(self, occurrence: Occurrence, result: Any) -> None:
        """Keep a claimed call's result, any JSON value up to 8 MiB, for a replay to return.

        Raises `ConflictError` if the call is not claimed, or already has another result.
        """
        fields.instance("occurrence", occurrence, Occurrence)
        jcs.canonicalise(result, "result")
        # Not the canonical text: a replay should see the keys' order, and 1.0 as a float.
        text = json.dumps(result, separators=(",", ":"), default=dict)

        def keep(tables: Tables) -> None:
            row = tables.get(occurrence, "approval")
            if not isinstance(row, Row) or not row.claimed:
                raise ConflictError("not_claimed", "only a claimed call can have a result")
            if tables.result(occurrence) not in (None, text):
                raise ConflictError("conflict", "the call already has another result")
            tables.put_result(occurrence, text)

        self._store._write(rows.tenant_key(occurrence.tenant_id), keep)

    def wait(
        self, occurrences: Sequence[Occurrence], *, timeout: float | None = None
    ) -> Flow[bool]:
        """Wait until all these requests are decided. False if `timeout` seconds pass first.

        Meanwhile it renews the lease of any of their runs that this worker holds.
        """
        waiting = [
            fields.instance("occurrences", at, Occurrence)
            for at in fields.sequence("occurrences", occurrences, 10_000)
        ]

        def all_decided(tables: Tables) -> bool:
            while waiting:
                if not (openness := tables.openness(waiting[-1])):
                    raise InvalidInputError("occurrences", "holds one that has no request")
                if any(openness.values()):
                    return False
                waiting.pop()
            return True

        runs = self._store._read(lambda t: list({run for at in waiting for run in t.runs_at(at)}))

        def look() -> bool:
            runs[:] = self._keep(runs)
            return self._store._read(all_decided)

        tenants = {at.tenant_id for at in waiting}
        tenant_id = tenants.pop() if len(tenants) == 1 else None
        return (yield from self._until(look, tenant_id, timeout))

    def _get(self, occurrence: Occurrence, kind: Kind) -> Row | Purged | None:
        fields.instance("occurrence", occurrence, Occurrence)
        return self._store._read(lambda tables: tables.get(occurrence, kind))


def _same(row: Row | Purged | None, wanted: Request, siblings: int) -> Request:
    """The stored request, if a replay asks for just that. The first time-out stands."""
    if isinstance(row, Purged):
        raise ConflictError("purged", "the occurrence was decided long ago, and cannot be reused")
    if row is None or row.siblings != siblings:
        differs = "another number of requests"
    elif rows.subject_of(row.request) != rows.subject_of(wanted):
        differs = "another question or call"
    elif row.request.run_id != wanted.run_id:
        differs = "a request of another run"
    elif _rules(row.request) != _rules(wanted):
        differs = "a request with other rules on edits or responders"
    else:
        return row.request
    raise ConflictError("conflict", f"occurrence {wanted.occurrence.id} already holds {differs}")


def _rules(request: Request) -> object:
    return request.allow_edits, set(map(_arguments.identity, request.responders or ()))


def _already_claimed() -> ClaimError:
    return ClaimError("already_claimed", "the call has been claimed, and runs at most once")
