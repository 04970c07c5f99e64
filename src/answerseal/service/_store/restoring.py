"""What a store needs once it has gone back in time, before any worker uses it.

A backup knows nothing of what happened after it was made. A call that it holds as approved may
since have run, and one that it holds as open may have been approved and run. So neither may ever
be claimed. The log has lost its latest entries, and so continues under a new origin.
"""

import secrets
from typing import NamedTuple

from answerseal.service._store import Store, rows, schema
from answerseal.service._store.sql import Sql

REASON = "the store was restored from a backup, so this call may already have run"

_VOID = """UPDATE answerseal_requests SET voided = 1
    WHERE kind = 'approval' AND settlement IS NOT NULL AND claimed_at IS NULL AND voided IS NULL"""
# Closing needs no key. The server's next sweep signs `cancelled`, and queues the run.
_CLOSE = """UPDATE answerseal_requests SET voided = 1, ending = ?, deadline = ?
    WHERE kind = 'approval' AND decided_at IS NULL AND voided IS NULL"""


class Restored(NamedTuple):
    voided: int  # decided calls that had not been claimed
    cancelled: int  # calls that were open
    store_id: str


def restore(store: Store, now: int) -> Restored:
    """One transaction does it all, for every tenant. It is safe to repeat."""

    def work(sql: Sql) -> Restored:
        voided = sql.execute(_VOID).rowcount
        cancelled = sql.execute(_CLOSE, (rows.dump(REASON), now)).rowcount
        store_id = secrets.token_hex(16)
        sql.execute("UPDATE answerseal_store SET id = ?", (store_id,))
        return Restored(voided, cancelled, store_id)

    return store._write_at_length(schema.LOCK, work)
