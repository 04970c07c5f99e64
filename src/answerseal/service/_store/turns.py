"""The table of stopped turns. A stopped turn takes no new request and no claim."""

from collections.abc import Callable, Sequence

from answerseal.service._rules import runs as run_rules
from answerseal.service._store import grants, keys, requests, runs
from answerseal.service._store.database import StorePart
from answerseal.service._store.keys import Turn
from answerseal.service._store.rows import Identity
from answerseal.service._store.sql import Sql


class Turns(StorePart):
    def stop_cause(self, turn: Turn) -> str | None:
        return self._database.read(lambda sql: stop_cause(sql, turn))

    def has_requests(self, turn: Turn) -> bool:
        statement = """SELECT 1 FROM answerseal_requests
            WHERE conversation_key = ? AND turn_key = ? LIMIT 1"""
        return bool(self._database.select(statement, *turn))

    def closed_in(self, turn: Turn) -> list[Identity]:
        """The turn's requests that await their `cancelled` record."""
        found = self._database.select(
            """SELECT occurrence_id, kind FROM answerseal_requests
            WHERE conversation_key = ? AND turn_key = ?
            AND closed_for IS NOT NULL AND settlement IS NULL""",
            *turn,
        )
        return list(map(Identity._make, found))

    def cancel(self, tenant_id: str, turn: Turn, reason: str, clock: Callable[[], int]) -> int:
        """Gives the number of requests that it closed."""
        return self._database.write(
            keys.tenant(tenant_id), lambda sql: stop(sql, [turn], "cancelled", reason, clock())
        )

    def cancel_run(self, tenant_id: str, run_id: str, reason: str, clock: Callable[[], int]) -> int:
        """End a run, `cancel` each of its turns, and end the grants of their conversations."""

        def transaction(sql: Sql) -> int:
            now, run = clock(), runs.get(sql, tenant_id, run_id)
            if run is None:  # It may still have made calls under grants.
                runs.add(sql, run_rules.cancelled(tenant_id, run_id, now))
            else:
                runs.put(sql, run_rules.cancel(run, now))
            found = sql.execute(
                "SELECT conversation_key, turn_key FROM answerseal_requests WHERE run_key = ?",
                (keys.run(tenant_id, run_id),),
            ).fetchall()
            turns = list(dict.fromkeys(map(Turn._make, found)))
            grants.end_conversations(sql, keys.tenant(tenant_id), turns, now)
            return stop(sql, turns, "cancelled", reason, now) if turns else 0

        return self._database.write(keys.tenant(tenant_id), transaction)


def stop_cause(sql: Sql, turn: Turn) -> str | None:
    found = sql.execute(
        "SELECT cause FROM answerseal_stopped_turns WHERE conversation_key = ? AND turn_key = ?",
        turn,
    ).fetchone()
    return None if found is None else str(found[0])


def stop(sql: Sql, turns: Sequence[Turn], cause: str, reason: str, now: int) -> int:
    """Close the turns' requests, and count them. A stopped turn keeps its first cause."""
    statement = "INSERT INTO answerseal_stopped_turns VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    sql.defer(statement, [(*turn, cause) for turn in turns])
    return requests.close_turns(sql, turns, reason, now)
