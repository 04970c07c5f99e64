"""`answerseal inspect`: what an artifact claims, with no key and so no trust."""

from typing import Any

import click

from answerseal import Responder, VerificationError
from answerseal._format import any_payload, compact, domains, envelope, passkey_vote
from answerseal.cli._fields import table
from answerseal.cli._input import read_artifact
from answerseal.cli._output import emit, json_option


@click.command()
@click.argument("artifact")
@json_option
def inspect(artifact: str) -> None:
    """Show an artifact's fields, unverified.

    ARTIFACT is any token, record, grant, assertion or vote, or - for standard input. Anyone can
    write what this shows: decide nothing on it. Text that is no artifact exits 1.
    """
    text = read_artifact(artifact)
    # No signed artifact is short enough to be taken for a compact token, even a damaged one.
    domain, claims = _compact(text) if len(text) < 2 * compact.CHARS else _signed(text)
    emit(
        {"verified": False, "unverified": {"domain": domain, **claims}},
        f"UNVERIFIED {domain}: anyone could have written these fields",
        *table(claims),
    )


def _signed(text: str) -> tuple[str, dict[str, Any]]:
    if passkey_vote.is_passkey_vote(text):
        domain = domains.PASSKEY_VOTE
        kid, payload, _ = passkey_vote.unseal(text)
    else:
        domain, kid, payload = envelope.peek(text)
    items = any_payload.read(domain, payload).items()
    return domain.name, {name: _plain(name, item) for name, item in [("kid", kid), *items]}


def _plain(name: str, item: Any) -> Any:
    if isinstance(item, bytes):
        return item.decode("latin-1") if name == "kid" else item.hex()
    if isinstance(item, Responder):
        return item.to_dict()
    return list(item) if isinstance(item, tuple) else item


def _compact(text: str) -> tuple[str, dict[str, Any]]:
    raw = compact.decode(text)
    if raw[0] not in compact.KINDS:
        raise VerificationError("wrong_domain", "the token is of no kind that this version knows")
    return compact.KINDS[raw[0]], {
        "key_hint": raw[compact.HINT].hex(),
        "expires_at": int.from_bytes(raw[compact.EXPIRES_AT]),
        "occurrence_id_prefix": raw[compact.LOCATOR].hex(),
    }
