"""The tenant that a caller means when it names none."""

from collections.abc import Callable
from functools import partial

from answerseal._errors import InvalidInputError
from answerseal._worker import arguments
from answerseal.service._store import OpenStore
from answerseal.service._store.pages import Selection


def named_or_default(
    store: OpenStore, tenant_id: str | None, what: str, default_has_it: Callable[[], bool]
) -> str:
    """Among named tenants, to act on nothing in the default one would look like success."""
    if tenant_id is not None:
        return arguments.tenant(tenant_id)
    if store.tenants.any_is_named() and not default_has_it():
        problem = f"is needed: the store has named tenants, and the default tenant has no {what}"
        raise InvalidInputError("tenant_id", f'{problem}. To mean the default tenant, give ""')
    return ""


def scope(store: OpenStore, tenant_id: str | None, conversation_id: str | None = None) -> Selection:
    """A tenant's requests, or those of one of its conversations."""
    what = "requests" if conversation_id is None else "such conversation"
    has_it = partial(store.pages.has_any, Selection("", conversation_id))
    return Selection(named_or_default(store, tenant_id, what, has_it), conversation_id)
