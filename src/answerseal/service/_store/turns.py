"""The table of stopped turns. A stopped turn takes no new request and no claim."""

from collections.abc import Sequence

from answerseal.service._store.keys import Turn
from answerseal.service._store.rows import Identity
from answerseal.service._store.sql import Sql


def stop_cause(sql: Sql, turn: Turn) -> str | None:
    found = sql.execute(
        "SELECT cause FROM answerseal_stopped_turns WHERE conversation_key = ? AND turn_key = ?",
        turn,
    ).fetchone()
    return None if found is None else str(found[0])


def stop(sql: Sql, turns: Sequence[Turn], cause: str) -> None:
    """A turn that is already stopped keeps its first cause."""
    statement = "INSERT INTO answerseal_stopped_turns VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    sql.defer(statement, [(*turn, cause) for turn in turns])


def closed_in(sql: Sql, turn: Turn) -> list[Identity]:
    """The turn's requests that await their `cancelled` record."""
    found = sql.execute(
        """SELECT occurrence_id, kind FROM answerseal_requests
        WHERE conversation_key = ? AND turn_key = ?
        AND ending IS NOT NULL AND settlement IS NULL""",
        turn,
    )
    return list(map(Identity._make, found.fetchall()))
