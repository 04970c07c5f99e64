"""A gate's options, and their values for one caller."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypedDict, TypeVar

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._gate.choices import Approve, plain
from answerseal._model import Occurrence, Responder, fields
from answerseal._rules.demands import Demand
from answerseal._wire.values import RequestContext
from answerseal._worker import arguments

T = TypeVar("T")
Setting: TypeAlias = T | Callable[[Any], T]

_CHECKS: dict[str, Callable[[Any], object]] = {
    "tenant_id": arguments.tenant,
    "run_id": lambda value: value is None or arguments.identifier("run_id", value),
    "timeout": partial(arguments.deadline, now=0),
    "responders": arguments.responders,
    "allow_edits": partial(fields.flag, "allow_edits"),
    "context": lambda value: value is None or fields.instance("context", value, RequestContext),
    "cwd": lambda path: isinstance(path, os.PathLike | None) or fields.instance("cwd", path, str),
}
_ABOUT_CHARACTERS = 1000  # At four bytes each, they fit a field of a `RequestContext`.


class _Shared(TypedDict, total=False):
    """A `Setting` may be a function of the caller's context."""

    approve: Approve
    may_be_absent: Collection[str]
    timeout: Setting[float | None]
    responders: Setting[Sequence[Responder] | None]
    allow_edits: Setting[bool]
    context: Setting[RequestContext | None]
    cwd: Setting[str | os.PathLike[str] | None]


class GateOptions(_Shared, total=False):
    """The keywords of a gate."""

    ask_question: bool
    run_id: Setting[str | None]


class Options(GateOptions, total=False):
    """The keywords of an adapter, which makes each occurrence itself and so needs the tenant."""

    tenant_id: Setting[str]
    withdraw_stale: bool


class GuardOptions(_Shared, total=False):
    """The keywords of the guards for MCP and Claude, which hold a call and never park a run."""

    tenant_id: Setting[str]


@dataclass(frozen=True)
class Place:
    """Where one call stands, who makes it, and the gate's settings for that caller."""

    at: Occurrence
    caller: object
    run_id: str | None
    defaults: Demand
    cwd: str | None


def refuse_unknown(options: Mapping[str, Any], known: Collection[str]) -> None:
    if unknown := sorted(options.keys() - set(known)):
        raise InvalidInputError(unknown[0], f"is not an option; the options are {', '.join(known)}")


class GateSettings:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._settings = {name: options[name] for name in _CHECKS if name in options}
        for name, value in self._settings.items():
            if callable(value):
                plain(name, value)
            else:
                _CHECKS[name](value)
        self.asks = fields.flag("ask_question", options.get("ask_question", False))
        self.withdraw_stale = fields.flag("withdraw_stale", options.get("withdraw_stale", True))
        self.uses_queue = self._settings.get("run_id") is not None

    def tenant(self, caller: object) -> str:
        tenant_id: str = self._value("tenant_id", caller, "")
        return tenant_id

    def cwd(self, caller: object) -> str | None:
        folder = self._value("cwd", caller)
        return os.path.abspath(folder) if folder else None

    def place(self, at: Occurrence, caller: object, known: RequestContext | None = None) -> Place:
        defaults = Demand(
            responders=self._responders(caller),
            allow_edits=self._value("allow_edits", caller, False),
            timeout=self._value("timeout", caller),
            context=merged(known, self._value("context", caller)),
        )
        return Place(at, caller, self._value("run_id", caller), defaults, self.cwd(caller))

    def locate(
        self,
        caller: object,
        conversation_id: Any,
        turn_id: Any,
        call_id: Any,
        *,
        agent: str | None,
        said: str | None,
    ) -> Place:
        """`place`, for an adapter. `said` is the text that the model wrote beside the call."""
        at = Occurrence(
            conversation_id=conversation_id,
            turn_id=turn_id,
            call_id=call_id,
            tenant_id=self.tenant(caller),
        )
        return self.place(at, caller, RequestContext(summary=_brief(said), agent=_brief(agent)))

    def _value(self, name: str, caller: object, default: Any = None) -> Any:
        value = self._settings.get(name, default)
        if callable(value):
            _CHECKS[name](value := value(caller))
        return value

    def _responders(self, caller: object) -> tuple[Responder, ...] | None:
        """A function that finds nobody for this caller must not come to mean anyone."""
        given = self._settings.get("responders")
        if callable(given) and not (given := given(caller)):
            return ()
        return arguments.responders(given)


def merged(general: RequestContext | None, own: RequestContext | None) -> RequestContext | None:
    given = [each.to_dict() for each in (general, own) if each is not None]
    filled = {name: text for each in given for name, text in each.items() if text}
    return RequestContext(**filled) if filled else None


def explained(context: RequestContext | None, why: str) -> RequestContext | None:
    """The gate's reason for asking goes first, where the model's own words cannot push it out."""
    if not why:
        return context
    summary = "\n\n".join(
        filter(None, [_brief(f"Why it asks: {why}"), context.summary if context else ""])
    )
    fitted = summary.encode()[: _limits.TEXT_BYTES].decode(errors="ignore")
    return merged(context, RequestContext(summary=fitted))


def _brief(text: str | None) -> str:
    text = (text or "").strip().encode(errors="replace").decode()
    return text if len(text) <= _ABOUT_CHARACTERS else text[:_ABOUT_CHARACTERS] + "…"
