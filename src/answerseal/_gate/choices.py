"""Rules as a program gives them, in `approve`.

    approve = {"cancel_order": True, "refund": lambda args: args["amount"] > 50, "db_*": strict}

A function gives False, True, a `Rule` or a `Refusal`. Anything else refuses the call.
"""

import inspect
import logging
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any, TypeAlias, TypeVar

from answerseal._errors import InvalidInputError
from answerseal._gate.parameters import Schema
from answerseal._gate.readings import readings
from answerseal._model import Responder, fields
from answerseal._model.grant_offer import GrantOffer
from answerseal._rules.demands import Demand, Refusal, combine
from answerseal._rules.file_when import first_words
from answerseal._rules.rules import Entry, Outcome, Rules, refuse_hidden
from answerseal._rules.wording import FAILED
from answerseal._wire.values import RequestContext
from answerseal._worker import arguments
from answerseal.policy import Policy
from answerseal.policy._policy import current_policy

T = TypeVar("T")
log = logging.getLogger("answerseal.integrations")

_FROM_A_FILE = "or be a rules file as `load_rules(path)` gives it"


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What one call demands. A field that is left out takes the gate's setting.

    `responders` may each decide alone, while a `policy` needs a quorum of its approvers, so a rule
    names one or the other. A policy allows no edits and no `grant`. `timeout` is in seconds, and
    `context` is what the approver is told beside the call. Raises `InvalidInputError`.
    """

    responders: Sequence[Responder] | None = None
    policy: Policy | None = None
    allow_edits: bool | None = None
    timeout: float | None = None
    context: RequestContext | None = None
    grant: GrantOffer | None = None

    def __post_init__(self) -> None:
        vars(self)["responders"] = arguments.responders(self.responders)
        arguments.deadline(self.timeout, 0)
        if self.allow_edits is not None:
            fields.flag("allow_edits", self.allow_edits)
        if self.context is not None:
            fields.instance("context", self.context, RequestContext)
        if self.policy is not None:
            fields.instance("policy", self.policy, Policy)
        if self.policy is not None and self.allow_edits:
            raise InvalidInputError("allow_edits", "cannot go with a policy: all vote on one call")
        if self.policy is not None and self.responders is not None:
            raise InvalidInputError("responders", "cannot go with a policy, which names its own")
        if self.grant is not None:
            for prefix in fields.instance("grant", self.grant, GrantOffer).prefixes:
                first_words("grant.prefixes", prefix)
            if self.policy is not None:
                raise InvalidInputError("grant", "cannot go with a policy: all vote on each call")


Choice: TypeAlias = bool | Rule | Refusal | Callable[..., bool | Rule | Refusal]
Approve: TypeAlias = Collection[str] | Mapping[str, Choice] | Callable[[str], Choice] | Rules


@dataclass(frozen=True)
class _FollowedPolicy:
    policy: Policy

    def __call__(self) -> Policy:
        return current_policy(self.policy)


def rules_of(approve: object) -> Rules:
    """Raises `InvalidInputError` for anything but an `Approve`."""
    if isinstance(approve, Rules):
        return approve
    if isinstance(approve, str | PathLike):
        raise InvalidInputError("approve", f"must be a list of tool names, {_FROM_A_FILE}")
    if isinstance(approve, Collection) and not isinstance(approve, bytes):
        entries = dict(_entries(approve))
        refuse_hidden(entries, {})
        return Rules(entries)
    if not callable(approve):
        raise fields.wrong_type("approve", "a list of tool names, or a mapping of them", approve)
    return Rules({}, by_name=partial(_entry_by_name, plain("approve", approve)))


def _entries(given: Collection[object]) -> Iterator[tuple[str, Entry]]:
    for name in given:
        if not isinstance(name, str):
            raise fields.wrong_type("approve", "made of tool names", name)
        if name.endswith(".toml") and not isinstance(given, Mapping):
            raise InvalidInputError("approve", f"must hold tool names, {_FROM_A_FILE}")
        choice, field = given[name] if isinstance(given, Mapping) else True, f"approve[{name!r}]"
        entry = plain(field, choice) if callable(choice) else _outcome(choice)
        if entry is None:
            raise fields.wrong_type(field, "true, false, a Rule, a Refusal or a function", choice)
        yield str.__str__(name), entry


def _entry_by_name(approve: Callable[[str], object], name: str) -> Entry:
    try:
        choice = approve(name)
    except Exception as error:
        return _failed(name, _raised(error))
    return choice if callable(choice) else _checked(name, choice)


def plain(field: str, function: Callable[..., T]) -> Callable[..., T]:
    if inspect.iscoroutinefunction(function):
        raise InvalidInputError(field, "must be a plain function, not an async one")
    return function


def evaluate(
    function: Callable[..., object],
    name: str,
    args: Mapping[str, Any],
    schema: Schema | None,
    caller: object,
    defaults: Demand,
) -> Outcome:
    """What a rule's function says of these arguments. The call must meet each reading's result.

    Raises `InvalidInputError` if there are too many readings.
    """
    others = readings(dict(args), schema)
    try:
        ask = _with_caller(function, caller)
        outcomes = [_checked(name, ask(next(others)))]
    except Exception as error:
        return _failed(name, _raised(error))
    for other in others:
        with suppress(Exception):  # The function expects text here, and so does its tool.
            outcomes.append(_outcome(ask(other)) or False)
    if refusals := [each for each in outcomes if isinstance(each, Refusal)]:
        return refusals[0]
    if not (demands := [each.over(defaults) for each in outcomes if isinstance(each, Demand)]):
        return False
    mend = "Send numbers and booleans as such, and not as text."
    return combine(demands) or Refusal(f"It is unclear who must approve it. {mend}")


def _with_caller(function: Callable[..., object], caller: object) -> Callable[[Any], object]:
    """A parameter named `caller` gets it. So does a second one that has no value of its own."""
    try:
        later = list(inspect.signature(function).parameters.values())[1:]
    except ValueError:  # Some built-in functions have no signature.
        return function
    if any(p.name == "caller" and p.kind is not p.POSITIONAL_ONLY for p in later):
        return partial(function, caller=caller)
    for second in later[:1]:
        has_no_value = second.default is second.empty or second.default is None
        if second.kind <= second.POSITIONAL_OR_KEYWORD and has_no_value:
            return lambda args: function(args, caller)
    return function


def _outcome(choice: object) -> Outcome | None:
    if choice is False or isinstance(choice, Refusal):
        return choice
    if choice is True:
        return Demand()
    if not isinstance(choice, Rule):
        return None
    responders = None if choice.responders is None else tuple(choice.responders)
    policy = None if choice.policy is None else _FollowedPolicy(choice.policy)
    terms = choice.allow_edits, choice.timeout, choice.context, choice.grant
    return Demand(responders, policy, *terms)


def _checked(name: str, choice: object) -> Outcome:
    if (outcome := _outcome(choice)) is not None:
        return outcome
    remedy = (
        "Rule(policy=...)" if isinstance(choice, Policy) else "False, True, a Rule or a Refusal"
    )
    return _failed(name, f"gave {type(choice).__name__}, where it must give {remedy}")


def _raised(error: Exception) -> str:
    """The type and the place alone, since the message may quote the arguments."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"raised {type(error).__name__} at {frame.filename}, line {frame.lineno}"


def _failed(name: str, cause: str) -> Refusal:
    log.error("a call of %r was refused, because its rule %s", name, cause)
    return Refusal(FAILED)
