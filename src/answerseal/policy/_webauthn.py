"""WebAuthn assertions for a given challenge: asking a browser for one, and checking it.

Nothing here knows what the challenge stands for. A caller must derive its challenges in a domain
of its own, so that an assertion made for one purpose serves no other.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

from answerseal import _limits
from answerseal._encoding import base64url, jcs
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format.passkey_vote import AUTHENTICATOR_DATA_SIZE, Assertion
from answerseal._model import fields
from answerseal.policy._passkey import Passkey

_FLAGS = 32  # The flags are the byte after the hash of the relying-party id.
_PRESENT, _VERIFIED, _BACKUP_ELIGIBLE, _BACKED_UP = 0x01, 0x04, 0x08, 0x10


def check_assertion(passkey: Passkey, challenge: bytes, assertion: Assertion) -> None:
    """Step 5 of a passkey vote: this passkey signed this challenge at its origin, for its owner.

    The authenticator data must have at least 37 bytes. Raises `VerificationError`.
    """
    data, client_data_json, signature = assertion

    if not passkey._key.holds(signature, data + sha256(client_data_json).digest()):  # step 5a
        raise VerificationError("bad_signature", "the signature does not hold")

    # Most client data is exactly this text, which passes every check on it without being parsed.
    expected = base64url.encode(challenge)
    usual = f'{{"type":"webauthn.get","challenge":"{expected}","origin":"{passkey.origin}",'
    if client_data_json != f'{usual}"crossOrigin":false}}'.encode():
        _check_client_data(_client_data(client_data_json), expected, passkey.origin)
    if not data.startswith(passkey._rp_id_hash):  # step 5c
        raise VerificationError("wrong_origin", f"the relying party was not {passkey.rp_id}")

    flags = data[_FLAGS]  # step 5d
    if not (flags & _PRESENT and flags & _VERIFIED):
        problem = "the authenticator did not check its owner's presence and PIN or biometric"
        raise VerificationError("user_not_verified", problem)
    if flags & _BACKED_UP and not flags & _BACKUP_ELIGIBLE:
        raise VerificationError("malformed", "the passkey is backed up, yet says that it cannot be")


def _check_client_data(client: dict[str, Any], challenge: str, origin: str) -> None:
    if client.get("type") != "webauthn.get":  # step 5b
        raise VerificationError("bad_signature", "the client data is not that of an assertion")
    if client.get("challenge") != challenge:
        raise VerificationError("bad_signature", "the passkey signed another challenge")
    if client.get("origin") != origin:  # step 5c
        raise VerificationError("wrong_origin", f"the page was not at {origin}")
    if client.get("crossOrigin", False) is not False or "topOrigin" in client:
        raise VerificationError("wrong_origin", "the page was inside another site's frame")


def _client_data(encoded: bytes) -> dict[str, Any]:
    try:
        client = jcs.parse_strict(encoded.decode().removeprefix("\ufeff"), "client_data_json")
    except ValueError:
        client = None
    if not isinstance(client, dict):
        raise VerificationError("bad_signature", "the client data is not a strict JSON object")
    return client


def request_options(challenge: bytes, passkeys: Sequence[Passkey]) -> dict[str, Any]:
    """The JSON that `PublicKeyCredential.parseRequestOptionsFromJSON` takes in a browser."""
    rp_ids = {passkey.rp_id for passkey in _checked(passkeys)}
    if len(rp_ids) != 1:
        raise InvalidInputError("passkeys", "must be one or more passkeys with the same rp_id")
    credential_ids = dict.fromkeys(base64url.encode(each.credential_id) for each in passkeys)
    return {
        "challenge": base64url.encode(challenge),
        "rpId": rp_ids.pop(),
        "allowCredentials": [{"type": "public-key", "id": each} for each in credential_ids],
        "userVerification": "required",
    }


def check_reply(
    reply: Mapping[str, Any] | str | bytes, challenge: bytes, passkeys: Sequence[Passkey]
) -> tuple[Passkey, Assertion]:
    """Which of `passkeys` signed `challenge` in a browser's JSON reply, and its assertion.

    The signature is returned as a vote spells it. Raises `VerificationError`.
    """
    _checked(passkeys)
    credential_id, given = _read_reply(reply)
    refusal = VerificationError("unknown_key", "the reply is from none of the expected passkeys")
    # A credential id is only a hint: whoever enrols a passkey chooses it, so several may share one.
    for passkey in passkeys:
        if passkey.credential_id == credential_id:
            try:
                assertion = given._replace(signature=passkey._key.from_browser(given.signature))
                check_assertion(passkey, challenge, assertion)
                return passkey, assertion
            except ValueError:
                refusal = VerificationError("bad_signature", "the signature is not valid DER")
            except VerificationError as error:
                refusal = error
    raise refusal


def _checked(passkeys: Sequence[Passkey]) -> list[Passkey]:
    given = fields.sequence("passkeys", passkeys, _limits.APPROVERS * _limits.CREDENTIALS)
    return [fields.instance("passkeys", passkey, Passkey) for passkey in given]


def _read_reply(reply: Mapping[str, Any] | str | bytes) -> tuple[bytes, Assertion]:
    """The credential id and the assertion in what `PublicKeyCredential.toJSON` gives."""
    document: Any = reply
    if isinstance(reply, str | bytes):
        _check_size(reply)
        try:
            document = jcs.parse_document(reply, "reply")
        except InvalidInputError as error:
            raise VerificationError("malformed", str(error)) from None
    response = document.get("response") if isinstance(document, Mapping) else None
    if not isinstance(response, Mapping):
        raise VerificationError("malformed", 'the reply is not an object with a "response" object')
    names = "authenticatorData", "clientDataJSON", "signature"
    assertion = Assertion(*(_member(response, name) for name in names))
    if len(assertion.authenticator_data) < AUTHENTICATOR_DATA_SIZE:
        raise VerificationError("malformed", "the authenticator data is cut short")
    return _member(document, "id"), assertion


def _member(members: Mapping[str, Any], name: str) -> bytes:
    text = members.get(name)
    if not isinstance(text, str):
        raise VerificationError("malformed", f'the reply has no text under "{name}"')
    _check_size(text)
    try:
        return base64url.decode(text)
    except ValueError as error:
        problem = f'the reply\'s "{name}" is not base64url: {error}'
        raise VerificationError("malformed", problem) from None


def _check_size(text: str | bytes) -> None:
    if len(text) > _limits.ARTIFACT_CHARS:
        limit = f"{_limits.ARTIFACT_CHARS:,} characters"
        raise VerificationError("too_large", f"the reply is longer than {limit}, the limit")
