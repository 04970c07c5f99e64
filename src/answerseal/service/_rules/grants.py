"""Which of a conversation's grants make way for new ones, with no I/O."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from answerseal import _limits


class StoredGrant(NamedTuple):
    """A grant that has not been marked as ended. It may have expired."""

    expires_at: int
    log_index: int
    digest: bytes
    scope: bytes
    occurrence_id: bytes


def displaced(
    held: Sequence[StoredGrant], scopes: Collection[bytes], now: int
) -> list[StoredGrant]:
    """Those that have expired, those for the same scopes, and the first to expire past the limit.

    With one grant for a scope, revoking the grant that a list shows does end the scope's cover.
    """
    others = sorted(each for each in held if each.expires_at > now and each.scope not in scopes)
    kept = set(others[max(0, len(others) + len(scopes) - _limits.LIVE_GRANTS) :])
    return [each for each in held if each not in kept]
