"""What every adapter is told: which calls need approval, and how to request it."""

import inspect
import logging
import uuid
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypedDict, TypeVar

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, Responder, fields
from answerseal.service import _arguments

T = TypeVar("T")
Predicate: TypeAlias = Callable[[dict[str, Any]], bool]
Setting: TypeAlias = T | Callable[[Any], T]

ASK_QUESTION = "ask_question"
log = logging.getLogger("answerseal.integrations")


class Options(TypedDict, total=False):
    """The keywords of every adapter. A `Setting` may be a function of the framework's context."""

    approve: Collection[str] | Mapping[str, bool | Predicate]
    ask_question: bool
    tenant_id: Setting[str]
    run_id: Setting[str | None]
    timeout: Setting[float | None]
    responders: Setting[Sequence[Responder] | None]
    allow_edits: Setting[bool]


@dataclass(frozen=True)
class Place:
    """Where one call stands, with the settings that hold for it."""

    at: Occurrence
    run_id: str | None
    timeout: float | None
    responders: Sequence[Responder] | None
    allow_edits: bool


_SETTINGS: dict[str, tuple[object, Callable[[Any], object]]] = {
    "tenant_id": ("", _arguments.tenant),
    "run_id": (None, lambda value: value is None or _arguments.identifier("run_id", value)),
    "timeout": (None, partial(_arguments.deadline, now=0)),
    "responders": (None, _arguments.responders),
    "allow_edits": (False, partial(fields.flag, "allow_edits")),
}


class Policy:
    def __init__(self, options: Options) -> None:
        if unknown := sorted(options.keys() - Options.__annotations__.keys()):
            known = ", ".join(Options.__annotations__)
            raise InvalidInputError(unknown[0], f"is not an option; the options are {known}")
        self._rules = _rules(options.get("approve", ()))
        self._asks = fields.flag("ask_question", options.get("ask_question", False))
        if not (self._rules or self._asks):
            raise InvalidInputError("approve", "names no tool, and ask_question is off")
        if self._asks and ASK_QUESTION in self._rules:
            raise InvalidInputError("approve", f"cannot name the adapter's own {ASK_QUESTION}")
        self._settings: dict[str, Any] = {}
        for name, (default, check) in _SETTINGS.items():
            self._settings[name] = value = options.get(name, default)
            if callable(value):
                _require_sync(name, value)
            else:
                check(value)
        self._names_checked = False

    @property
    def uses_queue(self) -> bool:
        return self._settings["run_id"] is not None

    def asks(self, name: str = ASK_QUESTION) -> bool:
        return self._asks and name == ASK_QUESTION

    def chooses(self, name: str) -> bool:
        return name in self._rules

    def covers(self, name: str) -> bool:
        return self.chooses(name) or self.asks(name)

    def needs_approval(self, name: str, args: Mapping[str, Any]) -> bool:
        """Only a plain False from the tool's predicate lets a call through."""
        predicate = self._rules[name]
        try:
            return predicate is None or predicate(dict(args)) is not False
        except Exception as error:
            # The type alone: the message may quote the arguments.
            kind = type(error).__name__
            log.warning("the predicate for %r raised %s, so the call needs approval", name, kind)
            return True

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
        return sorted(self._rules.keys() - set(tools))

    def warn_of_absent(self, tools: Iterable[str]) -> None:
        """A misspelt name guards nothing. It is no error where tools can come and go in a run."""
        if not self._names_checked:
            self._names_checked = True
            if absent := self.absent_from(tools):
                warnings.warn(f"approve names tools that the agent lacks: {absent}", stacklevel=2)

    def place(self, context: object, conversation_id: Any, turn_id: Any, call_id: Any) -> Place:
        values = {}
        for name, setting in self._settings.items():
            values[name] = setting(context) if callable(setting) else setting
            _SETTINGS[name][1](values[name])
        at = Occurrence(
            conversation_id=conversation_id,
            turn_id=turn_id,
            call_id=call_id,
            tenant_id=values.pop("tenant_id"),
        )
        return Place(at, **values)


def _rules(given: object) -> dict[str, Predicate | None]:
    if isinstance(given, str | bytes) or not isinstance(given, Collection):
        raise fields.wrong_type("approve", "a list of tool names, or a mapping of them", given)
    rules: dict[str, Predicate | None] = {}
    for name in given:
        if not isinstance(name, str):
            raise fields.wrong_type("approve", "made of tool names", name)
        rule = given[name] if isinstance(given, Mapping) else True
        if callable(rule):
            _require_sync(f"approve[{name!r}]", rule)
            rules[name] = rule
        elif rule is True:
            rules[name] = None
        elif rule is not False:
            raise fields.wrong_type(f"approve[{name!r}]", "true, false or a predicate", rule)
    return rules


def _require_sync(field: str, function: object) -> None:
    if inspect.iscoroutinefunction(function):
        raise InvalidInputError(field, "must be a plain function, not an async one")
