"""Which calls need approval, and what each of them demands.

`approve` chooses tools by name. For each chosen tool it holds True, a `Rule`, or a function that
gives one of those for a call's arguments. Only a plain False exempts a call.

    approve = {"cancel_order": True, "refund": lambda args: args["amount"] > 50, "db_*": strict}
"""

import inspect
import logging
import uuid
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, Responder, ToolCall, fields
from answerseal._wire.values import RequestContext
from answerseal._worker import arguments
from answerseal.integrations import _schemas
from answerseal.integrations._reach import can_reach
from answerseal.policy import Policy

ASK_QUESTION = "ask_question"
log = logging.getLogger("answerseal.integrations")

_CHECKS: dict[str, Callable[[Any], object]] = {
    "tenant_id": arguments.tenant,
    "run_id": lambda value: value is None or arguments.identifier("run_id", value),
    "timeout": partial(arguments.deadline, now=0),
    "responders": arguments.responders,
    "allow_edits": partial(fields.flag, "allow_edits"),
    "context": lambda value: value is None or fields.instance("context", value, RequestContext),
}
_ABOUT_CHARACTERS = 1000  # At four bytes each, they fit a field of a `RequestContext`.


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What one call demands. A field that is left out takes the gate's setting.

    `responders` may each decide alone, while a `policy` needs a quorum of its approvers, so a rule
    names one or the other. A policy allows no edits. `timeout` is in seconds, and `context` is
    what the approver is told beside the call. Raises `InvalidInputError` naming the field.
    """

    responders: Sequence[Responder] | None = None
    policy: Policy | None = None
    allow_edits: bool | None = None
    timeout: float | None = None
    context: RequestContext | None = None

    def __post_init__(self) -> None:
        for name in _CHECKS.keys() & vars(self).keys():
            if vars(self)[name] is not None:
                _CHECKS[name](vars(self)[name])
        vars(self)["responders"] = arguments.responders(self.responders)
        if self.policy is not None:
            fields.instance("policy", self.policy, Policy)
        if self.policy is not None and self.allow_edits:
            raise InvalidInputError("allow_edits", "cannot go with a policy: all vote on one call")
        if self.policy is not None and self.responders is not None:
            raise InvalidInputError("responders", "cannot go with a policy, which names its own")


T = TypeVar("T")
Setting: TypeAlias = T | Callable[[Any], T]
Choice: TypeAlias = bool | Rule | Callable[..., bool | Rule]


class GateOptions(TypedDict, total=False):
    """The keywords of a gate. A `Setting` may be a function of the caller's context."""

    approve: Collection[str] | Mapping[str, Choice] | Callable[[str], Choice]
    ask_question: bool
    run_id: Setting[str | None]
    timeout: Setting[float | None]
    responders: Setting[Sequence[Responder] | None]
    allow_edits: Setting[bool]
    context: Setting[RequestContext | None]


class Options(GateOptions, total=False):
    """The keywords of an adapter, which makes each occurrence itself and so needs the tenant."""

    tenant_id: Setting[str]
    withdraw_stale: bool


@dataclass(frozen=True)
class Place:
    """Where one call stands, who makes it, and the gate's settings for that caller."""

    at: Occurrence
    caller: object
    run_id: str | None
    defaults: Rule


class RuleFailedError(Exception):
    """A rule raised, so nobody knows what the call demands."""


class Rules:
    def __init__(self, options: Mapping[str, Any], known: Collection[str]) -> None:
        if unknown := sorted(options.keys() - set(known)):
            problem = f"is not an option; the options are {', '.join(known)}"
            raise InvalidInputError(unknown[0], problem)
        approve = options.get("approve", ())
        # An enum of names is a collection, though it can be called too.
        is_function = callable(approve) and not isinstance(approve, Collection)
        self._by_name = _plain("approve", approve) if is_function else None
        self._table = {} if self._by_name else _table(approve)
        self._asks = fields.flag("ask_question", options.get("ask_question", False))
        if not (self._by_name or any(self._table.values()) or self._asks):
            raise InvalidInputError("approve", "names no tool, and ask_question is off")
        if self._asks and self._table.get(ASK_QUESTION):
            raise InvalidInputError("approve", f"cannot name the gate's own {ASK_QUESTION}")
        self._settings = {name: options[name] for name in _CHECKS if name in options}
        for name, value in self._settings.items():
            if callable(value):
                _plain(name, value)
            else:
                _CHECKS[name](value)
        self.withdraw_stale = fields.flag("withdraw_stale", options.get("withdraw_stale", True))
        self._names_checked = False

    @property
    def uses_queue(self) -> bool:
        return self._settings.get("run_id") is not None

    def asks(self, name: str = ASK_QUESTION) -> bool:
        return self._asks and name == ASK_QUESTION

    def chooses(self, name: str) -> bool:
        return not self.asks(name) and self._choice(name) is not False

    def covers(self, name: str) -> bool:
        return self.asks(name) or self.chooses(name)

    def _choice(self, name: str) -> object:
        """The entry for this very name, or else for the first pattern that matches it."""
        if self._by_name:
            return self._by_name(name)
        if name in self._table:
            return self._table[name]
        matches = (key for key in self._table if "*" in key and fnmatchcase(name, key))
        return self._table.get(next(matches, name), False)

    def rule(
        self,
        place: Place,
        call: ToolCall,
        args: Mapping[str, Any],
        bare_schema: _schemas.Schema | None,
        *,
        strict: bool = False,
    ) -> Rule | Literal[False]:
        """What this call demands, with the gate's settings filled in, or False if it is exempt.

        A predicate that raises asks for approval. A function that could have given a stricter
        `Rule` raises `RuleFailedError` instead, and with `strict` every function does.

        A value that does not fit the tool's bare schema counts as the function raising. The tool
        may convert it, as from "false" to False, and would then run what the rule never saw.
        """
        choice = self._choice(call.name)
        if callable(function := choice):
            caller = (place.caller,) if _takes_caller(function) else ()
            try:
                choice = function(_schemas.defaults_of(bare_schema) | dict(args), *caller)
                _schemas.check_values(bare_schema, call)
            except Exception as error:
                # The type alone: the message may quote the arguments.
                log.warning("the rule for %r raised %s", call.name, type(error).__name__)
                if strict or caller or isinstance(choice, Rule) or can_reach(function, Rule):
                    raise RuleFailedError from None
                choice = True
        if choice is False:
            return False
        if not isinstance(choice, Rule):
            return place.defaults
        own = {field: value for field, value in vars(choice).items() if value is not None}
        own["context"] = _merged(place.defaults.context, choice.context)
        if choice.policy is not None:
            own.update(responders=None, allow_edits=False)
        return replace(place.defaults, **own)

    def setting(self, name: str, caller: object, default: Any = None) -> Any:
        value = self._settings.get(name, default)
        if callable(value):
            _CHECKS[name](value := value(caller))
        return value

    def place(self, at: Occurrence, caller: object, known: RequestContext | None = None) -> Place:
        defaults = Rule(
            responders=self.setting("responders", caller),
            allow_edits=self.setting("allow_edits", caller, False),
            timeout=self.setting("timeout", caller),
            context=_merged(known, self.setting("context", caller)),
        )
        return Place(at, caller, self.setting("run_id", caller), defaults)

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
            tenant_id=self.setting("tenant_id", caller, ""),
        )
        return self.place(at, caller, RequestContext(summary=_brief(said), agent=_brief(agent)))

    def unique_ids(self, calls: Sequence[tuple[str, str | None]]) -> list[str | None]:
        """The ids of a step's (name, id) pairs, renewed where ours are missing or doubled."""
        taken = {call_id for name, call_id in calls if not self.covers(name)}
        ids = []
        for name, call_id in calls:
            if self.covers(name) and (not call_id or call_id in taken):
                call_id = f"call_{uuid.uuid4().hex}"
            taken.add(call_id)
            ids.append(call_id)
        return ids

    def absent_from(self, tools: Iterable[str]) -> list[str]:
        named = {name for name, choice in self._table.items() if choice and "*" not in name}
        return sorted(named - set(tools))

    def warn_of_absent(self, tools: Iterable[str]) -> None:
        """A misspelt name guards nothing. It is no error where tools can come and go in a run."""
        if not self._names_checked:
            self._names_checked = True
            if absent := self.absent_from(tools):
                warnings.warn(f"approve names tools that the agent lacks: {absent}", stacklevel=2)


def _merged(
    general: RequestContext | None, specific: RequestContext | None
) -> RequestContext | None:
    given = [each.to_dict() for each in (general, specific) if each is not None]
    filled = {name: text for each in given for name, text in each.items() if text}
    return RequestContext(**filled) if filled else None


def _brief(text: str | None) -> str:
    text = (text or "").strip().encode(errors="replace").decode()
    return text if len(text) <= _ABOUT_CHARACTERS else text[:_ABOUT_CHARACTERS] + "…"


def _table(given: object) -> dict[str, Choice]:
    if isinstance(given, str | bytes) or not isinstance(given, Collection):
        raise fields.wrong_type("approve", "a list of tool names, or a mapping of them", given)
    table: dict[str, Choice] = {}
    for name in given:
        if not isinstance(name, str):
            raise fields.wrong_type("approve", "made of tool names", name)
        table[name] = choice = given[name] if isinstance(given, Mapping) else True
        if callable(choice):
            _plain(f"approve[{name!r}]", choice)
        elif not isinstance(choice, bool | Rule):
            expected = "true, false, a Rule or a function"
            raise fields.wrong_type(f"approve[{name!r}]", expected, choice)
    return table


def _plain(field: str, function: Callable[..., T]) -> Callable[..., T]:
    if inspect.iscoroutinefunction(function):
        raise InvalidInputError(field, "must be a plain function, not an async one")
    return function


def _takes_caller(function: Callable[..., object]) -> bool:
    """Only a second parameter that is required counts, so `lambda args, limit=50` keeps its 50.

    A decorator that takes the arguments alone supplies any further parameter itself.
    """
    try:
        declared = inspect.signature(function)
    except ValueError:  # Some built-in functions have no signature.
        return False
    if inspect.isroutine(function):
        outermost = inspect.signature(function, follow_wrapped=False)
        if _takes(outermost, 1) and not _takes(outermost, 2):
            return False
    return not _takes(declared, 1)


def _takes(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True
