"""The tokens of a stored request, in both forms: minting them, and checking what comes back."""

from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import compact, domains
from answerseal._model import Question, fields
from answerseal._verification.locating import occurrence_id_in
from answerseal._worker.values import Kind
from answerseal.service._parts import Parts
from answerseal.service._store.rows import Row


def require(token: object) -> str:
    if not isinstance(token, str):
        raise fields.wrong_type("token", "a string", token)
    if not token:
        raise InvalidInputError("token", "is missing")
    return token


def mint(plane: Parts, row: Row, now: int, ttl: int) -> tuple[str, str]:
    """A token and a compact token. The second is empty if the key has no compact secret."""
    at, subject, signer, sign = row.request.occurrence, row.subject, plane.signer, plane.sign
    if isinstance(subject, Question):
        token = sign(now, signer.mint_answer_token, at, subject, ttl=ttl)
    else:
        token = sign(now, signer.mint_approval_token, at, subject, ttl=ttl)
    if not plane.signing.has_compact_secret():
        return token, ""
    return token, sign(now, signer.mint_compact_token, at, subject, ttl=ttl)


def check(plane: Parts, token: str, row: Row) -> int:
    """Verify a token against the stored request, and give its expiry."""
    at, subject = row.request.occurrence, row.subject
    if len(token) == compact.CHARS:
        verify = plane.signer.verify_compact_token
        verified = plane.signing.at(plane.now(), verify, token, at, subject)
        if verified.kid not in plane.keys.public().kids:
            raise VerificationError("revoked_key", "the token's key has been revoked")
        return verified.expires_at
    if isinstance(subject, Question):
        return plane.verifier.verify_answer_token(token, at, subject).expires_at
    return plane.verifier.verify_approval_token(token, at, subject).expires_at


def locate(plane: Parts, token: str, kind: Kind) -> bytes:
    """The start of the occurrence id that a token names. `check` it once the request is found."""
    if len(token) == compact.CHARS:
        return compact.decode(token)[compact.LOCATOR]
    domain = domains.ANSWER_TOKEN if kind == "question" else domains.APPROVAL_TOKEN
    return occurrence_id_in(token, domain, plane.verifier)
