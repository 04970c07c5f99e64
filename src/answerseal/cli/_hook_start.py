"""How `answerseal hook claude-code` starts. It runs before every tool call, so it must be quick.

For a call that may run unasked, the hook ends here, without click, the gate or the network.
Anything else, and any command line that is not plainly right, goes on to the command in `_hook`.
"""

import gc
import io
import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from answerseal import InvalidInputError, _files
from answerseal._rules import claude, file, wording
from answerseal._rules.demands import Demand
from answerseal._rules.rules import Rules
from answerseal._rules.verdict import Allow, Verdict, judge
from answerseal._rules.when import Call
from answerseal.cli import _home
from answerseal.cli._home import Home

_ALONE = "Or run `answerseal up`, and give no flag or variable for the server, keys or secret"
EVENT_BYTES = 64 * 1024 * 1024
FLAGS = (
    "--rules",
    "--approve",
    "--server",
    "--bearer-file",
    "--ca-cert",
    "--keys",
    "--tenant",
    "--inbox",
    "--home",
    "--wait",
)
_NOT_SETTINGS = {"--rules", "--approve", "--wait", "--home"}


def run_hook(arguments: Sequence[str]) -> None:
    if arguments[:1] == ["claude-code"] and (flags := _plain_flags(arguments[1:])):
        path, server, keys, bearer_file, folder = (
            flags.get(flag, [None])[0]
            for flag in ("--rules", "--server", "--keys", "--bearer-file", "--home")
        )
        has_settings = bool(flags.keys() - _NOT_SETTINGS) or "--allow-plain-http" in arguments
        home, approve = home_of(folder, has_settings), flags.get("--approve", [])
        path = rules_path(path, approve, home, "claude-code")
        rules = read_rules(path, approve, keys, bearer_file, home, policies_later=True)
        server = home.setup().server if home else server
        rules = checked(rules, server)
        data = sys.stdin.buffer.read(EVENT_BYTES + 1)
        if isinstance(verdict_on(rules, parse_event(data)), Allow):
            gc.freeze()  # Collecting at exit would take longer than all of the judging did.
            return
        sys.stdin = io.TextIOWrapper(io.BytesIO(data))  # The command reads it again.

    from answerseal.cli._main import main

    main()


def _plain_flags(arguments: Sequence[str]) -> dict[str, list[Any]] | None:
    """The values by flag, if the arguments are pairs of a known flag and a value that fits it."""
    flags: dict[str, list[Any]] = {}
    arguments = [word for word in arguments if word != "--allow-plain-http"]  # It has no value.
    for flag, value in zip(arguments[::2], arguments[1::2], strict=False):
        if flag not in FLAGS or (flag in flags and flag != "--approve"):
            return None
        if value.startswith("-") or (
            flag == "--wait" and not re.fullmatch("[1-9][0-9]{0,3}", value)
        ):
            return None
        flags.setdefault(flag, []).append(value)
    return None if len(arguments) % 2 else flags or {"--approve": []}


def home_of(folder: str | None, has_settings: bool) -> Home | None:
    """The folder of `answerseal up`, if --home names it or there are no settings at all."""
    if folder is None:
        return None if has_settings else _home.implied()
    if has_settings:
        raise InvalidInputError("--home", "holds all the settings, so it cannot go with others")
    home = _home.at(folder)
    home.setup()  # This names the remedy if it has gone.
    return home


def read_rules(
    path: str | None,
    approve: Sequence[str],
    keys: str | None,
    bearer_file: str | None,
    home: Home | None,
    *,
    policies_later: bool = False,
) -> Rules:
    """The rules at `rules_path`. None of them allows a call on the keys or a secret."""
    if path is None:
        return Rules(dict.fromkeys(approve, Demand()))
    if home is not None:
        home.require(*(name for name in _home.RULES.values() if home.path(name) == path))
    rules = file.read(path, policies_later=policies_later)
    if home is not None:
        own = (home.folder,)
        return replace(rules, protected=rules.protected + own, secrets=rules.secrets + own)
    return rules.protecting(keys or _files.key_setting("ANSWERSEAL_KEYS"), bearer_file)


def checked(rules: Rules, server: str | None) -> Rules:
    """The rules as they apply to Claude's tools. A hook that is not set up blocks every tool."""
    rules = claude.adapted(rules)
    rules.check_allowances()
    server_address(server)
    return rules


def rules_path(
    rules: str | None, approve: Sequence[str], home: Home | None, host: str
) -> str | None:
    """The rules file, or None if flags choose the tools."""
    if approve:
        if rules is not None:
            raise InvalidInputError("--approve", "cannot go with --rules; name the tools there")
        if _files.setting("ANSWERSEAL_RULES"):
            problem = "would drop the file in ANSWERSEAL_RULES; name the tools there, or unset that"
            raise InvalidInputError("--approve", problem)
        return None
    if path := _files.setting("ANSWERSEAL_RULES") if rules is None else rules:
        return path
    if home is not None and rules is None:
        return home.path(_home.RULES[host])
    remedy = "give --approve or --rules, or set ANSWERSEAL_RULES"
    raise InvalidInputError("rules", f"{remedy}. {_ALONE}")


def server_address(server: str | None) -> str:
    if address := _files.setting("ANSWERSEAL_SERVER") if server is None else server:
        return address
    raise InvalidInputError("server", f"give --server or set ANSWERSEAL_SERVER. {_ALONE}")


def parse_event(data: bytes) -> dict[str, Any]:
    text = _files.decode_text(data, "stdin", EVENT_BYTES)
    try:
        event = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError("stdin", f"is not a hook's JSON input: {error}") from None
    if not isinstance(event, dict) or event.get("hook_event_name") != "PreToolUse":
        raise InvalidInputError("stdin", "must be an object whose hook_event_name is PreToolUse")
    if not (isinstance(event.get("tool_name"), str) and event["tool_name"]):
        raise InvalidInputError("stdin", "has no tool_name")
    return event


def verdict_on(rules: Rules, event: Mapping[str, Any]) -> Verdict:
    name, args = event["tool_name"], event.get("tool_input")
    if not isinstance(args, dict) and rules.chooses(name):
        raise InvalidInputError("stdin", "has no tool_input that is an object")
    if misspelt := rules.misspelling_of(name):
        raise InvalidInputError("approve", wording.misspelt(misspelt, name))
    return judge(rules, Call(name, args if isinstance(args, dict) else {}, claude.cwd_of(event)))
