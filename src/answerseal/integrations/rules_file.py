"""The commands' rules file, for use in code: `approve=load_rules("rules.toml")`."""

import os

from answerseal import _files, _rules_file
from answerseal._errors import InvalidInputError
from answerseal.integrations import Rule
from answerseal.policy import Policy

__all__ = ["load_rules"]


def load_rules(path: str | os.PathLike[str]) -> dict[str, Rule | bool]:
    """Read a rules file, and the policies that it names, as a value for `approve`.

    docs/mcp.md gives the format. Raises `InvalidInputError`, naming the file and the cause.
    """
    rules: dict[str, Rule | bool] = {}
    made: dict[
        int, Rule
    ] = {}  # The tools of one table share its rule, and its policy is read once.
    for name, entry in _rules_file.read(path).items():
        if entry is not False and id(entry) not in made:
            try:
                if "policy" in entry:
                    entry["policy"] = Policy.load(entry["policy"])
                made[id(entry)] = Rule(**entry)
            except InvalidInputError as error:
                problem = f"{_files.describe(path)}: the rule for {name!r}: {error}"
                raise InvalidInputError("rules", problem) from None
        rules[name] = entry is not False and made[id(entry)]
    return rules
