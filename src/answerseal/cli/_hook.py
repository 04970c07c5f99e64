"""`answerseal hook`: Claude Code's `PreToolUse` hook, and the settings that install it."""

import json
import os
import shlex
import signal
import sys
import threading
import time

import click

from answerseal import InvalidInputError, _files, printable
from answerseal._rules.demands import Refusal
from answerseal._rules.verdict import Allow
from answerseal._verification.key_set import current_keys, is_url
from answerseal.cli import _hook_start
from answerseal.cli._guard_options import GuardFlags, guard_options
from answerseal.cli._key_options import load_keys
from answerseal.cli._output import BAD_INPUT
from answerseal.cli._server_options import dialing_words, keys_url

# After --wait, the hook blocks within the first margin whatever hangs. The host allows the second.
OWN_MARGIN, HOST_MARGIN = 10, 30
_SECONDS = click.IntRange(1, 24 * 60 * 60)


@click.group()
def hook() -> None:
    """Hold Claude Code's chosen tools until a person approves."""


@hook.command("claude-code")
@guard_options
@click.option(
    "--wait",
    type=_SECONDS,
    default=45,
    show_default=True,
    metavar="SECONDS",
    help=f"How long a person has. The hook's timeout must be {HOST_MARGIN // 2} seconds longer.",
)
def claude_code(flags: GuardFlags, wait: int) -> None:
    """Decide on the PreToolUse event on stdin. `hook settings` prints how to install this.

    A call that may run unasked gets no decision. A denial or a failure exits with 2, which blocks.
    """
    deadline = time.monotonic() + wait
    watchdog = threading.Timer(wait + OWN_MARGIN, _give_up)
    watchdog.daemon = True
    watchdog.start()
    # A host that stops the hook gets what Ctrl-C gives: the request is withdrawn on the way out.
    # Only SIGINT becomes a clean cancellation in asyncio.run, so the others are passed on to it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), lambda *_: signal.raise_signal(signal.SIGINT))

    rules = flags.read_rules()
    adapted = _hook_start.checked(rules, flags.server)
    event = _hook_start.parse_event(sys.stdin.buffer.read(_hook_start.EVENT_BYTES + 1))
    if isinstance(verdict := _hook_start.verdict_on(adapted, event), Allow):
        return

    import asyncio

    from answerseal.integrations._claude.hook import PreToolUse, refuse

    if isinstance(verdict, Refusal):
        output = refuse(verdict)
    else:
        worker, options = flags.worker(), {"approve": rules, "tenant_id": flags.tenant}
        left = max(deadline - time.monotonic(), 0)
        held = PreToolUse(worker, options, agent="Claude Code", wait=left)
        try:
            output = asyncio.run(held.decide(event))
        except KeyboardInterrupt:
            click.echo("Error: the hook was stopped, so the call is blocked.", err=True)
            raise
        if not output:
            raise InvalidInputError("tool_input", "names files that changed meanwhile; try again")
    click.echo(json.dumps(output))
    if (specific := output["hookSpecificOutput"])["permissionDecision"] != "allow":
        # The host ignores JSON that follows other text, such as a shell profile's greeting.
        click.echo(printable(specific["permissionDecisionReason"]), err=True)
        sys.exit(BAD_INPUT)


def _give_up() -> None:
    try:
        os.write(2, b"Error: the hook got no answer in time, so the call is blocked.\n")
    finally:
        os._exit(BAD_INPUT)


@hook.command()
@guard_options
@click.option(
    "--wait",
    type=_SECONDS,
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="How long a person has.",
)
def settings(flags: GuardFlags, wait: int) -> None:
    """Print the JSON for Claude Code's settings.json that installs the hook with these flags.

    It first checks the rules and the keys, and that the server takes the secret. It never prints
    the secret.
    """
    _hook_start.checked(flags.read_rules(), flags.server)
    with flags.worker() as worker:  # Any read will do, and this one changes nothing.
        worker.get_run(run_id="hook settings", tenant_id=flags.tenant)
    theirs = load_keys(keys_url(_hook_start.server_address(flags.server)))
    if set(current_keys(theirs).kids).isdisjoint(current_keys(load_keys(flags.keys)).kids):
        raise InvalidInputError("--keys", "has none of the server's keys; copy its jwks.json")

    # Claude Code starts the hook in a project's folder. With -P, Python imports nothing from there.
    words = [sys.executable, "-P", "-m", "answerseal", "hook", "claude-code"]
    if rules := _hook_start.rules_path(flags.rules, flags.approve):
        words += ["--rules", os.path.abspath(rules)]
    for name in flags.approve:
        words += ["--approve", name]
    words += ["--server", _hook_start.server_address(flags.server), *dialing_words()]
    if flags.bearer_file is not None:
        words += ["--bearer-file", os.path.abspath(flags.bearer_file)]
    keys = flags.keys or _files.setting("ANSWERSEAL_KEYS")
    if is_url(keys) or os.path.exists(keys):  # Otherwise the variable holds the keys themselves.
        words += ["--keys", keys if is_url(keys) else os.path.abspath(keys)]
    if flags.tenant:
        words += ["--tenant", flags.tenant]
    entry = {
        "type": "command",
        # The shell blocks the call if Python itself is missing, broken or killed.
        "command": shlex.join([*words, "--wait", str(wait)]) + " || exit 2",
        "timeout": wait + HOST_MARGIN,
        "onFailure": "block",
    }
    hooks = {"PreToolUse": [{"matcher": "*", "hooks": [entry]}]}
    click.echo(json.dumps({"hooks": hooks}, indent=2))
