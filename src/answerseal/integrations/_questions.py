"""The `ask_question` tool: its schema, its arguments and its result."""

import copy
import json
from collections.abc import Sequence
from typing import Any

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import Question, ToolCall, fields
from answerseal._verification.results import VerifiedAnswer

DESCRIPTION = (
    "Ask the user one or more questions, and wait for the answers. Use it for a choice or a fact "
    "that only they can give. Put related questions in one call."
)
_MEMBERS: dict[str, dict[str, Any]] = {
    "prompt": {"type": "string", "description": "The question."},
    "options": {
        "type": "array",
        "items": {"type": "string"},
        "description": "The choices. Leave it empty for an answer in free text.",
    },
    "multiple": {"type": "boolean", "description": "Whether several options may be chosen."},
    "allow_text": {"type": "boolean", "description": "Whether free text is taken besides options."},
}


def schema() -> dict[str, Any]:
    """A fresh copy each time, because frameworks adjust schemas in place."""
    question = _object(copy.deepcopy(_MEMBERS), "prompt")
    return _object({"questions": {"type": "array", "items": question}}, "questions")


def _object(properties: dict[str, Any], required: str) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [required],
        "additionalProperties": False,
    }


def parse(call: ToolCall) -> list[Question]:
    given = fields.sequence("questions", call.args.get("questions"), _limits.QUESTIONS_PER_CALL)
    if not given:
        raise InvalidInputError("questions", "must not be empty")
    return [_question(f"questions[{i}]", item) for i, item in enumerate(given)]


def _question(field: str, item: object) -> Question:
    if not isinstance(item, dict) or not item.keys() <= _MEMBERS.keys():
        raise InvalidInputError(field, "must be an object of " + ", ".join(_MEMBERS))
    # Models write null for a member that they mean to leave out.
    members = {name: value for name, value in item.items() if value is not None}
    try:
        return Question(members.pop("prompt", None), **members)
    except InvalidInputError as error:
        raise InvalidInputError(f"{field}.{error.field}", error.problem) from None


def report(answers: Sequence[VerifiedAnswer]) -> str:
    rows = [
        {"prompt": a.question.prompt, "status": a.state, "selected": a.labels, "text": a.text}
        for a in answers
    ]
    return json.dumps({"answers": rows}, ensure_ascii=False)
