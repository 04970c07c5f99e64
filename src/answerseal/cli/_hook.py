"""`answerseal hook`: Claude Code's `PreToolUse` hook."""

import json
import os
import signal
import sys
import threading
import time
from typing import Any

import click

from answerseal import AnswersealError, InvalidInputError, Occurrence, printable
from answerseal._rules.demands import Refusal
from answerseal._rules.rules import Rules
from answerseal._rules.verdict import Allow
from answerseal.cli import _hook_start
from answerseal.cli._guard_options import GuardFlags, guard_options
from answerseal.cli._hook_install import (
    HOST_MARGIN,
    OWN_MARGIN,
    SECONDS,
    install,
    settings,
    uninstall,
)
from answerseal.cli._output import BAD_INPUT


@click.group(commands=[install, uninstall, settings])
def hook() -> None:
    """Hold Claude Code's chosen tools until a person approves."""


@hook.command("claude-code")
@guard_options
@click.option(
    "--wait",
    type=SECONDS,
    default=45,
    show_default=True,
    metavar="SECONDS",
    help=f"How long a person has. The hook's timeout must be {HOST_MARGIN // 2} seconds longer.",
)
def claude_code(flags: GuardFlags, wait: int) -> None:
    """Decide on the PreToolUse event on stdin. `hook install` has Claude Code run this.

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

    rules = flags.read_rules("claude-code")
    adapted = _hook_start.checked(rules, flags.server)
    event = _hook_start.parse_event(sys.stdin.buffer.read(_hook_start.EVENT_BYTES + 1))
    if isinstance(verdict := _hook_start.verdict_on(adapted, event), Allow):
        return

    from answerseal.integrations._claude.hook import deny, refuse

    if isinstance(verdict, Refusal):
        output = refuse(verdict)
    else:
        try:
            output = {} if (obstacle := flags.obstacle()) else _hold(flags, rules, event, deadline)
        except AnswersealError:
            if not (obstacle := flags.obstacle()):
                raise
        if obstacle:
            output = deny(f"Not run: {obstacle}") | {"systemMessage": obstacle}
    click.echo(json.dumps(output))
    if (specific := output["hookSpecificOutput"])["permissionDecision"] != "allow":
        # The host ignores JSON that follows other text, such as a shell profile's greeting.
        click.echo(printable(specific["permissionDecisionReason"]), err=True)
        sys.exit(BAD_INPUT)


def _hold(
    flags: GuardFlags, rules: Rules, event: dict[str, Any], deadline: float
) -> dict[str, Any]:
    import asyncio

    from answerseal.integrations._claude.hook import PreToolUse

    page = None

    def point_to(at: Occurrence) -> None:
        nonlocal page
        if flags.inbox and page is None:
            page = f"{flags.inbox}/requests/{at.id}"
            click.echo(f"Waiting for approval at {page}", err=True)

    worker, options = flags.worker(), {"approve": rules, "tenant_id": flags.tenant}
    left = max(deadline - time.monotonic(), 0)
    held = PreToolUse(worker, options, agent="Claude Code", wait=left, on_wait=point_to)
    try:
        output = asyncio.run(held.decide(event))
    except KeyboardInterrupt:
        click.echo("Error: the hook was stopped, so the call is blocked.", err=True)
        raise
    if not output:
        raise InvalidInputError("tool_input", "names files that changed meanwhile; try again")
    if page and output["hookSpecificOutput"]["permissionDecision"] != "allow":
        output["systemMessage"] = f"The call was not run. Its request is at {page}"
    return output


def _give_up() -> None:
    try:
        os.write(2, b"Error: the hook got no answer in time, so the call is blocked.\n")
    finally:
        os._exit(BAD_INPUT)
