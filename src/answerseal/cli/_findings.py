"""What there is to say about one line of a file, and the exit code that follows from it all."""

from typing import NamedTuple, Self

from answerseal import InvalidInputError, VerificationError
from answerseal.cli._output import BAD_INPUT, REJECTED, emit

INVALID = "invalid_input"


class Finding(NamedTuple):
    line: int
    code: str | None  # None for a note on a line that passed
    message: str

    @classmethod
    def of(cls, line: int, error: InvalidInputError | VerificationError) -> Self:
        if isinstance(error, VerificationError):
            return cls(line, error.code, str(error))
        whole = error.field == "line"
        return cls(line, INVALID, f"the line {error.problem}" if whole else str(error))

    def report(self) -> None:
        if self.code is None:
            data = {"line": self.line, "ok": True, "note": self.message}
        else:
            data = {"line": self.line, "ok": False, "code": self.code, "error": self.message}
        lead = {None: "note: ", INVALID: f"{INVALID}: "}.get(self.code, "")
        emit(data, f"line {self.line}: {lead}{self.message}")


def exit_code(rejected: int, invalid: int) -> int:
    """A rejection is the graver news, so it is not hidden behind a line that could not be read."""
    return REJECTED if rejected else BAD_INPUT if invalid else 0


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
