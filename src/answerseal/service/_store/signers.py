"""The table of the server's keys: each id that a control plane has held, and if it was revoked."""

from collections.abc import Collection
from contextlib import suppress

from answerseal._worker.errors import StoreError
from answerseal.service._store import rows, tree
from answerseal.service._store.database import WHOLE_STORE, StorePart

_SAMPLE = 32


class Signers(StorePart):
    def revoked(self) -> set[str]:
        return {kid for kid, is_revoked in self._all().items() if is_revoked}

    def note(self, held: Collection[str], revoked: Collection[str]) -> set[str]:
        """Add a keyring's ids, and give all that are revoked. No revocation is ever taken back."""
        known = self._all()
        news = [(kid, 0) for kid in held if kid not in known]
        news += [(kid, 1) for kid in revoked if not known.get(kid)]
        if news:
            statement = """INSERT INTO answerseal_signers VALUES (?, ?)
                ON CONFLICT (kid) DO UPDATE SET revoked = 1 WHERE excluded.revoked = 1"""
            self._database.write(WHOLE_STORE, lambda sql: sql.execute_many(statement, news))
        return {*revoked, *(kid for kid, is_revoked in known.items() if is_revoked)}

    def in_use(self) -> set[str]:
        """The keys of the latest checkpoints and of some late records, or else all those noted."""
        return {*self._database.read(tree.kids), *self._of_records()} or set(self._all())

    def _of_records(self) -> set[str]:
        found = self._database.select(
            """SELECT (
                SELECT settlement FROM answerseal_requests
                WHERE tenant_key = tenant.tenant_key AND settlement IS NOT NULL
                ORDER BY changed DESC LIMIT 1
            ) FROM answerseal_tenants AS tenant LIMIT ?""",
            _SAMPLE,
        )
        kids = set()
        for (text,) in found:
            with suppress(StoreError, TypeError, ValueError):  # a damaged record, or none
                kids.add(rows.decode_settlement(text).kid)
        return kids

    def _all(self) -> dict[str, int]:
        return dict(self._database.select("SELECT kid, revoked FROM answerseal_signers"))
