"""The checkpoint that an auditor keeps. It is replaced only by one that is shown to extend it."""

import os
from collections.abc import Sequence
from contextlib import suppress

from answerseal import InvalidInputError, VerificationError, _files
from answerseal._format.log import PROOF_HASHES
from answerseal.log import KeptCheckpoint, LogVerifier, VerifiedCheckpoint


def check_replaceable(path: str, new: VerifiedCheckpoint, kept: KeptCheckpoint | None) -> None:
    """A file that `new` was not shown to extend may be the only evidence of a rollback."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    with suppress(InvalidInputError):
        if KeptCheckpoint.load(path) in (kept, KeptCheckpoint(new.origin, new.size, new.root)):
            return
    problem = "is left as it was, because the export was not checked against what it holds"
    raise InvalidInputError("--keep", f"{_files.describe(path)} {problem}; name a new file")


def keep(path: str, checkpoint: str) -> None:
    """Save a checkpoint, so that a crash leaves the old one or the new."""
    from answerseal.signing._storage import write_public

    write_public(path, checkpoint.removesuffix("\n"))  # Writing adds the last line end again.


def successor(
    verifier: LogVerifier,
    kept: KeptCheckpoint | VerifiedCheckpoint,
    found: tuple[str, Sequence[bytes]] | None,
    path: str,
) -> VerifiedCheckpoint:
    """The checkpoint that was `found`, if its hashes show that it extends the one at `path`."""
    if found is None:
        raise VerificationError("not_consistent", "the log is gone: it has no checkpoint")
    checkpoint, hashes = found
    try:
        # An overlong proof is cut, so that it fails as a false proof and not as our own bad input.
        return verifier.verify_consistency(checkpoint, kept, hashes[:PROOF_HASHES])
    except VerificationError as error:
        evidence = _save_refused(f"{path}.refused", checkpoint)
        raise VerificationError(error.code, f"{error.detail}; {evidence}") from None


def _save_refused(path: str, checkpoint: str) -> str:
    """Save the evidence, and say where it is. A failure to save it must not hide the alarm."""
    try:
        keep(path, checkpoint)
    except InvalidInputError as error:
        return f"the refused checkpoint was not saved: {error.problem}"
    return f"the refused checkpoint is in {path}"
