"""Text and count limits, at and past their edges. The numbers are docs/format.md's."""

import pytest

from answerseal import Answer, Decision, Occurrence, Option, Question, Responder, ToolCall
from tests.format.forge import invalid

IDS = {"conversation_id": "c", "turn_id": "t", "call_id": "x"}
WHO = {"provider": "p", "scope": "s", "external_id": "e"}
TEXTS = [
    *((Occurrence, IDS, field, 16) for field in ["tenant_id", *IDS]),
    *((Responder, WHO, field, 4) for field in [*WHO, "display_name"]),
    (Question, {}, "prompt", 64),
    (Question, {"prompt": "?"}, "key", 4),
    (Question, {"prompt": "?"}, "header", 4),
    (Option, {}, "label", 4),
    (Option, {"label": "a"}, "description", 4),
    (ToolCall, {"args": {}}, "name", 4),
    (Answer.write, {}, "text", 64),
    (Answer, {"state": "answered"}, "text", 64),
    (Decision.deny, {}, "reason", 64),
]


@pytest.mark.parametrize(("make", "others", "field", "kib"), TEXTS)
@pytest.mark.parametrize("filler", ["a", "é", "😀"])
def test_text_is_limited_in_utf_8_bytes(make, others, field, kib, filler):
    most = filler * (kib * 1024 // len(filler.encode()))
    assert getattr(make(**others | {field: most}), field) == most
    with invalid(field, f"{kib} KiB"):
        make(**others | {field: most + "a"})


@pytest.mark.parametrize(("make", "others", "field", "kib"), TEXTS)
def test_text_must_be_unicode(make, others, field, kib):
    with invalid(field, "surrogate"):
        make(**others | {field: "a\udfff"})
    with invalid(field, "must be a string, not int"):
        make(**others | {field: 1})


def test_a_question_has_100_options_at_most():
    assert Question("?", ["a"] * 100, default=99).default == 99
    with invalid("options", "100"):
        Question("?", ["a"] * 101)


def test_an_answer_has_100_indices_at_most():
    assert Answer.select(*range(100)).indices == tuple(range(100))
    with invalid("indices", "more than 100"):
        Answer.select(*range(101))
