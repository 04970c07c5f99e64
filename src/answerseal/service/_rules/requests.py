"""The life of a request, with no I/O. The store's transactions apply these rules.

A request is *open* until a signed record *settles* it, and the first record wins. An open request
whose deadline has passed is *overdue*. One that was withdrawn, or whose turn was stopped, is
*closed*. Neither takes a reply, and each waits for the server to sign its ending. An approval is
*claimed* at most once.

    standing = apply(standing, "reply", now)  # None if the request takes no reply now
"""

from typing import Literal, NamedTuple, TypeAlias

from answerseal._worker.errors import ClaimError, already_claimed, voided

Phase: TypeAlias = Literal["open", "overdue", "closed", "settled", "claimed", "purged"]
Event: TypeAlias = Literal["reply", "vote", "withdraw", "stop", "time_out", "cancel", "claim"]

TRANSITIONS: dict[tuple[Phase, Event], Phase] = {
    ("open", "reply"): "settled",
    ("open", "vote"): "open",
    ("open", "withdraw"): "closed",
    ("open", "stop"): "closed",
    ("open", "cancel"): "settled",
    ("overdue", "time_out"): "settled",
    ("overdue", "stop"): "closed",
    ("overdue", "cancel"): "settled",
    ("closed", "cancel"): "settled",
    ("settled", "claim"): "claimed",
}
UNSETTLED: tuple[Phase, ...] = ("open", "overdue", "closed")


class Standing(NamedTuple):
    """What the rules need to know of a stored request."""

    stored: Phase  # never "overdue", which depends on the time
    deadline: int | None = None
    attempt: bytes | None = None  # the claim that passed


def phase(standing: Standing, now: int) -> Phase:
    if standing.stored == "open" and standing.deadline is not None and standing.deadline <= now:
        return "overdue"
    return standing.stored


def apply(standing: Standing, event: Event, now: int) -> Standing | None:
    """The request after `event`, or None if the event comes too late or too early."""
    after = TRANSITIONS.get((phase(standing, now), event))
    return None if after is None else Standing(after, standing.deadline, standing.attempt)


def claim(
    standing: Standing, attempt: bytes, void: str | None, expires_at: int, now: int
) -> Standing:
    """The request once `attempt` has claimed it. The worker has verified the approval already.

    `void` says why the approval no longer counts. The attempt that passed passes again, so that a
    worker that never heard the reply can repeat it, unless it is void by then. Raises `ClaimError`.
    """
    if standing.stored == "claimed":
        if standing.attempt == attempt and void is None:
            return standing
        raise already_claimed()
    if standing.stored == "purged":
        raise ClaimError("purged", "the request was decided long ago, and has been purged")
    if (after := apply(standing, "claim", now)) is None:
        raise ClaimError("pending", "nobody has decided yet")
    if void == "voided":
        raise voided()
    if void is not None:
        raise ClaimError(void, f"the call was approved, but its turn was since {void}")
    if now >= expires_at:
        raise ClaimError("expired", "the approval expired while the store was busy")
    return after._replace(attempt=attempt)
