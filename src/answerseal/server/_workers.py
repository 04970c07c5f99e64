"""The registry of workers: who may ask and claim through the server, and for which tenants."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from answerseal._model import fields
from answerseal.server import _credentials
from answerseal.service import Store
from answerseal.service._store import check_store
from answerseal.service._store.credentials import Credential

PREFIX = "asw_"


@dataclass(frozen=True, kw_only=True)
class WorkerCredential:
    """A registered worker. Many processes may share one credential."""

    name: str
    tenants: tuple[str, ...]
    revoked: bool
    suspended: bool = False
    log_only: bool = False


class Workers:
    """The workers registered in a store. Changes reach running servers without a restart."""

    def __init__(self, store: Store) -> None:
        self._table = check_store(store).workers

    def add(self, name: str, *, tenants: Sequence[str] = ("",), log_only: bool = False) -> str:
        """Register a worker, and give its bearer secret. Only a hash of the secret is stored.

        A `log_only` secret is for an auditor: it fetches checkpoints and proofs, and nothing else.
        The name of a revoked worker can be used again. Raises `InvalidInputError` for a live one's.
        """
        _credentials.check_name(name)
        settings = {
            "tenants": _credentials.check_tenants(tenants),
            "log_only": fields.flag("log_only", log_only),
        }
        return _credentials.add(self._table, name, PREFIX, settings)

    def list(self) -> list[WorkerCredential]:
        """Every worker, revoked ones too, by name."""
        return [read_worker(credential) for credential in self._table.every()]

    def revoke(self, name: str) -> None:
        """Refuse a worker's secret. Once this returns, no server accepts a new call with it."""
        _credentials.revoke(self._table, name)

    def keep(self, name: str) -> None:
        """Accept again a secret that a restore has suspended."""
        _credentials.keep(self._table, name)


def read_worker(credential: Credential) -> WorkerCredential:
    settings = json.loads(credential.settings)
    return WorkerCredential(
        name=credential.name,
        tenants=tuple(settings["tenants"]),
        revoked=credential.revoked,
        suspended=credential.suspended,
        log_only=bool(settings.get("log_only")),
    )
