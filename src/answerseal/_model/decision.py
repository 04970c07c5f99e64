"""A person's unsigned verdict on a tool call."""

import json
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, get_args

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._model.tool_call import Args, ToolCall, canonical_args
from answerseal._model.value import MappedValue, hides_its_fields

Verdict: TypeAlias = Literal["approve", "deny", "abort", "timed_out", "cancelled"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
EDGE_VERDICTS: tuple[Verdict, ...] = ("approve", "deny", "abort")


@hides_its_fields
@dataclass(frozen=True, init=False)
class Decision(MappedValue):
    """A verdict, not yet signed. Make one with `approve`, `deny` or `abort`.

    `args_json` is the canonical text of edited arguments, or None.
    """

    verdict: Verdict
    args_json: str | None
    reason: str

    _name = "decision"
    _required = ("verdict",)
    _optional = ("args", "reason")

    def __init__(self, verdict: Verdict, *, args: Args | None = None, reason: str = "") -> None:
        verdict = fields.one_of("verdict", verdict, VERDICTS)
        if args is not None and verdict != "approve":
            raise InvalidInputError("args", "only an approval can edit the arguments")
        # A model's blank arguments mean {}. A person's blank edit is a text box left empty.
        if isinstance(args, str) and not args.strip():
            raise InvalidInputError("args", "is empty; leave it out to approve the call as it is")
        vars(self).update(
            verdict=verdict,
            args_json=None if args is None else canonical_args(args),
            reason=fields.text("reason", reason, _limits.LONG_TEXT_BYTES),
        )

    @classmethod
    def approve(cls, *, args: Args | None = None, reason: str = "") -> Self:
        """Let the call run: as proposed, or with `args` in place of all its arguments."""
        return cls("approve", args=args, reason=reason)

    @classmethod
    def deny(cls, reason: str = "") -> Self:
        """Refuse this call."""
        return cls("deny", reason=reason)

    @classmethod
    def abort(cls, reason: str = "") -> Self:
        """Refuse this call, and stop its turn."""
        return cls("abort", reason=reason)

    @classmethod
    def time_out(cls) -> Self:
        """The server's word that nobody decided in time."""
        return cls("timed_out")

    @classmethod
    def cancel(cls, reason: str = "") -> Self:
        """The server's word that the request was withdrawn."""
        return cls("cancelled", reason=reason)

    @property
    def args(self) -> dict[str, Any] | None:
        """A fresh parse of the edited arguments, or None."""
        return None if self.args_json is None else json.loads(self.args_json)

    def to_dict(self) -> dict[str, Any]:
        """The decision as plain JSON data, which `from_dict` reads back without loss."""
        return {"verdict": self.verdict, "args": self.args_json, "reason": self.reason}

    def _check_is_a_persons(self) -> None:
        if self.verdict not in EDGE_VERDICTS:
            raise InvalidInputError("verdict", f"only the server may record {self.verdict}")


def approved_call(proposed: ToolCall, decision: Decision) -> ToolCall | None:
    """The call that `decision` lets run."""
    if decision.verdict != "approve":
        return None
    return proposed if decision.args_json is None else ToolCall(proposed.name, decision.args_json)
