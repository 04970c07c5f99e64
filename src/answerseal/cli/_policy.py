"""`answerseal policy`: show a policy file, and change it one person at a time."""

import json
import os
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import click

from answerseal import EdgePublicKey, InvalidInputError, Responder, _files, _limits
from answerseal._encoding.display import quoted
from answerseal._encoding.jcs import parse_document
from answerseal._model import fields
from answerseal._model.responder import identity
from answerseal.cli._input import open_input
from answerseal.cli._output import counted, emit, json_option
from answerseal.policy import Approver, Policy
from answerseal.policy._policy import FILE_BYTES
from answerseal.signing._storage import locked, rewrite_public, write_public


class _PolicyDraft(NamedTuple):
    """A policy that may still have too few people for its threshold. No gate loads such a file."""

    roster: Policy  # The roster's own threshold is not used.
    threshold: int

    def to_dict(self) -> dict[str, Any]:
        return self.roster.to_dict() | {"threshold": self.threshold}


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
    _report(
        _PolicyDraft(loaded, loaded.threshold),
        *(line for approver in loaded.approvers for line in _describe(approver)),
    )


@policy.command()
@click.argument("file")
@click.argument("name")
@click.option("--entry", metavar="FILE|-", help="The person's entry as JSON, with their passkeys.")
@click.option("--edge-key", metavar="PATH", help="The public key of an edge that vouches for them.")
@click.option("--responder", nargs=3, metavar="PROVIDER SCOPE ID", help="How that edge knows them.")
@click.option(
    "--threshold",
    "count",
    type=click.IntRange(1, _limits.VOTES),
    metavar="COUNT",
    help="How many people must approve. A new FILE needs it.",
)
@json_option
def add(
    file: str,
    name: str,
    entry: str | None,
    edge_key: str | None,
    responder: tuple[str, ...] | None,
    count: int | None,
) -> None:
    """Add the approver NAME, or change their credentials.

    An entry's passkeys take the place of those that NAME had, so a lost one stops counting.
    If FILE does not exist, it is made, and can be used once it has --threshold people.
    """
    if entry is not None and edge_key is None and responder is None:
        new = _read_entry(entry, name)
    elif entry is None and edge_key is not None and responder is not None:
        new = Approver(name, vouched=[(EdgePublicKey.load(edge_key), Responder(*responder))])
    else:
        raise click.UsageError("Give either --entry, or both --edge-key and --responder.")
    dropped: list[str] = []

    def with_new(old: _PolicyDraft) -> _PolicyDraft:
        before = [
            key for each in old.roster.approvers if each.name == name for key in each.passkeys
        ]
        dropped.extend(key.id for key in before if new.passkeys and key not in new.passkeys)
        return _PolicyDraft(_with(old.roster, new), count or old.threshold)

    if os.path.exists(file):
        changed = _change(file, with_new)
    elif count is None:
        problem = f"is needed to make {_files.describe(file)}: how many people must approve"
        raise InvalidInputError("--threshold", problem)
    else:
        changed = _PolicyDraft(Policy([new], 1), count)
        write_public(file, json.dumps(changed.to_dict(), indent=2), overwrite=False)
    gone = (f"Dropped passkey {each}, which the entry no longer has." for each in dropped)
    _report(changed, *_describe(changed.roster.approver(name)), *gone, dropped_passkeys=dropped)


@policy.command()
@click.argument("file")
@click.argument("name")
@click.option("--credential", metavar="ID", help="Remove only this passkey or edge, by its id.")
@json_option
def remove(file: str, name: str, credential: str | None) -> None:
    """Remove the approver NAME, or one of their credentials. The threshold stays."""
    if credential is None:
        _report(_change(file, lambda old: _without(old, name)), f"Removed {_text(name)}.")
    else:
        changed = _change(
            file, lambda old: old._replace(roster=_without_credential(old.roster, name, credential))
        )
        _report(changed, *_describe(changed.roster.approver(name)))


@policy.command()
@click.argument("file")
@click.argument("count", type=int)
@json_option
def threshold(file: str, count: int) -> None:
    """Set how many people must approve."""
    _report(_change(file, lambda old: _PolicyDraft(Policy(old.roster.approvers, count), count)))


def _read_entry(path: str, name: str) -> Approver:
    with open_input(path, "entry") as source:
        text = _files.decode_text(source.read(_files.KEY_FILE_BYTES + 1), "entry")
    entry = Approver.from_json(text)
    # Whoever wrote the entry chose its name, and must not add a passkey to someone else's.
    if entry.name != name:
        raise InvalidInputError("entry", f"is for {quoted(entry.name)}, not {quoted(name)}")
    return entry


def _change(file: str, change: Callable[[_PolicyDraft], _PolicyDraft]) -> _PolicyDraft:
    """Rewrite the file whole, or not at all. Commands that run at once take turns."""
    _load(file)  # A missing or bad file is named as such before any lock is taken.
    with locked(file):
        changed = change(_load(file))
        rewrite_public(file, json.dumps(changed.to_dict(), indent=2))
    return changed


def _load(file: str) -> _PolicyDraft:
    data = parse_document(_files.read_text(file, "policy", FILE_BYTES), "policy")
    if not isinstance(data, dict) or "threshold" not in data:
        return _PolicyDraft(Policy.from_dict(data), 1)  # This raises, and names the cause.
    threshold = fields.integer("threshold", data["threshold"], 1, _limits.VOTES)
    return _PolicyDraft(Policy.from_dict(data | {"threshold": 1}), threshold)


def _without(old: _PolicyDraft, name: str) -> _PolicyDraft:
    """A policy that can be used stays so."""
    if old.threshold == len(old.roster.approvers) > 1 and old.roster.approver(name):
        problem = f"{_text(name)} can still vote, since too few would be left for the threshold"
        raise InvalidInputError("name", f"{problem}. Add someone first, or lower the threshold")
    usable = old.threshold if old.threshold <= len(old.roster.approvers) else 1
    return old._replace(roster=Policy(old.roster.approvers, usable).without(name))


def _with(old: Policy, new: Approver) -> Policy:
    known = next((each for each in old.approvers if each.name == new.name), None)
    if known is None:
        return Policy([*old.approvers, new], old.threshold)
    passkeys = new.passkeys or known.passkeys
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


def _report(shown: _PolicyDraft, *lines: str, **more: object) -> None:
    lone = _lone_edges(shown)
    warnings = [
        f"Warning: edge {kid} can meet the threshold alone. It vouches for "
        f"{counted(len(names), 'approver')}, so whoever holds its key can approve any call."
        for kid, names in lone.items()
    ]
    data: dict[str, Any] = {"ok": True, "policy": shown.to_dict(), "lone_edges": lone}
    people = len(shown.roster.approvers)
    rule = f"{shown.threshold} of {counted(people, 'approver')} must approve."
    if people < shown.threshold:
        rule = f"{shown.threshold} must approve. Add {shown.threshold - people} more before use."
    emit(data | more, *lines, rule, *warnings)


def _lone_edges(shown: _PolicyDraft) -> dict[str, list[str]]:
    """The edges that vouch for at least as many people as the threshold, with those people."""
    names = defaultdict(list)
    for approver in shown.roster.approvers:
        for kid in dict.fromkeys(edge.kid for edge, _ in approver.vouched):
            names[kid].append(approver.name)
    return {kid: people for kid, people in names.items() if len(people) >= shown.threshold}


def _describe(approver: Approver) -> list[str]:
    lines = [_text(approver.name)]
    for passkey in approver.passkeys:
        lines.append(f"  passkey {passkey.id}  {passkey.algorithm} at {passkey.origin}")
    for edge, who in approver.vouched:
        account = " ".join(map(_text, identity(who)))
        lines.append(f"  edge    {edge.kid}  vouches for {account}")
    return lines


def _text(text: str) -> str:
    """Quoted as in the file, so that a name can pass for no other line and no other name."""
    return json.dumps(text)
