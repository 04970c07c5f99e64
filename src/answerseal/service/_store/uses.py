"""The one transaction in which a call is claimed under grants.

It checks that each grant is live and that the turn and the run go on. It then stores the call as a
request that is claimed already and has no record, and logs the use. A revocation takes the same
lock, so every use is either logged before it or refused.
"""

# ruff: noqa: S608

from collections.abc import Callable, Sequence

from answerseal._format.log import read_entry, use_entry
from answerseal._model import ToolCall
from answerseal._worker.backend import Holder
from answerseal._worker.covering import not_covered
from answerseal._worker.errors import ClaimError, already_claimed
from answerseal._worker.values import Request
from answerseal.service._rules import runs as run_rules
from answerseal.service._store import claims, grants, keys, log, requests, rows, runs, turns
from answerseal.service._store.database import StorePart
from answerseal.service._store.sql import Sql


class Uses(StorePart):
    def claim(
        self,
        request: Request,
        call: ToolCall,
        digests: Sequence[bytes],
        holder: Holder,
        asker: str | None,
        attempt: bytes,
        clock: Callable[[], int],
    ) -> None:
        """`digests` names a grant for each of the request's scopes. It passes for one `attempt`."""
        at, new = request.occurrence, requests.NewRequest(request, rows.encode(request, 1), None)
        tenant, occurrence_id = keys.tenant(at.tenant_id), keys.occurrence(at)

        def transaction(sql: Sql) -> None:
            now, earlier = clock(), claims.claim_of(sql, at)
            records = _live(sql, request, digests, now)
            entry = use_entry(now, occurrence_id, call._digest, digests)
            if earlier is not None and earlier.standing.stored == "claimed":
                is_ours = earlier.standing.attempt == attempt and earlier.void is None
                if is_ours and records and _is_logged(sql, tenant, occurrence_id, entry):
                    return
                raise already_claimed()
            if earlier is not None:
                raise not_covered("the call has been put to a person")
            if cause := turns.stop_cause(sql, keys.turn_of(at)):
                raise ClaimError(cause, f"the call's turn was {cause}")
            # A covered call never waits, so it starts no run that would then need completing.
            if request.run_id and (run := runs.get(sql, at.tenant_id, request.run_id)):
                run_rules.add_request(run, holder.id, now, now + holder.lease)  # It may raise.
            if not records:
                raise not_covered()

            index = log.size(sql, tenant)
            requests.insert_covered(sql, new, asker, rows.dump(records), attempt, index, now)
            statement = "UPDATE answerseal_grants SET uses = uses + 1 WHERE digest = ?"
            sql.defer(statement, [(digest,) for digest in digests])
            log.append(sql, tenant, index, [entry])

        self._database.write(tenant, transaction)


def _live(sql: Sql, request: Request, digests: Sequence[bytes], now: int) -> list[str]:
    """The grants, if each is live and is that of the scope in its place."""
    marks, named = requests.among(list(digests))
    statement = f"""SELECT digest, scope_digest, record FROM answerseal_grants
        WHERE digest IN ({marks}) AND {grants.LIVE}"""
    found = {(row[0], row[1]): row[2] for row in sql.execute(statement, (*named, now)).fetchall()}
    wanted = list(zip(digests, (scope._digest for scope in request.scopes), strict=True))
    return [found[pair] for pair in wanted] if found.keys() == set(wanted) else []


def _is_logged(sql: Sql, tenant: bytes, occurrence_id: bytes, entry: bytes) -> bool:
    """Whether the log has this very use, at whatever time."""
    found = sql.execute(
        """SELECT entry FROM answerseal_log WHERE tenant_key = ? AND position = (
            SELECT log_index FROM answerseal_requests WHERE occurrence_id = ? AND kind = 'approval'
        )""",
        (tenant, occurrence_id),
    ).fetchone()
    return found is not None and read_entry(found[0])[1:] == read_entry(entry)[1:]
