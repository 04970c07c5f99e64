"""What a log's verifier is told, and what it returns."""

from dataclasses import dataclass, field
from typing import Self

from answerseal import _files, _limits
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import checkpoint, log, merkle
from answerseal._model import Occurrence, fields


def checked_origin(origin: object) -> str:
    text = fields.text("origin", origin, _limits.TEXT_BYTES)
    if not log.ORIGIN.fullmatch(text):
        problem = "must be the first line of a checkpoint: answerseal/v1/log/STORE/TENANT, in hex"
        raise InvalidInputError("origin", problem)
    return text


@dataclass(frozen=True)
class KeptCheckpoint:
    """A checkpoint that the caller verified earlier, and has kept where nobody else can write.

    Its signature is not read, so it stays of use after the key that signed it is revoked.
    """

    origin: str
    size: int
    root: bytes

    def __post_init__(self) -> None:
        checked_origin(self.origin)
        fields.integer("size", self.size, 1, log.MAX_SIZE)
        if not isinstance(self.root, bytes) or len(self.root) != merkle.HASH_SIZE:
            raise InvalidInputError("root", f"must be {merkle.HASH_SIZE} bytes")

    @classmethod
    def load(cls, path: _files.StrPath) -> Self:
        """Read a file that holds one checkpoint. Raises `InvalidInputError`."""
        return cls.parse(_files.read_bytes(path, "kept"))

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Read one checkpoint, whatever its line ends. Raises `InvalidInputError`."""
        lines = [line.strip() for line in _files.decode_text(text, "kept").splitlines()]
        try:
            head, rest = checkpoint.read_head("".join(f"{line}\n" for line in lines if line))
        except VerificationError as error:
            raise InvalidInputError("kept", error.detail) from None
        # After `>> kept.txt`, the first would be the oldest, and the newer ones would bind nobody.
        if head.origin in rest.splitlines():
            raise InvalidInputError("kept", "holds several checkpoints; give one in each file")
        if not log.ORIGIN.fullmatch(head.origin):
            raise InvalidInputError("kept", "is not a checkpoint of an answerseal log")
        return cls(*head)


@dataclass(frozen=True)
class VerifiedCheckpoint:
    """The server signed that this log had `root` when it had `size` entries. Keep `text`."""

    origin: str
    size: int
    root: bytes
    kid: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class VerifiedInclusion:
    """The log holds exactly this record at `index`, and dates it `time`, in Unix seconds."""

    occurrence: Occurrence
    index: int
    time: int
    checkpoint: VerifiedCheckpoint
