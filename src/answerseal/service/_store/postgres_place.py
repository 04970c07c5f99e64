"""Telling a PostgreSQL store from a copy of it.

The store notes its place: its cluster, its database and its table of requests. `pg_restore` makes
at least one of them anew. A promoted standby keeps all three, but starts a new timeline. It holds
every acknowledged claim only if commits waited for a standby, so the store notes that too.
"""

# ruff: noqa: S608

from typing import NamedTuple

from answerseal.service._store.database import needs_restore
from answerseal.service._store.sql import Sql

# While this is unchanged, the store has not moved. It costs a write far less than `_HERE` would.
SIGN = """concat_ws(' ', pg_postmaster_start_time(), pg_is_in_recovery(),
    (SELECT oid FROM pg_database WHERE datname = current_database()),
    to_regclass('answerseal_requests')::oid, current_setting('synchronous_standby_names'))"""

# Until its first checkpoint, a promoted standby has the new timeline only as its recovery's end.
_HERE = """SELECT
    concat_ws('/', cluster.system_identifier, db.oid, to_regclass('answerseal_requests')::oid),
    greatest(checkpoint.timeline_id, recovery.min_recovery_end_timeline),
    (current_setting('synchronous_standby_names') != '')::integer
    FROM pg_control_system() AS cluster, pg_control_checkpoint() AS checkpoint,
    pg_control_recovery() AS recovery, pg_database AS db WHERE datname = current_database()"""


class _Location(NamedTuple):
    name: str
    timeline: int
    synchronous: int


def note(sql: Sql) -> None:
    """Take this database for the store's own."""
    sql.execute("DELETE FROM answerseal_place")
    sql.execute(f"INSERT INTO answerseal_place {_HERE}")


def check(sql: Sql) -> bool:
    """Raise `StoreError` in a copy. Gives whether the note is up to date."""
    here = _Location(*sql.execute(_HERE).fetchone())
    noted = [_Location(*row) for row in sql.execute("SELECT * FROM answerseal_place").fetchall()]
    if [place.name for place in noted] != [here.name]:
        raise needs_restore("the store was made in another database, so this is a backup or a copy")
    if noted[0].timeline != here.timeline and not noted[0].synchronous:
        raise needs_restore(
            "this database was recovered, or promoted with no synchronous replication, "
            "so it may lack the last claims"
        )
    return noted[0] == here


def confirm(sql: Sql) -> None:
    """`check`, and follow a synchronous failover or a change of replication."""
    if not check(sql):
        sql.execute(f"UPDATE answerseal_place SET (name, timeline, synchronous) = ({_HERE})")
