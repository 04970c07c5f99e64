"""How a reply differs from what its case expects."""

import json
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from typing import Any

from answerseal._encoding.display import printable, quoted
from answerseal.vectors import _runs
from answerseal.vectors._schema import CODES, Json


@dataclass(frozen=True)
class Failure:
    """A case that did not pass: its id, and one printable line on what happened instead.

    Cases that went wrong in the same way share a `cause`. `accepted` says that the implementation
    took what the format refuses.
    """

    id: str
    problem: str
    cause: str
    accepted: bool = False


def failure_of(case: Json, reply: Json) -> Failure | None:
    expect = case["expect"]
    wanted = expect.get("code", "a result")
    if "code" in reply:
        code = reply["code"]
        if "code" in expect and code == wanted:
            return None
        detail = f" ({reply['detail'][:200]})" if reply.get("detail") else ""
        problem = f"expected {wanted}, got {_short(_text(code))}{detail}"
        cause = f"expected {wanted}, got {code if code in CODES else 'no code of the format'}"
    elif "code" in expect:
        cause = problem = f"expected {wanted}, but it was accepted"
    elif wrong := _wrong_members(expect["result"], reply["result"]):
        problem, cause = "; ".join(wrong.values()), "a wrong " + ", ".join(wrong)
    else:
        return None
    if step := _first_wrong_step(case.get("trace", {}), reply.get("trace", {})):
        problem, cause = f"{problem}; {step[1]}", f"the trace first differs at {step[0]}"
    accepted = "code" in expect and "result" in reply
    return Failure(case["id"], printable(problem), cause, accepted)


def _wrong_members(ours: Json, theirs: object) -> dict[str, str]:
    """What is wrong with a result, by member."""
    if not isinstance(theirs, dict):
        return {"result": "the result is not an object"}
    wrong = {}
    if unknown := [f"unknown member {quoted(name)}" for name in theirs if name not in ours]:
        wrong["set of members"] = "; ".join(unknown[:3])
    for name, value in ours.items():
        if name not in theirs:
            wrong[name] = f"{name} is missing"
        elif difference := _difference(name, value, theirs[name]):
            wrong[name] = difference
    return wrong


def _first_wrong_step(ours: Json, theirs: Json) -> tuple[str, str] | None:
    """A case's trace is in the order of the work, so the first difference causes the later ones."""
    for name, value in ours.items():
        if name in theirs and (difference := _difference(name, value, theirs[name])):
            return name, difference
    return None


def _difference(name: str, ours: object, theirs: object) -> str | None:
    if (a := _text(ours)) == (b := _text(theirs)):
        return None
    start = max(0, sum(takewhile(bool, map(eq, a, b))) - 30)  # just before they part
    return f"expected {name} {_short(a, start)}, got {_short(b, start)}"


def _text(value: Any) -> str:
    """Values are compared as JSON text, because in Python `True == 1`."""
    value = list(map(_runs.whole, value)) if isinstance(value, list) else _runs.whole(value)
    try:
        return json.dumps(value, sort_keys=True)
    except RecursionError:
        return "a value nested too deeply to show"


def _short(text: str, start: int = 0) -> str:
    return "..." * bool(start) + text[start : start + 80] + "..." * (len(text) > start + 80)
