"""What the gate tells an adapter to do with a call, and the words that reach the model."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from answerseal._model import Occurrence, ToolCall
from answerseal._model.scope import Scope
from answerseal._rules.demands import Demand, Refusal
from answerseal._verification.results import VerifiedAnswer, VerifiedApproval
from answerseal.grants import VerifiedGrant

CHANGED = "Not run: the call was changed after it was proposed, and nobody approved the change."
UNKNOWN = (
    "Outcome unknown: this call may have taken effect, and no result of it is on record. "
    "It was not run again. Check before you repeat it."
)
NO_ID = "Not run: the call has no id of its own in this step."
REVOKED = "Not run: the key that signed the decision has been revoked. A new call will ask again."
OUTDATED = {
    "expired": "Not run: the approval expired before the call could run. Call again to ask anew.",
    "retired_key": "Not run: the key that signed the approval is retired. Call again to ask anew.",
    "revoked_key": REVOKED,
}
ABORTED = "Not run: a person aborted this turn."
NOBODY = "Not run: this call needs approval, and nobody may give it for this caller."
OVERTAKEN = "Not run: a new message came while this call waited for a person."
INTERRUPTED = "Outcome unknown: a new message came before this call's result was recorded."
ASK_AGAIN = "Not run: this call has just come to need approval. Call again to ask for it."
NOT_KEPT = "This call has already run, and was not run again. Its result could not be kept."


@dataclass(frozen=True)
class Pause:
    """Pause the framework's way until these requests are decided. `is_new` if just made."""

    occurrences: tuple[Occurrence, ...]
    is_new: bool = field(default=False, compare=False)
    text = "Not run: nobody has decided on this request."

    def to_dict(self) -> dict[str, Any]:
        return {"answerseal": [at.to_dict() for at in self.occurrences]}


def paused_on(value: object) -> list[Occurrence]:
    """The occurrences in what `Pause.to_dict` gave. None are in someone else's pause."""
    listed = value.get("answerseal") if isinstance(value, dict) else None
    return [Occurrence.from_dict(at) for at in listed] if isinstance(listed, list) else []


@dataclass(frozen=True)
class Tell:
    """Run nothing, and give the model this text as the call's result.

    It is `stopped` if a person aborted another call of its turn.
    """

    text: str
    status: Literal["refused", "stopped", "unknown", "done"] = "refused"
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
    edited = False
    note = ""


@dataclass(frozen=True)
class _Decided:
    call: ToolCall
    edited: bool
    reason: str

    @property
    def note(self) -> str:
        """What the model must know besides the result: an edit, and the approver's reason."""
        if self.edited:
            lead = "The approver edited this call. It ran with these arguments: "
            return lead + self.call.args_json + because(self.reason)
        return self.reason and "A person approved this call." + because(self.reason)


@dataclass(frozen=True)
class Approved(_Decided):
    """`call` may run once it is claimed under `demand`. The claim sets `approval`."""

    demand: Demand
    approval: VerifiedApproval | None = None


@dataclass(frozen=True)
class MakeRequest:
    """Make the request, or bring the open one up to date, and then pause."""

    call: ToolCall
    demand: Demand
    why: str
    scopes: tuple[Scope, ...] = ()
    edit_schema: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Covered(Approved):
    """Verified `grants` stand in for an approval. If one has ended by the claim, the call asks."""

    grants: tuple[VerifiedGrant, ...]
    otherwise: MakeRequest


@dataclass(frozen=True)
class Replay(_Decided):
    """`call` has run, and `result` is what was kept."""

    result: Any


Step: TypeAlias = Pause | Tell | Stop | Replay | Exempt | Approved


def because(reason: str) -> str:
    # Quoted, so that a person's words cannot pass for ours.
    return f" Reason: {json.dumps(reason, ensure_ascii=False)}" if reason else ""


def refused(refusal: Refusal) -> Tell:
    return Tell(f"Not run: the rules refuse this call. {refusal.reason}")


def forbidden_edit(edit: ToolCall) -> Tell:
    return Tell(
        "Not run: the approver edited the arguments, and the rules do not let them make this edit. "
        f"It needs an approval of its own: {edit.args_json}"
    )


def invalid_edit(problem: object) -> Tell:
    return Tell(f"Not run: the approver edited the arguments, and the edit is invalid. {problem}")
