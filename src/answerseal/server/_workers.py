"""The registry of workers: who may ask and claim through the server, and for which tenants."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from answerseal.server import _credentials
from answerseal.service import Store
from answerseal.service._hosting import Credential, Registry

PREFIX = "asw_"


@dataclass(frozen=True, kw_only=True)
class WorkerCredential:
    """A registered worker. Many processes may share one credential."""

    name: str
    tenants: tuple[str, ...]
    revoked: bool


class Workers:
    """The workers registered in a store. Changes reach running servers without a restart."""

    def __init__(self, store: Store) -> None:
        self._registry = Registry(store, "worker")

    def add(self, name: str, *, tenants: Sequence[str] = ("",)) -> str:
        """Register a worker, and give its bearer secret. Only a hash of the secret is stored.

        The name of a revoked worker can be used again. Raises `InvalidInputError` for a live one's.
        """
        _credentials.check_name(name)
        settings = {"tenants": _credentials.check_tenants(tenants)}
        return _credentials.add(self._registry, name, PREFIX, settings)

    def list(self) -> list[WorkerCredential]:
        """Every worker, revoked ones too, by name."""
        return [read_worker(credential) for credential in self._registry.every()]

    def revoke(self, name: str) -> None:
        """Refuse a worker's secret. Once this returns, no server accepts a new call with it."""
        _credentials.revoke(self._registry, name, "worker")


def read_worker(credential: Credential) -> WorkerCredential:
    return WorkerCredential(
        name=credential.name,
        tenants=tuple(json.loads(credential.settings)["tenants"]),
        revoked=credential.revoked_at is not None,
    )
