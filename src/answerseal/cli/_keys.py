"""`keygen`, and the `keys` commands that rotate and publish."""

import os
import re
import shlex
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from answerseal import EdgePublicKey, InvalidInputError, KeySet, _files
from answerseal._verification.key_set import current_keys
from answerseal.cli._key_options import (
    F,
    all_kids,
    keyring_is_configured,
    keyring_option,
    keys_option,
    load_edge_key,
    load_keyring,
    load_keys,
    refuse_an_older_keyring,
)
from answerseal.cli._output import counted, emit, json_option
from answerseal.cli._store_options import DEFAULT_KEYS
from answerseal.signing import EdgeKey, KeyInfo, Keyring, _rotation, _storage
from answerseal.signing._keyring import after, followed_path, with_active_key_of
from answerseal.signing.aws import KmsBackend

_PUBLISH = "Publish the change: answerseal keys publish"
_SPREAD_SECONDS = 300  # RemoteKeySet's longest wait between fetches, by default


def _source_options(command: F) -> F:
    """Where a new key comes from, if it is not to be generated."""
    options: list[Callable[[F], F]] = [
        click.option(
            "--from",
            "source",
            metavar="FILE",
            help="Take this private key (PEM, OpenSSH or JWK) instead of making one.",
        ),
        click.option("--aws-kms", metavar="KEY", help="Use this AWS KMS key: an ARN, id or alias."),
        click.option(
            "--no-compact-secret",
            is_flag=True,
            help="With --aws-kms: keep no secret in the file, and so mint no compact tokens.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _new_key(source: str | None, aws_kms: str | None, no_compact_secret: bool) -> Keyring:
    if source is not None and aws_kms is not None:
        raise InvalidInputError("--from", "cannot go with --aws-kms")
    if aws_kms is not None:
        secret = None if no_compact_secret else os.urandom(32)
        return Keyring.from_backend(KmsBackend(aws_kms), compact_secret=secret)
    if no_compact_secret:
        raise InvalidInputError("--no-compact-secret", "goes only with --aws-kms")
    if source is None:
        return Keyring.generate()
    given = load_keyring(source)
    if len(given.list_keys()) > 1:
        raise InvalidInputError("--from", "is a keyring of several keys; give a file of one key")
    return with_active_key_of(given)


@click.command()
@click.argument("path")
@click.option("--edge", is_flag=True, help="Make an edge's key, for responder assertions.")
@_source_options
@click.option(
    "--after",
    "published",
    metavar="PATH_OR_URL",
    help="The public keys of a lost keyring. They are kept as retired, so history still verifies.",
)
@click.option("--overwrite", is_flag=True, help="Replace PATH, losing the keys that it holds.")
@json_option
def keygen(
    path: str,
    edge: bool,
    source: str | None,
    aws_kms: str | None,
    no_compact_secret: bool,
    published: str | None,
    overwrite: bool,
) -> None:
    """Make a keyring, or an edge's key, in a new file of mode 0600."""
    if path == "-":
        raise InvalidInputError("path", "must be a file; a private key is never printed")
    if os.path.isfile(path) and not overwrite:
        remedy = "rotate with `answerseal keys stage`, or lose its keys with --overwrite"
        raise InvalidInputError("path", f"{_files.describe(path)} exists; {remedy}")
    if not edge:
        keyring = _new_key(source, aws_kms, no_compact_secret)
        if published is not None:
            keyring = after(keyring, current_keys(load_keys(published)))
        keyring.save(path, overwrite=overwrite)
        kid, public = keyring.active_kid, keyring.public_keys().to_dict()
        what, command = "keyring", f"--keyring {shlex.quote(path)} --out jwks.json"
    else:
        if aws_kms is not None or no_compact_secret:
            raise InvalidInputError("--edge", "an edge's key is a file, and cannot be in AWS KMS")
        if published is not None:
            raise InvalidInputError("--after", "is for a keyring, and cannot go with --edge")
        key = EdgeKey.generate() if source is None else load_edge_key(source)
        key.save(path, overwrite=overwrite)
        kid, public = key.public_key().kid, key.public_key().to_dict()
        what, command = "edge key", f"--edge {shlex.quote(path)} --out edge.pub.json"
    emit(
        {"ok": True, "path": path, "kid": kid, "public": public},
        f"Wrote {what} {path} with key {kid}. Keep it secret.",
        f"For its public half: answerseal keys publish {command}",
    )


@click.group()
def keys() -> None:
    """List, rotate and publish keys.

    To rotate: stage, publish, wait for verifiers to fetch, activate, and a week later retire.
    """


class _TakesKids(click.Command):
    """One key id in 64 starts with a hyphen, and must not be read as options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        kids = [arg for arg in args if re.fullmatch(r"-[\w-]{42}", arg)]
        if kids and "--" not in args:
            args = [*(arg for arg in args if arg not in kids), "--", *kids]
        return super().parse_args(ctx, args)


@keys.command("list")
@keyring_option
@keys_option
@json_option
def list_keys(keyring_path: str | None, keys_source: str | None) -> None:
    """Show each key's state: in the keyring or, with --keys, as verifiers see it."""
    if keyring_path is not None and keys_source is not None:
        raise InvalidInputError("--keys", "cannot go with --keyring")
    only_public = _files.key_setting("ANSWERSEAL_KEYS") and not keyring_is_configured(keyring_path)
    if keys_source is None and not only_public:
        _show(load_keyring(keyring_path), {})
        return
    source = load_keys(keys_source)
    public = source if isinstance(source, KeySet) else source.keys_for("")
    by_state = {"live": public.kids, "retired": public.retired_kids, "revoked": public.revoked_kids}
    rows = [{"kid": kid, "state": state} for state, kids in by_state.items() for kid in kids]
    emit({"ok": True, "keys": rows}, *(f"{row['kid']}  {row['state']}" for row in rows))


@keys.command()
@keyring_option
@_source_options
@json_option
def stage(
    keyring_path: str | None, source: str | None, aws_kms: str | None, no_compact_secret: bool
) -> None:
    """Add the next key. It is published, and does not sign yet."""
    keyring = _changeable(keyring_path)
    kid = keyring.stage(_new_key(source, aws_kms, no_compact_secret))
    then = "Once every verifier has it: answerseal keys activate"
    _show(keyring, {"kid": kid}, f"Staged {kid}.", _PUBLISH, then)


@keys.command(cls=_TakesKids)
@click.argument("kid", required=False)
@keyring_option
@json_option
def activate(kid: str | None, keyring_path: str | None) -> None:
    """Sign with KID, or with the one staged key. The old key goes on verifying."""
    keyring = _changeable(keyring_path)
    staged = {info.kid: info.since for info in keyring.list_keys() if info.state == "staged"}
    kid = keyring.activate(kid)
    lines = [f"Activated {kid}."]
    if time.time() - staged.get(kid, 0) < _SPREAD_SECONDS:
        lines.append("It was staged under 5 minutes ago: a verifier without it refuses its tokens.")
    _show(keyring, {"kid": kid}, *lines)


@keys.command(cls=_TakesKids)
@click.argument("kid")
@click.option("--force", is_flag=True, help="Even if tokens or approvals of it may still be live.")
@keyring_option
@json_option
def retire(kid: str, force: bool, keyring_path: str | None) -> None:
    """Let KID vouch for history only, and erase its private half."""
    keyring = _changeable(keyring_path)
    keyring.retire(kid, force=force)
    _show(keyring, {"kid": kid}, f"Retired {kid}.", _PUBLISH)


@keys.command(cls=_TakesKids)
@click.argument("kids", metavar="[KID]...", nargs=-1)
@click.option("--all-live", is_flag=True, help="Every staged, active and previous key.")
@keyring_option
@json_option
def revoke(kids: tuple[str, ...], all_live: bool, keyring_path: str | None) -> None:
    """Let each KID vouch for nothing, at once and for good.

    If one is active, the oldest staged key takes over, or else a new one. The keyring's own
    jwks.json is rewritten too, if it lies beside it.
    """
    keyring = _changeable(keyring_path)
    live_before = keyring.public_keys().kids
    kids = tuple(dict.fromkeys(kids + (live_before if all_live else ())))
    signing = keyring.active_kid
    keyring.revoke(*kids)
    lines = [f"Revoked {kid}." for kid in kids]
    if keyring.active_kid != signing:
        lines.append(f"Activated {keyring.active_kid} in its place.")
    if (beside := _published_beside(keyring)) is not None:
        _storage.write_public(beside, keyring.public_keys().to_json())
        lines.append(f"Wrote {beside}, which verifiers that read it follow.")
    if others := set(live_before) - set(kids):
        count = counted(len(others), "other key")
        lines.append(f"The keyring held {count}. If the file itself leaked, use --all-live.")
    _show(keyring, {"revoked": kids}, *lines, _PUBLISH)


def _published_beside(keyring: Keyring) -> str | None:
    """The keyring's own jwks.json. Until that changes, its readers would accept a revoked key."""
    path = os.path.join(os.path.dirname(followed_path(keyring) or ""), DEFAULT_KEYS)
    try:
        published = KeySet.load(path)
    except InvalidInputError:
        return None
    public = keyring.public_keys()
    is_ours = all_kids(published) <= all_kids(public)
    return path if is_ours and set(published.revoked_kids) <= set(public.revoked_kids) else None


@keys.command()
@keyring_option
@click.option("--edge", metavar="PATH", help="Give the public half of this edge key instead.")
@click.option("--out", metavar="PATH", help="Write this file atomically instead of printing.")
@json_option
def publish(keyring_path: str | None, edge: str | None, out: str | None) -> None:
    """Print the public keys as a JWKS. It holds nothing secret.

    --out replaces only public keys that this keyring has, and never drops a revocation.
    """
    public: KeySet | EdgePublicKey
    if edge is None:
        public = load_keyring(keyring_path).public_keys()
    elif keyring_path is None:
        public = load_edge_key(edge).public_key()
    else:
        raise InvalidInputError("--edge", "cannot go with --keyring")
    if out is None or out == "-":
        emit(public.to_dict(), *public.to_json().splitlines())
        return
    if os.path.isfile(out) and os.path.getsize(out):
        try:
            published = type(public).load(out)
        except InvalidInputError:
            # One slip of the shell's completion must not write over the keyring itself.
            problem = "exists and holds something other than such public keys; it is left alone"
            raise InvalidInputError("--out", f"{_files.describe(out)} {problem}") from None
        if isinstance(public, KeySet) and isinstance(published, KeySet):
            refuse_an_older_keyring(public, published, out)
            if lost := all_kids(published) - all_kids(public):
                problem = f"has key {min(lost)}, which this keyring lacks, so it is left alone"
                remedy = "If its keyring is lost, make the new one with `keygen --after`"
                raise InvalidInputError("--out", f"{_files.describe(out)} {problem}. {remedy}")
    _storage.write_public(out, public.to_json())
    emit({"ok": True, "path": out}, f"Wrote {out}.")


def _changeable(keyring_path: str | None) -> Keyring:
    keyring = load_keyring(keyring_path)
    if followed_path(keyring) is None:
        problem = "is not a file, so a change would be lost; give a file's path with --keyring"
        raise InvalidInputError("keyring", problem)
    return keyring


def _show(keyring: Keyring, result: dict[str, Any], *lines: str) -> None:
    infos = keyring.list_keys()
    emit(
        {"ok": True, **result, "keys": [asdict(info) for info in infos]},
        *(lines or map(_row, infos)),
    )


def _row(info: KeyInfo) -> str:
    row = f"{info.kid}  {info.state:8}"
    if info.since:
        row += f"  since {_rotation.utc(info.since)}"
    if info.held_in not in (None, "keyring"):
        row += f"  in {info.held_in}"
    if info.state == "previous":
        row += f"  retire after {_rotation.utc(info.since + _rotation.DRAIN_SECONDS)}"
    return row.rstrip()
