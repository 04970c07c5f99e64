"""The options of the guards for MCP and Claude, which hold a call and never park a run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypedDict

from answerseal._errors import InvalidInputError
from answerseal._model import Responder
from answerseal._wire.values import RequestContext
from answerseal._worker import arguments
from answerseal.integrations._rules import Choice, Setting


class GuardOptions(TypedDict, total=False):
    """The gate's keywords, and the tenant of the occurrences that the guard makes."""

    approve: Collection[str] | Mapping[str, Choice] | Callable[[str], Choice]
    timeout: Setting[float | None]
    responders: Setting[Sequence[Responder] | None]
    allow_edits: Setting[bool]
    context: Setting[RequestContext | None]
    tenant_id: Setting[str]


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], Callable[[Any], str]]:
    """The gate's options, and the function that gives a caller's tenant."""
    if unknown := sorted(options.keys() - GuardOptions.__annotations__.keys()):
        raise InvalidInputError(unknown[0], "is not an option of this guard")
    for_gate = dict(options)
    tenant = for_gate.pop("tenant_id", "")
    if callable(tenant):
        return for_gate, tenant
    arguments.tenant(tenant)
    return for_gate, lambda _: tenant
