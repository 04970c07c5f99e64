"""Reading a rules file. docs/rules.md gives the format."""

import os
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from answerseal import _files, _limits
from answerseal._encoding.display import printable
from answerseal._errors import InvalidInputError
from answerseal._model import Responder, fields
from answerseal._model.grant_offer import GrantOffer
from answerseal._rules import own_files
from answerseal._rules.demands import Demand
from answerseal._rules.file_when import conditions, first_words, full_path, only, texts
from answerseal._rules.rules import DeadRuleError, Entry, Kind, Rules, Table, refuse_hidden
from answerseal._rules.when import Condition, is_number

if TYPE_CHECKING:
    from answerseal.policy import Policy

_LISTS = ("exempt", "may_be_absent")
_KEYS = {
    "allow": ("tools", "when"),
    "approve": (
        *("tools", "when", "reason"),
        *("responders", "policy", "allow_edits", "timeout", "grant"),
    ),
    "deny": ("tools", "when", "reason"),
}


def read(
    path: _files.StrPath, project: _files.StrPath | None = None, *, policies_later: bool = False
) -> Rules:
    """Raises `InvalidInputError`, naming the file, the table and the cause.

    With `policies_later`, a policy file is read only once a call needs it.
    """
    text = _files.read_text(path, "rules")
    named = project or os.environ.get("CLAUDE_PROJECT_DIR")
    reader = _RulesReader(
        os.path.abspath(path), os.path.abspath(named or os.getcwd()), policies_later
    )
    kind = InvalidInputError
    try:
        rules = reader.rules(tomllib.loads(text))
        return replace(rules, project_is_assumed=not named and "{project}" in text)
    except InvalidInputError as error:
        kind, problem = type(error), str(error)
    except (ValueError, RecursionError) as error:
        problem = f"is not valid TOML: {error}"
    raise kind("rules", f"{_files.describe(path)}: {printable(problem)}")


class _PolicyFile:
    """Gives a policy as its file stands now. All the tables that name the file share one."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._loaded: Policy | None = None

    def __call__(self) -> "Policy":
        from answerseal.policy._policy import Policy, current_policy

        self._loaded = self._loaded or Policy.load(self._path)
        return current_policy(self._loaded)


class _RulesReader:
    def __init__(self, path: str, project: str, policies_later: bool) -> None:
        self._path, self._project, self._policies_later = path, project, policies_later
        self._policies: dict[str, _PolicyFile] = {}
        self._folder = partial(full_path, project=project, beside=os.path.dirname(path))

    def rules(self, document: dict[str, Any]) -> Rules:
        only(document, (*_KEYS, *_LISTS), "")
        # Exemptions come first, so that an exempt pattern beats a chosen one.
        exempt = texts("exempt", document.get("exempt", []))
        entries: dict[str, Entry] = dict.fromkeys(exempt, False)
        labels, reasons, tables = dict.fromkeys(exempt, "exempt"), {}, []
        for table in self._tables(document):
            if table.kind != "approve" or table.when:
                tables.append(table)
                continue
            for name in table.tools:
                if labels.setdefault(name, table.label) != table.label:
                    problem = f"names {name!r}, which has a rule above, in {labels[name]}"
                    raise DeadRuleError(f"{table.label}.tools", problem)
                entries[name], reasons[name] = table.demand, table.reason
        store, secrets = own_files.in_the_project(self._project)
        program = own_files.of_the_program(self._project)
        rules = Rules(
            entries,
            tuple(tables),
            texts("may_be_absent", document.get("may_be_absent", [])),
            labels=labels,
            reasons=reasons,
            protected=(self._path, *self._policies, *program, *store),
            secrets=own_files.keyring_in_settings() + secrets,
            project=self._project,
        )
        if not rules.guarding_names():
            problem = "needs at least one [[approve]] or [[deny]] table, or it guards nothing"
            raise InvalidInputError("approve", problem)
        refuse_hidden(entries, labels)
        _refuse_other_case(rules)
        return rules

    def _tables(self, document: dict[str, Any]) -> Iterator[Table]:
        for kind in get_args(Kind):
            tables = document.get(kind, [])
            if not (isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
                raise InvalidInputError(kind, f"must be written as [[{kind}]] tables")
            yield from (self._table(kind, f"{kind}[{n}]", table) for n, table in enumerate(tables))

    def _table(self, kind: Kind, label: str, given: dict[str, Any]) -> Table:
        for key in given.keys() & _LISTS:
            raise InvalidInputError(f"{label}.{key}", "belongs above the first table")
        only(given, _KEYS[kind], label + ".")
        if not (tools := texts(f"{label}.tools", given.get("tools", []))):
            raise InvalidInputError(f"{label}.tools", "must name at least one tool")
        when: tuple[Condition, ...] = ()
        if "when" in given:
            when = conditions(f"{label}.when", given["when"], kind == "allow", self._folder)
        reason = fields.text(f"{label}.reason", given.get("reason", ""), _limits.TEXT_BYTES)
        return Table(kind, label, tools, when, self._demand(label, given), reason)

    def _demand(self, label: str, given: dict[str, Any]) -> Demand:
        responders, policy = given.get("responders"), given.get("policy")
        edits, timeout = given.get("allow_edits"), given.get("timeout")
        if edits is not None:
            fields.flag(f"{label}.allow_edits", edits)
        if timeout is not None and not (is_number(timeout) and 0 < timeout <= _limits.YEAR):
            problem = "must be a number of seconds above 0, and at most a year's"
            raise InvalidInputError(f"{label}.timeout", problem)
        if policy is not None and (edits or responders is not None):
            key = "allow_edits" if edits else "responders"
            raise InvalidInputError(f"{label}.{key}", "cannot go with a policy")
        return Demand(
            None if responders is None else _responders(f"{label}.responders", responders),
            None if policy is None else self._policy(f"{label}.policy", policy),
            edits,
            timeout,
            grant=_grant(f"{label}.grant", given) if "grant" in given else None,
        )

    def _policy(self, field: str, given: object) -> "Callable[[], Policy]":
        name = os.path.expanduser(fields.text(field, given, 4096, required=True))
        path = os.path.join(os.path.dirname(self._path), name.removeprefix("./"))
        policy = self._policies.setdefault(path, _PolicyFile(path))
        try:
            if not self._policies_later:
                policy()
        except InvalidInputError as error:
            raise InvalidInputError(field, str(error).removeprefix("policy: ")) from None
        return policy


def _responders(field: str, given: object) -> tuple[Responder, ...]:
    responders = []
    for number, who in enumerate(fields.sequence(field, given, _limits.RESPONDERS)):
        try:
            responders.append(Responder.from_dict(who))
        except InvalidInputError as error:
            raise InvalidInputError(f"{field}[{number}]", str(error)) from None
    if not responders:
        raise InvalidInputError(field, "is empty, so nobody could reply")
    return tuple(responders)


def _grant(field: str, table: dict[str, Any]) -> GrantOffer:
    if "when" in table or "policy" in table:
        raise InvalidInputError(field, "goes only in a table with no `when` and no policy")
    if not isinstance(given := table["grant"], dict) or "seconds" not in given:
        raise InvalidInputError(field, "must give a lifetime, as in `grant = { seconds = 3600 }`")
    only(given, ("seconds", "any", "command", "prefixes"), field + ".")
    try:
        offer = GrantOffer(**given)
    except InvalidInputError as error:
        raise InvalidInputError(f"{field}.{error.field}", error.problem) from None
    for prefix in offer.prefixes:
        first_words(f"{field}.prefixes", prefix)
    return offer


def _refuse_other_case(rules: Rules) -> None:
    """Beside `Bash`, a table for `bash` would pass every other check and never apply."""
    spellings: dict[str, set[str]] = {}
    for name, _ in rules.all_names():
        spellings.setdefault(name.casefold(), set()).add(name)
    for table in (table for table in rules.tables if table.kind != "allow"):
        listed = set(table.tools)
        for name in table.tools:
            if others := spellings[name.casefold()] - listed:
                problem = f"{name!r} differs only in case from {min(others)!r} in another table"
                raise DeadRuleError(f"{table.label}.tools", problem)
