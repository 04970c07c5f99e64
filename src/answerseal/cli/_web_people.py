"""The subcommands of `answerseal web`, which look after an inbox's people."""

import os
import shlex
import sys
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

import click

from answerseal import AnswersealError, InvalidInputError, _files, _limits
from answerseal._encoding.display import printable, quoted
from answerseal.cli._home import STATE
from answerseal.cli._home_options import implied_home
from answerseal.cli._input import open_input
from answerseal.cli._output import (
    counted,
    emit,
    json_option,
    keep_output_private,
    needs_extra,
    wants_json,
)

if TYPE_CHECKING:
    from answerseal.web import People

state_option = click.option(
    "--state",
    default=STATE,
    envvar="ANSWERSEAL_WEB_STATE",
    show_default=True,
    metavar="PATH",
    help="The inbox's own file, or ANSWERSEAL_WEB_STATE.",
)


def open_people(state: str, *, create: bool = False) -> "People":
    with needs_extra("web"):
        from answerseal.web import People
    if home := implied_home():
        state = home.path(STATE)
    if (is_new := not os.path.exists(state)) and not create:
        problem = f"{_files.describe(state)} does not exist; `answerseal web` makes it"
        raise InvalidInputError("--state", problem)
    everyone = People(state)
    if is_new:
        made = f"Made a new state file, {printable(os.path.abspath(state))}."
        click.echo(f"{made} If an inbox has one already, name that with --state.", err=True)
    return everyone


@click.command()
@click.argument("name")
@click.option("--display-name", default="", metavar="TEXT", help="The name that others see.")
@click.option("--add-device", is_flag=True, help="NAME is here already, and needs another passkey.")
@click.option("--hours", type=click.IntRange(1, 720), default=72, show_default=True)
@click.option("--url", metavar="URL", help="The inbox's address. Default: where it last ran.")
@state_option
@json_option
def invite(
    name: str, display_name: str, add_device: bool, hours: int, url: str | None, state: str
) -> None:
    """Print a link with which NAME enrols one passkey."""
    keep_output_private()
    everyone = open_people(state, create=url is not None)
    from answerseal.web import Person

    link = everyone.invite(
        Person(name, display_name), url=url, ttl=hours * 60 * 60, add_device=add_device
    )
    if not wants_json():
        click.echo("Whoever opens this link first can sign in as that person.", err=True)
    emit({"ok": True, "name": name, "link": link}, link)


@click.command()
@state_option
@json_option
def people(state: str) -> None:
    """List the people, with their passkeys and how many addresses notify them."""
    kept, data, lines = open_people(state)._state, [], []
    from answerseal.web._addresses import Addresses

    addresses = Addresses(kept).all()
    for person in kept.people():
        enrolled, count = kept.passkeys(person.name)[0], sum(a.person == person for a in addresses)
        dates = {passkey.id: added_at for passkey, added_at in enrolled}
        data.append(vars(person) | {"passkeys": list(dates), "added_at": dates, "addresses": count})
        notified = f"notified at {count} address{'es' * (count != 1)}" if count else ""
        parts = person.name, person.display_name, "" if enrolled else "(no passkey yet)", notified
        lines.append("  ".join(filter(None, parts)))
        for passkey, added_at in enrolled:
            date = f", added {datetime.fromtimestamp(added_at, UTC):%Y-%m-%d}" if added_at else ""
            lines.append(f"  passkey {passkey.id} at {passkey.origin}{date}")
    emit({"ok": True, "people": data}, *(lines or ["Nobody has been invited."]))


@click.command()
@click.argument("name")
@state_option
@json_option
def entry(name: str, state: str) -> None:
    """Print NAME's entry for a policy file."""
    approver = open_people(state).approver(name)
    if approver is None:
        raise InvalidInputError("name", f"nobody named {quoted(name)} has enrolled a passkey")
    emit({"ok": True, "approver": approver.to_dict()}, approver.to_json())


@click.command()
@click.argument("name")
@click.option("--passkey", metavar="ID", help="Forget only this passkey, as for a lost device.")
@state_option
@json_option
def remove(name: str, passkey: str | None, state: str) -> None:
    """End NAME's sign-ins, and forget them or one of their passkeys."""
    open_people(state).remove(name, passkey=passkey)
    done = f"Removed {name}. Take them out of your policies too."
    if passkey is not None:
        command = shlex.join(
            ["answerseal", "policy", "remove", "FILE", name, f"--credential={passkey}"]
        )
        done = f"Removed the passkey. It can vote until you run this for each policy: {command}"
    emit({"ok": True, "name": name}, done)


@click.command()
@click.argument("name", required=False)
@click.option(
    "--delay",
    type=click.IntRange(0, _limits.TTL),
    default=0,
    metavar="SECONDS",
    help="Tell them only of what is still open after this long.",
)
@click.option("--off", is_flag=True, help="Forget their addresses.")
@click.option("--test", is_flag=True, help="Send a message to the addresses that they have.")
@state_option
@json_option
def notify(name: str | None, delay: int, off: bool, test: bool, state: str) -> None:
    """Say where NAME is told that something waits. NAME may be left out if there is one person.

    It reads Apprise URLs from standard input, one to a line, in place of those that NAME had. They
    are secrets, so they are never arguments.
    """
    if off and test:
        raise click.UsageError("--off cannot go with --test.")
    if name is not None and "://" in name:
        raise InvalidInputError("NAME", "looks like an address; give those on standard input")
    everyone = open_people(state)
    if name is None:
        if len(known := everyone.list()) != 1:
            raise InvalidInputError("NAME", "is needed; `answerseal web people` lists the names")
        name = known[0].name
    if off:
        everyone.notify(name, [])
        return emit({"ok": True, "name": name, "addresses": 0}, f"{name} is no longer notified.")
    with needs_extra("notify"):
        import answerseal.web._apprise  # noqa: F401
    if test:
        return _send_tests(everyone, name)
    urls = _read_addresses()
    everyone.notify(name, urls, delay=delay)
    when = f" once it has waited {counted(delay, 'second')}" if delay else ""
    return emit(
        {"ok": True, "name": name, "addresses": len(urls)},
        f"{name} will be told of each request{when}. To try that, run this again with --test.",
    )


def _read_addresses() -> list[str]:
    if sys.stdin is not None and sys.stdin.isatty():
        ask = "Apprise URL (hidden; an empty line ends)"
        read = partial(click.prompt, ask, "", hide_input=True, show_default=False, err=True)
        lines = list(iter(read, ""))
    else:
        with open_input("-", "addresses") as source:
            data = source.read(_files.KEY_FILE_BYTES + 1)
        lines = _files.decode_text(data, "addresses").splitlines()
    if not (urls := list(filter(None, map(_files.trim, lines)))):
        raise InvalidInputError("addresses", "none was given; to stop notifying, use --off")
    return urls


def _send_tests(everyone: "People", name: str) -> None:
    from answerseal.web import _apprise
    from answerseal.web._addresses import Addresses

    urls = [each.url for each in Addresses(everyone._state).all() if each.person.name == name]
    if not urls:
        raise InvalidInputError("--test", f"{quoted(name)} has no address; give some first")
    message = "A test from answerseal", "This is where you will hear that something waits."
    if failed := [str(n) for n, url in enumerate(urls, 1) if not _apprise.send(url, *message)]:
        sent = f"{len(urls) - len(failed)} of {len(urls)} tests went"
        raise AnswersealError(f"{sent}; no service took the one to address {', '.join(failed)}")
    emit({"ok": True, "name": name, "sent": len(urls)}, f"Sent {counted(len(urls), 'message')}.")
