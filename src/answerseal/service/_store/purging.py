"""Erasing settled requests. Each leaves its digests, so its occurrence is never used again."""

from collections.abc import Container
from functools import partial

from answerseal._format.log import PURGE_INDICES, purge_entry
from answerseal.service._store import grants, keys, log, runs
from answerseal.service._store.database import StorePart
from answerseal.service._store.sql import Sql

_BATCH = 500  # Transactions are kept short, so that live work is not held up.


class Purging(StorePart):
    def purge(self, tenant_id: str, head: int, before: int, kept: Container[int], now: int) -> int:
        """Erase what was decided by `before`, up to change `head`, and give the number erased.

        It passes over the changes in `kept`, the requests of runs that have not ended, and those
        that gave a grant which is still live. Other grants go with their requests.
        """
        tenant = keys.tenant(tenant_id)

        def erase(sql: Sql, after: int) -> int:
            found = sql.execute(
                """SELECT changed, log_index, kind, occurrence_id FROM answerseal_requests
                WHERE tenant_key = ? AND changed > ? AND changed <= ? AND decided_at <= ?
                AND request IS NOT NULL AND NOT EXISTS (
                    SELECT 1 FROM answerseal_runs AS run
                    WHERE run.run_key = answerseal_requests.run_key AND state != 'ended'
                ) AND NOT EXISTS (
                    SELECT 1 FROM answerseal_grants AS given
                    WHERE given.occurrence_id = answerseal_requests.occurrence_id
                    AND ended_at IS NULL AND expires_at > ?
                )""",
                (tenant, after, min(after + _BATCH, head), before, now),
            ).fetchall()
            erased = [row for row in found if row[0] not in kept]
            sql.defer(
                """UPDATE answerseal_requests SET request = NULL, settlement = NULL, result = NULL,
                closed_for = NULL, policy = NULL, asker = NULL, run_key = NULL, grants = NULL,
                size = 0 WHERE tenant_key = ? AND changed = ?""",
                [(tenant, change) for change, *_ in erased],
            )
            indices = [index for _, index, _, _ in erased if index is not None]
            indices += grants.erase(sql, [at for _, _, kind, at in erased if kind == "approval"])
            entries = [
                purge_entry(now, indices[start : start + PURGE_INDICES])
                for start in range(0, len(indices), PURGE_INDICES)
            ]
            log.append(sql, tenant, log.size(sql, tenant), entries)
            return len(erased)

        write = partial(self._database.write, tenant)
        count = sum(write(partial(erase, after=after)) for after in range(0, head, _BATCH))
        write(lambda sql: runs.purge(sql, tenant_id, before))
        self._database.scrub()
        return count
