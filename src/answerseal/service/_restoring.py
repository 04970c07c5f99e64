"""What a store needs once it has gone back in time, before any worker uses it.

A backup knows nothing of what happened after it was made. A call that it holds as approved may
since have run, and one that it holds as open may have been approved and run. So neither may ever
be claimed. The log has lost its latest entries, and so continues under a new origin.
"""

from typing import NamedTuple

from answerseal.service._store import Store, requests, schema, tree
from answerseal.service._store.sql import Sql

REASON = "the store was restored from a backup, so this call may already have run"


class Restored(NamedTuple):
    voided: int  # decided calls that had not been claimed
    cancelled: int  # calls that were open
    store_id: str


def restore(store: Store, now: int) -> Restored:
    """One transaction does it all, for every tenant. It is safe to repeat."""

    def work(sql: Sql) -> Restored:
        voided, cancelled = requests.void_calls(sql, REASON, now)
        tree.renew_store_id(sql)
        return Restored(voided, cancelled, tree.store_id(sql))

    return store._write_at_length(schema.LOCK, work)
