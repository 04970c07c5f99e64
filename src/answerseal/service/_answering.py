"""Answering all of a call's questions at once, for trusted code in the control plane's process."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from answerseal._encoding.display import quoted
from answerseal._errors import InvalidInputError
from answerseal._model import Answer, Occurrence, Responder, fields
from answerseal._wire.values import Outcome
from answerseal.service import _delivering, _replying, _settling
from answerseal.service._parts import Parts
from answerseal.service._rules import requests as rules
from answerseal.service._store import rows
from answerseal.service._store.rows import Row


def answer(
    plane: Parts, first: Occurrence, answers: Mapping[Any, Answer], responder: Responder | None
) -> Outcome:
    if not isinstance(answers, Mapping):
        raise fields.wrong_type("answers", "a mapping from question key to Answer", answers)
    if responder is not None:
        fields.instance("responder", responder, Responder)

    head = plane.read(first, "question")
    if not isinstance(head, Row):
        return Outcome(status="unknown" if head is None else "already_decided")
    identities = [rows.identity(replace(first, index=i), "question") for i in range(head.siblings)]
    found = plane.store.requests.get_all(identities)
    asked, now = rows.decode_all([each for each in found if each]), plane.now()
    if [rules.phase(row.standing, now) for row in asked] != ["open"] * head.siblings:
        return Outcome(status="already_decided")

    batch = []
    for row, choice in zip(asked, _in_order(answers, asked), strict=True):
        _replying.authorise(plane, row.request, responder, choice)
        reply = _replying.Submission("question", row.request.occurrence, choice, "", responder)
        batch.append(_replying.sign(plane, row, reply, None, now))

    results = _settling.commit_all(plane, batch, or_none=True)
    if not results[0].won:  # Either a question is settled by now, or its rules have changed.
        return answer(plane, first, answers, responder)
    queued = [result.queued for result in results if result.queued]
    _delivering.deliver(plane, queued)
    return Outcome(status="recorded", resumed=bool(queued))


def _in_order(answers: Mapping[Any, Answer], asked: list[Row]) -> list[Answer]:
    keys = [row.request.question.key if row.request.question else "" for row in asked]
    ordered: dict[int, Answer] = {}
    for name, choice in answers.items():
        shown = quoted(str(name))
        if type(name) is int and 0 <= name < len(keys):
            index = name
        elif isinstance(name, str) and keys.count(name) == 1:
            index = keys.index(name)
        else:
            raise InvalidInputError("answers", f"{shown} is not the key of one of the questions")
        if index in ordered:
            raise InvalidInputError("answers", f"answers question {index} twice")
        ordered[index] = _replying.from_a_person(f"answers[{shown}]", choice)
    for index, key in enumerate(keys):
        if index not in ordered:
            missing = quoted(key) if key else index
            raise InvalidInputError("answers", f"has no answer to question {missing}")
    return [ordered[index] for index in range(len(keys))]
