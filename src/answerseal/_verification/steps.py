"""The checks that all signed domains share. Step numbers are those of docs/format.md."""

from collections.abc import Callable

from answerseal._errors import VerificationError
from answerseal._format import envelope
from answerseal._format.domains import Domain
from answerseal._model import fields
from answerseal._verification import ed25519
from answerseal._verification.key_set import Entry


def check_envelope(
    domain: Domain, text: str, find_key: Callable[[bytes], Entry | None], history: bool
) -> tuple[str, bytes]:
    """Steps 1 to 5: the signer's kid and the payload it signed. `history` admits retired keys."""
    if not isinstance(text, str):
        raise fields.wrong_type(_argument_name(domain), "a string", text)
    kid, signed, payload = envelope.unseal(domain, text)  # steps 1 to 3

    key = find_key(kid)  # step 4
    if key is None:
        raise VerificationError("unknown_key", "the signing key is not in the key set")
    if key.standing != "live":
        if key.standing == "revoked":
            raise VerificationError("revoked_key", f"key {key.kid} is revoked")
        if not history:
            raise VerificationError("retired_key", f"key {key.kid} only vouches for history")

    if not ed25519.holds(signed, key.public):  # step 5
        raise VerificationError("bad_signature", "the signature does not hold")
    return key.kid, payload


def check_binding(signed_id: bytes, expected_id: bytes, signed: bytes, expected: bytes) -> None:
    """Steps 7 and 8. Digests are not secret, so plain comparison is safe."""
    if signed_id != expected_id:
        problem = "the artifact is for another tenant, conversation, turn, call or index"
        raise VerificationError("wrong_occurrence", problem)
    if signed != expected:
        raise VerificationError("wrong_request", "the artifact is for another question or call")


def check_time(now: int, leeway: int, issued_at: int, expires_at: int | None) -> None:
    """Step 10. Leeway forgives a signer's fast clock; it never extends an expiry."""
    if now < issued_at - leeway:
        problem = f"the artifact was issued {issued_at - now} s from now; check both clocks"
        raise VerificationError("not_yet_valid", problem)
    if expires_at is not None and now >= expires_at:
        raise VerificationError("expired", f"the artifact expired {now - expires_at} s ago")


def _argument_name(domain: Domain) -> str:
    return domain.name.partition("-")[2] or "record"
