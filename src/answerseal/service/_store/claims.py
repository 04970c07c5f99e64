"""Each call's one claim, and its result."""

# ruff: noqa: S608

from collections.abc import Callable
from typing import NamedTuple

from answerseal._model import Occurrence
from answerseal._worker.errors import ClaimError, ConflictError
from answerseal.service._rules import requests as rules
from answerseal.service._rules.requests import Standing
from answerseal.service._store import keys
from answerseal.service._store.database import StorePart
from answerseal.service._store.requests import PHASE
from answerseal.service._store.sql import Sql

_CALL = "occurrence_id = ? AND kind = 'approval'"


class _Claim(NamedTuple):
    standing: Standing
    void: str | None


class Claims(StorePart):
    def claim(
        self, at: Occurrence, attempt: bytes, expires_at: int, clock: Callable[[], int]
    ) -> None:
        """Pass for one `attempt` only. Raises `ClaimError` for any other."""

        def transaction(sql: Sql) -> None:
            found, now = claim_of(sql, at), clock()
            if found is None:
                raise ClaimError("unknown_request", "no approval was requested at this occurrence")
            if rules.claim(found.standing, attempt, found.void, expires_at, now) != found.standing:
                sql.defer(
                    f"UPDATE answerseal_requests SET claimed_at = ?, attempt = ? WHERE {_CALL}",
                    [(now, attempt, keys.occurrence(at))],
                )

        self._database.write(keys.tenant(at.tenant_id), transaction)

    def void(self, at: Occurrence) -> str | None:
        """Why no approval of the call counts any longer: aborted, cancelled or voided."""
        found = self._database.read(lambda sql: claim_of(sql, at))
        return None if found is None else found.void

    def result(self, at: Occurrence) -> str | None:
        return self._database.read(lambda sql: _result(sql, at))

    def put_result(self, at: Occurrence, text: str) -> None:
        def transaction(sql: Sql) -> None:
            found = claim_of(sql, at)
            if found is None or found.standing.stored != "claimed":
                raise ConflictError("not_claimed", "only a claimed call can have a result")
            if _result(sql, at) not in (None, text):
                raise ConflictError("conflict", "the call already has another result")
            statement = f"UPDATE answerseal_requests SET result = ? WHERE {_CALL}"
            sql.defer(statement, [(text, keys.occurrence(at))])

        self._database.write(keys.tenant(at.tenant_id), transaction)


def claim_of(sql: Sql, at: Occurrence) -> _Claim | None:
    found = sql.execute(
        f"""SELECT {PHASE}, deadline, CASE WHEN result IS NULL THEN attempt END, coalesce((
            SELECT cause FROM answerseal_stopped_turns AS turn
            WHERE turn.conversation_key = this.conversation_key AND turn.turn_key = this.turn_key
        ), CASE WHEN voided = 1 THEN 'voided' END)
        FROM answerseal_requests AS this WHERE {_CALL}""",
        (keys.occurrence(at),),
    ).fetchone()
    return None if found is None else _Claim(Standing(*found[:3]), found[3])


def _result(sql: Sql, at: Occurrence) -> str | None:
    statement = f"SELECT result FROM answerseal_requests WHERE {_CALL}"
    text: str | None = sql.execute(statement, (keys.occurrence(at),)).fetchone()[0]
    return text
