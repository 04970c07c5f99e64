"""Erasing settled requests. Each leaves its digests, so its occurrence is never used again."""

from collections.abc import Container
from functools import partial

from answerseal._format.log import purge_entry
from answerseal.service._store import keys, log, runs
from answerseal.service._store.database import Part
from answerseal.service._store.sql import Sql

_BATCH = 500  # Transactions are kept short, so that live work is not held up.


class Purging(Part):
    def purge(self, tenant_id: str, head: int, before: int, kept: Container[int], now: int) -> int:
        """Erase what was decided by `before`, up to change `head`, and give the number erased.

        It passes over the changes in `kept`, and the requests of runs that have not ended.
        """
        tenant = keys.tenant(tenant_id)

        def erase(sql: Sql, after: int) -> int:
            found = sql.execute(
                """SELECT changed, log_index FROM answerseal_requests
                WHERE tenant_key = ? AND changed > ? AND changed <= ? AND decided_at <= ?
                AND request IS NOT NULL AND NOT EXISTS (
                    SELECT 1 FROM answerseal_runs AS run
                    WHERE run.run_key = answerseal_requests.run_key AND state != 'ended'
                )""",
                (tenant, after, min(after + _BATCH, head), before),
            ).fetchall()
            erased = {change: index for change, index in found if change not in kept}
            sql.defer(
                """UPDATE answerseal_requests SET request = NULL, settlement = NULL, result = NULL,
                ending = NULL, policy = NULL, asker = NULL, run_key = NULL, size = 0
                WHERE tenant_key = ? AND changed = ?""",
                [(tenant, change) for change in erased],
            )
            if indices := [index for index in erased.values() if index is not None]:
                log.append(sql, tenant, log.size(sql, tenant), [purge_entry(now, indices)])
            return len(erased)

        write = partial(self._database.write, tenant)
        count = sum(write(partial(erase, after=after)) for after in range(0, head, _BATCH))
        write(lambda sql: runs.purge(sql, tenant_id, before))
        self._database.scrub()
        return count
