"""Finding which request a token is for, when the caller holds nothing but the token."""

from answerseal._format import payloads
from answerseal._format.domains import Domain
from answerseal._verification.steps import check_envelope
from answerseal._verification.verifier import Verifier


def occurrence_id_in(token: str, domain: Domain, verifier: Verifier) -> bytes:
    """Steps 1 to 6 only. The caller must still verify the token against the request it finds."""
    _, payload = check_envelope(domain, token, verifier._find_key, history=False)
    return payloads.read_token(payload).occurrence_id
