"""Answering questions on the control plane."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from answerseal._encoding.display import quoted
from answerseal._errors import InvalidInputError
from answerseal._format import domains
from answerseal._model import Answer, Occurrence, Question, Responder, fields
from answerseal._wire.values import Outcome, QuestionPrompt
from answerseal.service._desk import Desk
from answerseal.service._flow import Flow
from answerseal.service._settlement import Entry, Settlement, decide
from answerseal.service._store import rows
from answerseal.service._store.rows import Row, Ruling
from answerseal.service._store.tables import Tables
from answerseal.service._values import Request


class QuestionDesk(Desk[QuestionPrompt]):
    kind = "question"
    token_domain = domains.ANSWER_TOKEN

    def respond(
        self,
        occurrence: Occurrence,
        answer: Answer,
        token: str,
        *,
        responder: Responder | None = None,
        submission_id: str | None = None,
    ) -> Flow[Outcome]:
        """Check a token of either form and the answer, then sign and store it. The first wins.

        A retry with the same unguessable `submission_id` gets the first try's outcome. Raises
        `VerificationError` for a bad token, `InvalidInputError` for an answer that the question
        disallows, and `NotAllowedError` for a responder who may not give it.
        """
        _from_a_person("answer", answer)
        return (
            yield from self._respond(
                occurrence,
                answer,
                token,
                responder,
                submission_id,
                lambda request, submission: self._sign(request, answer, responder, submission),
            )
        )

    def answer(
        self,
        answers: Mapping[str | int, Answer] | Mapping[str, Answer],
        *,
        conversation_id: str,
        turn_id: str,
        call_id: str,
        tenant_id: str = "",
        responder: Responder | None = None,
    ) -> Flow[Outcome]:
        """Answer all of a call's questions, by key or index, or none of them.

        For trusted code in this process: it takes no token, though responder rules still hold.
        The outcome has no `record`, as there is one for each question, and is `already_decided`
        if any of them is.
        """
        first = Occurrence(
            conversation_id=conversation_id, turn_id=turn_id, call_id=call_id, tenant_id=tenant_id
        )
        if not isinstance(answers, Mapping):
            raise fields.wrong_type("answers", "a mapping from question key to Answer", answers)
        if responder is not None:
            fields.instance("responder", responder, Responder)
        head = self.plane.store._read(lambda tables: tables.get(first, self.kind))
        if head is None:
            return Outcome(status="unknown")
        if not isinstance(head, Row):
            return Outcome(status="already_decided")
        siblings = [(replace(first, index=i)._digest, self.kind) for i in range(head.siblings)]

        def still_open(tables: Tables) -> list[Request]:
            found, now = tables.get_all(siblings), self.plane.now()
            live = [row for row in found if isinstance(row, Row) and not row.is_overdue(now)]
            requests = [row.request for row in live if row.ruling is None]
            return requests if len(requests) == len(siblings) else []

        requests = self.plane.store._read(still_open)
        if not requests:
            return Outcome(status="already_decided")
        rulings = []
        for request, answer in zip(requests, _in_order(answers, requests), strict=True):
            yield from self._admit(request, responder, answer)
            rulings.append((request, self._sign(request, answer, responder)))

        def record(tables: Tables, now: int, done: Settlement) -> None:
            if still_open(tables):
                decide(tables, now, [Entry(*pair, done) for pair in rulings])

        batch = yield from self.plane.settle(tenant_id, record)
        if not batch.records:
            return Outcome(status="already_decided")
        return Outcome(status="recorded", resumed=bool(batch.woken))

    def _sign(
        self, request: Request, answer: Answer, who: Responder | None, submission: str | None = None
    ) -> Ruling:
        at, question = request.occurrence, _question(request)
        record = self.plane.signer.sign_answer(at, question, answer, responder=who)
        return Ruling(record, submission=submission)

    def _mint(self, request: Request, ttl: int) -> str:
        return self.plane.signer.mint_answer_token(request.occurrence, _question(request), ttl=ttl)

    def _build(self, row: Row, **common: Any) -> QuestionPrompt:
        return QuestionPrompt(question=_question(row.request), **common)


def _question(request: Request) -> Question:
    if request.question is None:
        raise rows.damaged()
    return request.question


def _from_a_person(field: str, answer: object) -> Answer:
    checked = fields.instance(field, answer, Answer)
    if checked.state not in ("answered", "declined"):
        raise InvalidInputError(
            field, f"only the server can record that a question {checked.state}"
        )
    return checked


def _in_order(answers: Mapping[Any, Answer], requests: list[Request]) -> list[Answer]:
    keys = [_question(request).key for request in requests]
    ordered: dict[int, Answer] = {}
    for name, answer in answers.items():
        shown = quoted(str(name))
        if type(name) is int and 0 <= name < len(keys):
            index = name
        elif isinstance(name, str) and keys.count(name) == 1:
            index = keys.index(name)
        else:
            raise InvalidInputError("answers", f"{shown} is not the key of one of the questions")
        if index in ordered:
            raise InvalidInputError("answers", f"answers question {index} twice")
        ordered[index] = _from_a_person(f"answers[{shown}]", answer)
    for index, key in enumerate(keys):
        if index not in ordered:
            missing = quoted(key) if key else index
            raise InvalidInputError("answers", f"has no answer to question {missing}")
    return [ordered[index] for index in range(len(keys))]
