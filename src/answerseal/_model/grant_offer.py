"""What a rule lets a person allow again."""

from collections.abc import Sequence
from dataclasses import dataclass

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields


@dataclass(frozen=True, kw_only=True)
class GrantOffer:
    """Lets whoever approves a call also allow the same again, for up to `seconds`.

    Every argument must stay the same, but those that `any` names. `command` names an argument that
    holds a shell line: a grant then covers each of its commands by its exact words, or by the
    longest of `prefixes` with which it starts. Raises `InvalidInputError` naming the field.
    """

    seconds: int
    any: Sequence[str] = ()
    command: str | None = None
    prefixes: Sequence[str] = ()

    def __post_init__(self) -> None:
        fields.integer("seconds", self.seconds, 1, _limits.TTL)
        prefixes = tuple(
            fields.text("prefixes", each, _limits.TEXT_BYTES, required=True)
            for each in fields.sequence("prefixes", self.prefixes, _limits.PREFIXES)
        )
        if prefixes and self.command is None:
            raise InvalidInputError("prefixes", "need `command`, to name the shell line's argument")
        vars(self).update(any=free_names(self.any, self.command), prefixes=prefixes)


def free_names(given: object, command: object) -> tuple[str, ...]:
    """The names in `any` as a scope holds them: without repeats, in the order of their UTF-8."""
    listed = fields.sequence("any", given, _limits.FREE_ARGUMENTS)
    names = {fields.text("any", name, _limits.TEXT_BYTES) for name in listed}
    if command is not None and fields.text("command", command, _limits.TEXT_BYTES) in names:
        raise InvalidInputError("any", "names the argument that `command` does")
    return tuple(sorted(names))
