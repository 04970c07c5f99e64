"""Counting votes, with no I/O. The votes given here have been verified under the policy.

Each approver's latest vote counts. One denial or abort settles the request at once, whatever its
date. Otherwise it is settled when the threshold of different approvers has approved.
"""

from collections.abc import Iterable
from typing import NamedTuple

from answerseal import _limits
from answerseal._model import Verdict


class Vote(NamedTuple):
    text: str
    approver: str
    verdict: Verdict
    reason: str
    issued_at: int
    expires_at: int


def count(votes: Iterable[Vote]) -> list[Vote]:
    """Each approver's one vote. Of two that rank alike, the later one given counts."""
    latest: dict[str, Vote] = {}
    for vote in votes:
        if vote.approver not in latest or _rank(vote) >= _rank(latest[vote.approver]):
            latest[vote.approver] = vote
    return list(latest.values())


def live(votes: Iterable[Vote], now: int) -> list[Vote]:
    """The votes that count now. Only an approval lapses."""
    return count(vote for vote in votes if vote.verdict != "approve" or now < vote.expires_at)


def kept(votes: list[Vote], now: int) -> list[Vote]:
    """What is stored: the votes that count, after each approval that lapsed or was taken back."""
    counted = live(votes, now)
    approving = {vote.approver for vote in counted if vote.verdict == "approve"}
    past = count(v for v in votes if v.verdict == "approve" and v.approver not in approving)
    return [*past, *counted][-_limits.VOTES :]


def _rank(vote: Vote) -> tuple[bool, int]:
    """A person's devices have different clocks, so no date lets an approval hide a denial."""
    return vote.verdict != "approve", vote.issued_at


def deciding(counted: list[Vote], threshold: int) -> Vote | None:
    """A vote whose verdict settles the request, or None while it stays open."""
    for vote in counted:
        if vote.verdict != "approve":
            return vote
    return counted[-1] if len(counted) >= threshold else None


def needed(counted: list[Vote], threshold: int) -> int:
    """How many more votes an open request needs. At least one, until it has been settled."""
    return max(1, threshold - len(counted))
