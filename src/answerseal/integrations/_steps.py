"""What the gate tells an adapter to do with a call, and the words that reach the model."""

import json
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from answerseal._model import Occurrence, ToolCall
from answerseal._verification.results import VerifiedAnswer, VerifiedApproval
from answerseal.integrations._rules import Rule

CHANGED = "Not run: the call was changed after it was proposed, and nobody approved the change."
UNKNOWN = (
    "Outcome unknown: this call was started before and left no result, so it may have taken "
    "effect. It was not run again. Check before you repeat it."
)
NO_ID = "Not run: the call has no id of its own in this step."
REVOKED = "Not run: the key that signed the decision has been revoked. A new call will ask again."
RULE_FAILED = "Not run: the tool's rule could not be evaluated on these arguments."
NOT_KEPT = "This call has already run, and was not run again. Its result could not be kept."


@dataclass(frozen=True)
class Pause:
    """Pause the framework's way until these requests are decided."""

    occurrences: tuple[Occurrence, ...]
    text = "Not run: nobody has decided on this request."

    def to_dict(self) -> dict[str, Any]:
        return {"answerseal": [at.to_dict() for at in self.occurrences]}


def paused_on(value: object) -> list[Occurrence]:
    """The occurrences in what `Pause.to_dict` gave. None are in someone else's pause."""
    listed = value.get("answerseal") if isinstance(value, dict) else None
    return [Occurrence.from_dict(at) for at in listed] if isinstance(listed, list) else []


@dataclass(frozen=True)
class Tell:
    """Run nothing, and give the model this text as the call's result."""

    text: str
    status: Literal["refused", "unknown", "done"] = "refused"
    answers: tuple[VerifiedAnswer, ...] | None = None

    @property
    def failed(self) -> bool:
        return self.status != "done"


@dataclass(frozen=True)
class Stop:
    """Run nothing, and end the turn. `text` closes the call in the history."""

    at: Occurrence
    reason: str

    @property
    def text(self) -> str:
        return "Not run: the turn was stopped." + because(self.reason)


@dataclass(frozen=True)
class Exempt:
    """The call needs no approval."""

    call: ToolCall
    note = ""


@dataclass(frozen=True)
class _Decided:
    call: ToolCall
    edited: bool

    @property
    def note(self) -> str:
        """What the model must know besides the result. Empty unless the call was edited."""
        if not self.edited:
            return ""
        return f"The approver edited this call. It ran with these arguments: {self.call.args_json}"


@dataclass(frozen=True)
class Approved(_Decided):
    """`call` may run once it is claimed under `rule`. The claim sets `approval`."""

    rule: Rule
    approval: VerifiedApproval | None = None


@dataclass(frozen=True)
class Replay(_Decided):
    """`call` has run, and `result` is what was kept."""

    result: Any


Step: TypeAlias = Pause | Tell | Stop | Replay | Exempt | Approved


def because(reason: str) -> str:
    # Quoted, so that a person's words cannot pass for ours.
    return f" Reason: {json.dumps(reason, ensure_ascii=False)}" if reason else ""


def forbidden_edit(edit: ToolCall) -> Tell:
    return Tell(
        "Not run: the approver edited the arguments, and the rules do not let them make this edit. "
        f"It needs an approval of its own: {edit.args_json}"
    )


def invalid_edit(problem: object) -> Tell:
    return Tell(f"Not run: the approver edited the arguments, and the edit is invalid. {problem}")
