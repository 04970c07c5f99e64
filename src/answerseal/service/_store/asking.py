"""What a worker changes of its requests: it stores, amends and withdraws them."""

from collections.abc import Callable, Sequence

from answerseal._model import Occurrence
from answerseal._worker.backend import Holder
from answerseal._worker.errors import ConflictError, NotAllowedError, RunError
from answerseal._worker.values import Request
from answerseal.service._rules import requests as rules
from answerseal.service._rules import runs as run_rules
from answerseal.service._store import keys, requests, rows, runs, tenants, turns
from answerseal.service._store.database import StorePart
from answerseal.service._store.rows import Columns, Row
from answerseal.service._store.sql import Sql

WITHDRAWN = "the agent withdrew the request"


class Asking(StorePart):
    """`asker` names a remote worker's credential. None stands for any."""

    def open(
        self, wanted: Sequence[Request], holder: Holder, asker: str | None
    ) -> list[Columns | None]:
        """Store one call's requests and give nothing, or give what their occurrences hold."""
        first, identities = wanted[0], list(map(rows.identity_of, wanted))
        at, now, policy = first.occurrence, first.created_at, rows.encode_policy(first.policy)
        new = [requests.NewRequest(each, rows.encode(each, len(wanted)), policy) for each in wanted]

        def transaction(sql: Sql) -> list[Columns | None]:
            if any(found := requests.get_all(sql, identities)):
                return found
            if cause := turns.stop_cause(sql, keys.turn_of(at)):
                raise RunError(cause, f"the turn was {cause}, so it can ask nothing more")
            if first.run_id is not None:
                lease_end = now + holder.lease
                if run := runs.get(sql, at.tenant_id, first.run_id):
                    runs.put(sql, run_rules.add_request(run, holder.id, now, lease_end))
                else:
                    runs.add(sql, run_rules.start(at.tenant_id, first.run_id, first.id, lease_end))
            requests.insert(sql, new, asker)
            tenants.note(sql, at.tenant_id)
            return []

        return self._database.write(keys.tenant(at.tenant_id), transaction)

    def amend(self, row: Row, amended: Request, asker: str | None, now: int) -> bool:
        """Give a request other rules. False if it has changed or closed since it was read."""
        tenant_id, (occurrence_id, kind) = amended.occurrence.tenant_id, row.identity
        text, policy = rows.encode(amended, row.siblings), rows.encode_policy(amended.policy)

        def transaction(sql: Sql) -> bool:
            standing, owner = requests.standings(sql, occurrence_id)[kind]
            found = requests.snapshot(sql, tenant_id, [row.identity])
            is_as_read = found.requests[row.identity].changed == row.changed
            if not is_as_read or rules.phase(standing, now) != "open":
                return False
            if asker not in (None, owner):
                problem = "another worker made this request, with other rules on who decides"
                raise ConflictError("conflict", problem)
            requests.rewrite(sql, requests.NewRequest(amended, text, policy), found.head + 1)
            return True

        return self._database.write(keys.tenant(tenant_id), transaction)

    def withdraw(self, at: Occurrence, asker: str | None, now: Callable[[], int]) -> bool:
        """A credential withdraws only what it asked."""
        occurrence_id = keys.occurrence(at)

        def transaction(sql: Sql) -> bool:
            withdrawn = False
            for kind, (standing, owner) in requests.standings(sql, occurrence_id).items():
                if rules.apply(standing, "withdraw", now()):
                    if asker not in (None, owner):
                        raise NotAllowedError("not_allowed", "another worker made this request")
                    requests.close(sql, rows.Identity(occurrence_id, kind), WITHDRAWN, now())
                    withdrawn = True
            return withdrawn

        return self._database.write(keys.tenant(at.tenant_id), transaction)
