"""A gate's rules, applied to a call whose tool and caller are known."""

import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from answerseal._errors import InvalidInputError
from answerseal._gate import choices, scope
from answerseal._gate.choices import log
from answerseal._gate.next_step import Invalid, Judged
from answerseal._gate.options import GateSettings, Place
from answerseal._gate.parameters import Parameters, Purpose, as_sent
from answerseal._gate.questions import ASK_QUESTION
from answerseal._model import ToolCall, stored
from answerseal._model.tool_call import Args
from answerseal._rules.demands import Demand, Refusal
from answerseal._rules.file_when import texts
from answerseal._rules.rules import Outcome
from answerseal._rules.scopes import scopes_of
from answerseal._rules.verdict import Allow, Ask, Verdict, judge
from answerseal._rules.when import Call


class Judge:
    """`tools_are_known` says that the host calls `check_names` before any call."""

    def __init__(
        self, options: Mapping[str, Any], keys_path: str | None, *, tools_are_known: bool
    ) -> None:
        rules = choices.rules_of(options.get("approve", ()))
        rules.check_allowances()
        self.settings = GateSettings(options)
        absent = options.get("may_be_absent", ())
        absent = texts("may_be_absent", list(absent) if isinstance(absent, set) else absent)
        self.rules = replace(
            rules.protecting(keys_path),
            may_be_absent=rules.may_be_absent + absent,
            tools_are_known=tools_are_known,
        )
        if not (rules.by_name or rules.guarding_names() or self.settings.asks):
            raise InvalidInputError("approve", "names no tool, and ask_question is off")
        if self.settings.asks and ASK_QUESTION in rules.guarding_names():
            raise InvalidInputError("approve", f"cannot name the gate's own {ASK_QUESTION}")

    # Names

    def asks(self, name: str = ASK_QUESTION) -> bool:
        return self.settings.asks and name == ASK_QUESTION

    def chooses(self, name: str) -> bool:
        return not self.asks(name) and self.rules.chooses(name)

    def covers(self, name: str) -> bool:
        return self.asks(name) or self.chooses(name)

    def check_names(self, tools: Collection[str]) -> None:
        """A sub-agent that shares its parent's gate need not have all of its parent's tools."""
        above = scope.current()
        if not (above.in_tool and any(guard.judge is self for guard in above.guards)):
            self.rules.check_names(tools)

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

    # Calls

    def settles_alone(self, name: str, args: Mapping[str, Any], caller: object) -> Verdict | None:
        """The verdict, if a rules file allows or refuses the call and so no store is needed."""
        if callable(self.rules.entry(name)):
            return None
        verdict = judge(self.rules, Call(name, args, self.settings.cwd(caller)))
        return None if isinstance(verdict, Ask) else verdict

    def may_offer(self, name: str) -> bool:
        """Whether some call of this tool might have scopes."""
        entry = self.rules.entry(name)
        return callable(entry) or (isinstance(entry, Demand) and entry.grant is not None)

    def proposed(self, place: Place, name: str, args: Args, tool: Parameters) -> Judged | Invalid:
        """The call stays as it came if it needs no signature, and no function has seen it."""
        call = None
        try:
            call = as_sent(name, args)
            if callable(self.rules.entry(name)):
                call = stored.checked(call)
            tool.parse(call, "pass")
            verdict = self._with_those_above(place, call, tool, "judge")
            if isinstance(verdict, Allow) and tool.needs_approval and not verdict.in_full:
                verdict = Ask("The tool itself asks for approval.", verdict.otherwise)
            if not isinstance(verdict, Ask):
                return Judged(call, verdict)
            call, where = stored.checked(call), (place.at.tenant_id, place.at.conversation_id)
            if verdict.grantable is None:
                return Judged(call, verdict)
            scopes = scopes_of(verdict, Call(name, call.args, place.cwd), *where)
            return Judged(call, verdict, scopes)
        except _ExemptBelowError as error:
            raise scope.current().halt(InvalidInputError("approve", str(error))) from None
        except InvalidInputError as error:
            return Invalid(call, str(error))

    def edited(self, place: Place, edit: ToolCall, tool: Parameters) -> Judged | Invalid:
        try:
            tool.parse(edit, "edit")
            return Judged(edit, self._with_those_above(place, edit, tool, "edit"))
        except InvalidInputError as error:
            return Invalid(edit, str(error))

    def _with_those_above(
        self, place: Place, call: ToolCall, tool: Parameters, purpose: Purpose
    ) -> Verdict:
        """A sub-agent's own gate says who decides, and cannot undo what a gate above it holds."""
        checked = cache(lambda: tool.parse(stored.checked(call), purpose))
        verdict = self._verdict(place, call, tool, checked)
        for guard in scope.current().guards:
            if guard.judge is self or not guard.judge.chooses(call.name):
                continue
            there = guard.judge.settings.place(place.at, guard.caller or place.caller)
            above = guard.judge._verdict(there, call, tool, checked)
            if isinstance(above, Refusal):
                return above
            if isinstance(above, Ask) and isinstance(verdict, Allow) and purpose != "edit":
                raise _ExemptBelowError(
                    f"exempts a call of {call.name!r} that the gate of an agent above would hold, "
                    "so it was not run. Give both agents the same rule"
                )
            if isinstance(above, Ask) and isinstance(verdict, Ask) and not _agree(above, verdict):
                verdict = verdict._replace(grantable=None)
        return verdict

    def _verdict(
        self,
        place: Place,
        call: ToolCall,
        tool: Parameters,
        checked: Callable[[], Mapping[str, Any]],
    ) -> Verdict:
        def evaluate(function: Callable[..., Any]) -> Outcome:
            given = call.name, checked(), tool.schema(), place.caller, place.defaults
            return choices.evaluate(function, *given)

        verdict = judge(self.rules, Call(call.name, call.args, place.cwd), place.defaults, evaluate)
        if isinstance(verdict, Refusal) and self.rules.misspelling_of(call.name):
            log.error("a call was refused. %s", verdict.reason)
        return verdict


def _agree(above: Ask, own: Ask) -> bool:
    """Whether the gate above would offer the very same grant."""
    return (above.demand.grant, above.grantable) == (own.demand.grant, own.grantable)


def as_requested(proposed: Judged | Invalid) -> Judged | Invalid:
    """With its call in canonical form, to be compared with the one that a request holds."""
    try:
        call = None if proposed.call is None else stored.checked(proposed.call)
    except InvalidInputError as error:
        return Invalid(proposed.call, str(error))
    return proposed if call is None else replace(proposed, call=call)


class _ExemptBelowError(Exception):
    pass
