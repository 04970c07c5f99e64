"""What there is to say about one line of a file."""

from typing import NamedTuple, Self

from answerseal import InvalidInputError, VerificationError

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
