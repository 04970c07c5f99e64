"""Verification of the log of decisions, with public keys alone.

Each tenant has a log to which entries are only ever added. Its name is its origin. A checkpoint is
the server's signed statement of a log's size and root hash. Whoever keeps a checkpoint can tell
whether a later one still holds every earlier entry.

    kept = KeptCheckpoint.load("kept.txt")
    log = LogVerifier(keys, origin=kept.origin)
    latest = log.verify_consistency(checkpoint, kept, hashes)    # nothing was removed or changed
    logged = log.verify_inclusion(proof, occurrence, record)     # this record is in the log

As everywhere, the verifier is told what it expects: a checkpoint never chooses its own log.
"""

from answerseal.log._values import KeptCheckpoint, VerifiedCheckpoint, VerifiedInclusion
from answerseal.log._verifier import LogVerifier

__all__ = ["KeptCheckpoint", "LogVerifier", "VerifiedCheckpoint", "VerifiedInclusion"]
