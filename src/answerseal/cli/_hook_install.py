"""`answerseal hook settings`, `install` and `uninstall`: our entry in Claude Code's settings."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable
from typing import Any

import click

from answerseal import InvalidInputError, _files
from answerseal._encoding.jcs import parse_document
from answerseal._verification.key_set import current_keys, is_url
from answerseal.cli import _home, _hook_start
from answerseal.cli._guard_options import GuardFlags, guard_options
from answerseal.cli._key_options import load_keys
from answerseal.cli._output import emit, json_option
from answerseal.cli._server_options import dialing_words, keys_url

# After --wait, the hook blocks within the first margin whatever hangs. The host allows the second.
OWN_MARGIN, HOST_MARGIN = 10, 30
SECONDS = click.IntRange(1, 24 * 60 * 60)

_OURS = re.compile(r"""answerseal(\.exe)?['"]? hook claude-code\b""")
_SETTINGS_BYTES = 16 * 1024 * 1024

_wait_option = click.option(
    "--wait",
    type=SECONDS,
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="How long a person has.",
)
_file_option = click.option(
    "--settings",
    "path",
    metavar="PATH",
    help="Default: settings.json in CLAUDE_CONFIG_DIR, or in ~/.claude.",
)


@click.command()
@guard_options
@_wait_option
def settings(flags: GuardFlags, wait: int) -> None:
    """Print the JSON for Claude Code's settings.json that installs the hook with these flags.

    It first checks the rules and the keys, and that the server takes the secret. It never prints
    the secret.
    """
    click.echo(json.dumps({"hooks": {"PreToolUse": [_group(flags, wait)]}}, indent=2))


@click.command()
@guard_options
@_wait_option
@_file_option
@json_option
def install(flags: GuardFlags, wait: int, path: str | None) -> None:
    """Add the hook to Claude Code's settings, and keep all else there.

    With no flags, it asks through `answerseal up`, under the rules in that folder.
    """
    group = _group(flags, wait)
    [entry] = group["hooks"]
    path, replaced = _change(path, lambda groups: groups.append(group))
    lines = [f"Installed the hook in {path}. Start Claude Code anew for it to take effect."]
    lines += [f"It takes the place of: {old}" for old in replaced if old != entry["command"]]
    if rules := flags.rules_path("claude-code"):
        lines += [f"Its rules are in {os.path.abspath(rules)}."]
    if flags.obstacle():
        lines += ["Until `answerseal up` is running, it blocks each call that needs approval."]
    emit({"ok": True, "settings": path, "replaced": replaced}, *lines)


@click.command()
@_file_option
@json_option
def uninstall(path: str | None) -> None:
    """Take the hook out of Claude Code's settings, and keep all else there."""
    path, removed = _change(path, None)
    done = f"Took the hook out of {path}." if removed else f"The hook is not in {path}."
    emit({"ok": True, "settings": path, "removed": removed}, done)


def _group(flags: GuardFlags, wait: int) -> dict[str, Any]:
    """The entry with its matcher, once the flags have been checked."""
    _hook_start.checked(flags.read_rules("claude-code"), flags.server)
    if not flags.obstacle():
        _check_server(flags)
    # Claude Code starts the hook in a project's folder. With -P, Python imports nothing from there.
    words = [sys.executable, "-P", "-m", "answerseal", "hook", "claude-code"]
    if rules := flags.rules_path("claude-code"):
        words += ["--rules", os.path.abspath(rules)]
    for name in flags.approve:
        words += ["--approve", name]
    words += ["--home", flags.home.folder] if flags.home else _server_words(flags)
    entry = {
        "type": "command",
        # The shell blocks the call if Python itself is missing, broken or killed.
        "command": shlex.join([*words, "--wait", str(wait)]) + " || exit 2",
        "timeout": wait + HOST_MARGIN,
        "onFailure": "block",
    }
    if flags.inbox:  # This is all that Claude Code shows while a hook runs, and it is fixed text.
        entry["statusMessage"] = f"answerseal: if this waits, decide at {flags.inbox}/?newest"
    return {"matcher": "*", "hooks": [entry]}


def _check_server(flags: GuardFlags) -> None:
    with flags.worker() as worker:  # Any read will do, and this one changes nothing.
        worker.get_run(run_id="hook settings", tenant_id=flags.tenant)
    theirs = load_keys(keys_url(_hook_start.server_address(flags.server)))
    if set(current_keys(theirs).kids).isdisjoint(current_keys(load_keys(flags.keys)).kids):
        raise InvalidInputError("--keys", f"has none of the server's keys; copy its {_home.KEYS}")


def _server_words(flags: GuardFlags) -> list[str]:
    words = ["--server", _hook_start.server_address(flags.server), *dialing_words()]
    if flags.bearer_file is not None:
        words += ["--bearer-file", os.path.abspath(flags.bearer_file)]
    keys = flags.keys or _files.key_setting("ANSWERSEAL_KEYS")
    if is_url(keys) or os.path.exists(keys):  # Otherwise the variable holds the keys themselves.
        words += ["--keys", keys if is_url(keys) else os.path.abspath(keys)]
    if flags.tenant:
        words += ["--tenant", flags.tenant]
    return words + (["--inbox", flags.inbox] if flags.inbox else [])


def _change(path: str | None, add: Callable[[list[Any]], None] | None) -> tuple[str, list[str]]:
    """Take our entries out, and then `add`. Gives the file, and the commands taken out."""
    from answerseal.signing._storage import rewrite_public, write_secret

    folder = _files.setting("CLAUDE_CONFIG_DIR") or "~/.claude"
    path = os.path.abspath(os.path.expanduser(path or os.path.join(folder, "settings.json")))
    document = _read(path)
    before = json.dumps(document)
    hooks = _member(path, document, "hooks", dict)
    groups = _member(path, hooks, "PreToolUse", list)
    removed = []
    for group in list(groups):
        entries = group.get("hooks") if isinstance(group, dict) else None
        if isinstance(entries, list) and (ours := list(filter(_is_ours, entries))):
            removed += [entry["command"] for entry in ours]
            entries[:] = [entry for entry in entries if entry not in ours]
            if not entries:
                groups.remove(group)
    if add is not None:
        if document.get("disableAllHooks") is True:
            raise _unfit(path, "sets disableAllHooks, under which the hook would guard nothing")
        add(groups)
    elif not removed:
        return path, removed
    if not groups:
        del hooks["PreToolUse"]
    if not hooks:
        del document["hooks"]

    text = json.dumps(document, indent=2, ensure_ascii=False)
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        write_secret(path, text, overwrite=False)
    elif json.dumps(document) != before:
        rewrite_public(path, text)
    return path, removed


def _read(path: str) -> dict[str, Any]:
    text = _files.read_text(path, "settings", _SETTINGS_BYTES) if os.path.exists(path) else ""
    try:
        document = parse_document(text if text.strip() else "{}", "settings")
    except InvalidInputError as error:
        where = error.field.removeprefix("settings").lstrip(".")
        raise _unfit(path, f"at {where} " * bool(where) + error.problem) from None
    if not isinstance(document, dict):
        raise _unfit(path, "is not a JSON object")
    return document


def _member(path: str, holder: dict[str, Any], name: str, kind: type) -> Any:
    if not isinstance(value := holder.setdefault(name, kind()), kind):
        raise _unfit(
            path, f'has a "{name}" that is not {"a list" if kind is list else "an object"}'
        )
    return value


def _is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and bool(_OURS.search(str(entry.get("command"))))


def _unfit(path: str, problem: str) -> InvalidInputError:
    return InvalidInputError("settings", f"{_files.describe(path)} {problem}. It was not changed")
