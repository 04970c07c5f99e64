"""A set of rules, whether a file or a program gave them, and what they say of a tool's name."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from answerseal._errors import InvalidInputError
from answerseal._rules import names, own_files
from answerseal._rules.demands import Demand, Refusal
from answerseal._rules.when import Condition

# A tool's default entry. False exempts it, and a function gives one of the others for each call.
Outcome: TypeAlias = Literal[False] | Demand | Refusal
Entry: TypeAlias = Outcome | Callable[..., Any]
Kind: TypeAlias = Literal["allow", "approve", "deny"]


class DeadRuleError(InvalidInputError):
    """A rule that is well formed, and yet could never apply."""


class Table(NamedTuple):
    """An `[[allow]]`, a `[[deny]]`, or an `[[approve]]` with `when`. `label` is its place."""

    kind: Kind
    label: str
    tools: tuple[str, ...]
    when: tuple[Condition, ...]
    demand: Demand
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class Rules:
    """A set of rules. `load_rules` gives those of a file, for use as `approve`."""

    entries: Mapping[str, Entry]
    tables: tuple[Table, ...] = ()
    may_be_absent: tuple[str, ...] = ()
    by_name: Callable[[str], Entry] | None = None  # It stands in place of `entries`.
    # Each entry's place in its file, and the reason that it gives there.
    labels: Mapping[str, str] = field(default_factory=dict)
    reasons: Mapping[str, str] = field(default_factory=dict)
    # No [[allow]] covers these files and folders.
    protected: tuple[str, ...] = ()
    # Nor does one cover a search of any folder that holds one of these.
    secrets: tuple[str, ...] = ()
    project: str = os.sep
    # Whether the rules speak of a project, and took the current folder for it.
    project_is_assumed: bool = False
    # Whether the host lists its tools, and so checks the names with `check_names`.
    tools_are_known: bool = False
    # Patterns for the tools that a host takes an entry's name to cover too, each with that name.
    implied: tuple[tuple[str, str], ...] = ()

    def protecting(self, keys: str | None, bearer_file: str | None = None) -> Self:
        """With the files of a worker that has these settings. `keys` need not be a path."""
        protected, secrets = own_files.of_a_worker(keys, bearer_file)
        return replace(self, protected=self.protected + protected, secrets=self.secrets + secrets)

    def key_for(self, tool: str) -> str:
        """The tool's very name if that has an entry, or else the first pattern that matches it.

        A name that only implies the tool takes over where it demands more, and never otherwise.
        """
        if tool in self.entries:
            return tool
        written = next((key for key in self.entries if names.matches(key, tool)), tool)
        implied = next((key for name, key in self.implied if names.matches(name, tool)), None)
        if implied is None or (entry := self.entries.get(written, False)) is False:
            return implied or written
        return implied if _asks_anyone(entry) and _asks_few(self.entries[implied]) else written

    def entry(self, tool: str) -> Entry:
        return self.by_name(tool) if self.by_name else self.entries.get(self.key_for(tool), False)

    def tables_for(self, tool: str) -> list[Table]:
        return [t for t in self.tables if any(names.matches(name, tool) for name in t.tools)]

    def chooses(self, tool: str) -> bool:
        """Whether some call of this tool might ask or be refused."""
        return (
            self.entry(tool) is not False
            or any(table.kind != "allow" for table in self.tables_for(tool))
            or self.misspelling_of(tool) is not None
        )

    def gives_in_full(self, tool: str) -> bool:
        return tool in self.entries or any(tool in table.tools for table in self.tables)

    def all_names(self) -> list[tuple[str, str]]:
        """Each name or pattern, with the place that gives it."""
        listed = [(name, self.labels.get(name, "approve")) for name in self.entries]
        return listed + [(name, table.label) for table in self.tables for name in table.tools]

    def guarding_names(self, but: Collection[Table] = ()) -> list[str]:
        """The names and patterns that are to ask or deny."""
        skipped = {table.label for table in but}
        tables = [t for t in self.tables if t.kind != "allow" and t.label not in skipped]
        listed = [name for name, entry in self.entries.items() if entry is not False]
        listed += [name for table in tables for name in table.tools]
        return list(dict.fromkeys(listed))

    def misspelling_of(self, tool: str) -> str | None:
        """A name in the rules that nearly is this tool's, unless `check_names` vouches for it."""
        if tool in self.entries:
            return None
        others = self.guarding_names(but=self.tables_for(tool))
        unproven = (name for name in others if not self._must_be_present(name))
        return min((name for name in unproven if names.resembles(name, tool)), default=None)

    def check_names(self, tools: Collection[str]) -> None:
        """Raise `InvalidInputError` for a name that guards none of the host's tools."""
        for name in filter(self._must_be_present, self.guarding_names()):
            if any(names.matches(name, tool) for tool in tools):
                continue
            near = names.nearest(name, tools)
            problem = (
                f"{name!r} matches no tool, so it guards nothing and no call may run. "
                + (f"The nearest tool is {near[:200]!r}. " if near else "")
                + "Correct the name, or list it in may_be_absent if the tool comes and goes"
            )
            raise InvalidInputError("approve", problem)

    def check_allowances(self) -> None:
        """Whoever allows some calls of a tool means the rest to ask, so a default entry is due."""
        for table in self.tables:
            if table.kind == "allow" and (name := self.left_open_by(table)):
                problem = (
                    f"allows some calls of {name!r}, but all the others would run unasked too. "
                    "Name that tool in an [[approve]] table that has no `when`"
                )
                raise DeadRuleError(table.label, problem)

    def left_open_by(self, table: Table) -> str | None:
        """A tool that the table names in full, and that has no default entry and is not exempt."""
        named = (name for name in table.tools if "*" not in name)
        return next((name for name in named if self.key_for(name) not in self.entries), None)

    def _must_be_present(self, name: str) -> bool:
        return self.tools_are_known and not any(names.matches(n, name) for n in self.may_be_absent)


def _asks_anyone(entry: Entry) -> bool:
    return isinstance(entry, Demand) and not _asks_few(entry)


def _asks_few(entry: Entry) -> bool:
    """A function may let a call run unasked, so it is not known to."""
    is_named = isinstance(entry, Demand) and (entry.responders, entry.policy) != (None, None)
    return is_named or isinstance(entry, Refusal)


def refuse_hidden(entries: Mapping[str, object], labels: Mapping[str, str]) -> None:
    """A pattern that an earlier one hides never applies. That is harmless only if they agree."""
    for pattern, earlier in names.hidden(entries):
        if entries[pattern] != entries[earlier]:
            where = f" in {labels[earlier]}" if earlier in labels else ""
            remedy = "Narrow that one" if where == " in exempt" else "Put the narrower one first"
            problem = f"{pattern!r} never applies, because {earlier!r}{where} comes first. {remedy}"
            raise DeadRuleError(labels.get(pattern, "approve"), problem)
