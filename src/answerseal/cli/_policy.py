"""`answerseal policy`: show a policy file, and change it one person at a time."""

import json
import os
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import click

from answerseal import EdgePublicKey, InvalidInputError, Responder, _files
from answerseal._encoding.display import quoted
from answerseal.cli._findings import counted
from answerseal.cli._input import open_input
from answerseal.cli._output import emit, json_option
from answerseal.policy import Approver, Policy
from answerseal.signing._storage import locked, rewrite_public, write_public


@click.group()
def policy() -> None:
    """Show and change a policy: who may vote on a call, and how many must approve it."""


@policy.command()
@click.argument("file")
@json_option
def show(file: str) -> None:
    """Check the policy in FILE, and show its approvers and their credentials.

    It warns if one edge vouches for enough people to meet the threshold alone.
    """
    loaded = Policy.load(file)
    _report(loaded, *(line for approver in loaded.approvers for line in _describe(approver)))


@policy.command()
@click.argument("file")
@click.argument("name")
@click.option("--entry", metavar="FILE|-", help="The person's entry as JSON, with their passkeys.")
@click.option("--edge-key", metavar="PATH", help="The public key of an edge that vouches for them.")
@click.option("--responder", nargs=3, metavar="PROVIDER SCOPE ID", help="How that edge knows them.")
@json_option
def add(
    file: str, name: str, entry: str | None, edge_key: str | None, responder: tuple[str, ...] | None
) -> None:
    """Add the approver NAME, or give them more credentials.

    If FILE does not exist, it is created with a threshold of 1.
    """
    if entry is not None and edge_key is None and responder is None:
        new = _read_entry(entry, name)
    elif entry is None and edge_key is not None and responder is not None:
        new = Approver(name, vouched=[(EdgePublicKey.load(edge_key), Responder(*responder))])
    else:
        raise click.UsageError("Give either --entry, or both --edge-key and --responder.")
    if os.path.exists(file):
        changed = _change(file, lambda old: _with(old, new))
    else:
        changed = Policy([new], threshold=1)
        write_public(file, changed.to_json(), overwrite=False)
    _report(changed, *_describe(changed.approver(name)))


@policy.command()
@click.argument("file")
@click.argument("name")
@click.option("--credential", metavar="ID", help="Remove only this passkey or edge, by its id.")
@json_option
def remove(file: str, name: str, credential: str | None) -> None:
    """Remove the approver NAME, or one of their credentials. The threshold stays."""
    if credential is None:
        _report(_change(file, lambda old: old.without(name)), f"Removed {_text(name)}.")
    else:
        changed = _change(file, lambda old: _without_credential(old, name, credential))
        _report(changed, *_describe(changed.approver(name)))


@policy.command()
@click.argument("file")
@click.argument("count", type=int)
@json_option
def threshold(file: str, count: int) -> None:
    """Set how many people must approve."""
    _report(_change(file, lambda old: Policy(old.approvers, count)))


def _read_entry(path: str, name: str) -> Approver:
    with open_input(path, "entry") as source:
        text = _files.decode_text(source.read(_files.KEY_FILE_BYTES + 1), "entry")
    entry = Approver.from_json(text)
    # Whoever wrote the entry chose its name, and must not add a passkey to someone else's.
    if entry.name != name:
        raise InvalidInputError("entry", f"is for {quoted(entry.name)}, not {quoted(name)}")
    return entry


def _change(file: str, change: Callable[[Policy], Policy]) -> Policy:
    """Rewrite the file whole, or not at all. Commands that run at once take turns."""
    Policy.load(file)  # A missing or bad file is named as such before any lock is taken.
    with locked(file):
        changed = change(Policy.load(file))
        rewrite_public(file, changed.to_json())
    return changed


def _with(old: Policy, new: Approver) -> Policy:
    known = next((each for each in old.approvers if each.name == new.name), None)
    if known is None:
        return Policy([*old.approvers, new], old.threshold)
    passkeys = list(dict.fromkeys([*known.passkeys, *new.passkeys]))
    vouched = list(dict.fromkeys([*known.vouched, *new.vouched]))
    return _replacing(old, Approver(new.name, passkeys=passkeys, vouched=vouched))


def _without_credential(old: Policy, name: str, unwanted: str) -> Policy:
    known = old.approver(name)
    passkeys = [passkey for passkey in known.passkeys if passkey.id != unwanted]
    vouched = [(edge, who) for edge, who in known.vouched if edge.kid != unwanted]
    if (len(passkeys), len(vouched)) == (len(known.passkeys), len(known.vouched)):
        problem = f"{quoted(name)} has no passkey or edge with that id; `policy show` lists them"
        raise InvalidInputError("credential", problem)
    return _replacing(old, Approver(name, passkeys=passkeys, vouched=vouched))


def _replacing(old: Policy, new: Approver) -> Policy:
    return Policy([new if each.name == new.name else each for each in old.approvers], old.threshold)


def _report(shown: Policy, *lines: str) -> None:
    lone = _lone_edges(shown)
    warnings = [
        f"Warning: edge {kid} can meet the threshold alone. It vouches for "
        f"{counted(len(names), 'approver')}, so whoever holds its key can approve any call."
        for kid, names in lone.items()
    ]
    data: dict[str, Any] = {"ok": True, "policy": shown.to_dict(), "lone_edges": lone}
    rule = f"{shown.threshold} of {counted(len(shown.approvers), 'approver')} must approve."
    emit(data, *lines, rule, *warnings)


def _lone_edges(shown: Policy) -> dict[str, list[str]]:
    """The edges that vouch for at least as many people as the threshold, with those people."""
    names = defaultdict(list)
    for approver in shown.approvers:
        for kid in dict.fromkeys(edge.kid for edge, _ in approver.vouched):
            names[kid].append(approver.name)
    return {kid: people for kid, people in names.items() if len(people) >= shown.threshold}


def _describe(approver: Approver) -> list[str]:
    lines = [_text(approver.name)]
    for passkey in approver.passkeys:
        lines.append(f"  passkey {passkey.id}  {passkey.algorithm} at {passkey.origin}")
    for edge, who in approver.vouched:
        account = " ".join(map(_text, (who.provider, who.scope, who.external_id)))
        lines.append(f"  edge    {edge.kid}  vouches for {account}")
    return lines


def _text(text: str) -> str:
    """Quoted as in the file, so that a name can pass for no other line and no other name."""
    return json.dumps(text)
