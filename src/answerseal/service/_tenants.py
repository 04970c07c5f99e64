"""The tenant that a caller means when it names none."""

from collections.abc import Callable

from answerseal._errors import InvalidInputError
from answerseal._worker import arguments
from answerseal.service._store import OpenStore


def named_or_default(
    store: OpenStore, tenant_id: str | None, what: str, default_has_it: Callable[[], bool]
) -> str:
    """Among named tenants, to act on nothing in the default one would look like success."""
    if tenant_id is not None:
        return arguments.tenant(tenant_id)
    if not default_has_it() and store.tenants.any_is_named():
        raise missing(what)
    return ""


def missing(what: str) -> InvalidInputError:
    problem = f"is needed: the store has named tenants, and the default tenant has no {what}"
    return InvalidInputError("tenant_id", f'{problem}. To mean the default tenant, give ""')
