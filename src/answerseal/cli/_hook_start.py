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
from typing import Any

from answerseal import InvalidInputError, _files
from answerseal._rules import claude, file, wording
from answerseal._rules.demands import Demand
from answerseal._rules.rules import Rules
from answerseal._rules.verdict import Allow, Verdict, judge
from answerseal._rules.when import Call

EVENT_BYTES = 64 * 1024 * 1024
FLAGS = (
    "--rules",
    "--approve",
    "--server",
    "--bearer-file",
    "--ca-cert",
    "--keys",
    "--tenant",
    "--wait",
)


def run_hook(arguments: Sequence[str]) -> None:
    if arguments[:1] == ["claude-code"] and (flags := _plain_flags(arguments[1:])):
        path, server, keys, bearer_file = (
            flags.get(flag, [None])[0]
            for flag in ("--rules", "--server", "--keys", "--bearer-file")
        )
        rules = read_rules(path, flags.get("--approve", []), keys, bearer_file, policies_later=True)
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


def read_rules(
    path: str | None,
    approve: Sequence[str],
    keys: str | None,
    bearer_file: str | None,
    *,
    policies_later: bool = False,
) -> Rules:
    """The rules that a command's flags give. None of them allows a call on its keys or secret."""
    if (path := rules_path(path, approve)) is None:
        return Rules(dict.fromkeys(approve, Demand()))
    rules = file.read(path, policies_later=policies_later)
    return rules.protecting(keys or _files.setting("ANSWERSEAL_KEYS"), bearer_file)


def checked(rules: Rules, server: str | None) -> Rules:
    """The rules as they apply to Claude's tools. A hook that is not set up blocks every tool."""
    rules = claude.adapted(rules)
    rules.check_allowances()
    server_address(server)
    return rules


def rules_path(rules: str | None, approve: Sequence[str]) -> str | None:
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
    raise InvalidInputError("rules", "give --approve or --rules, or set ANSWERSEAL_RULES")


def server_address(server: str | None) -> str:
    if address := _files.setting("ANSWERSEAL_SERVER") if server is None else server:
        return address
    raise InvalidInputError("server", "give --server or set ANSWERSEAL_SERVER")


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
