"""The payload of any domain, for code that walks the table of domains, such as `inspect`."""

from collections.abc import Callable
from typing import Any

from answerseal._format import domains, grants, payloads, votes
from answerseal._format.domains import Domain

_READERS: dict[Domain, Callable[[bytes], Any]] = {
    domains.ANSWER_TOKEN: payloads.read_token,
    domains.APPROVAL_TOKEN: payloads.read_token,
    domains.ANSWER: payloads.read_answer,
    domains.APPROVAL: payloads.read_approval,
    domains.ASSERTION: payloads.read_assertion,
    domains.VOTE: votes.read_vote,
    domains.PASSKEY_VOTE: votes.read_passkey_vote,
    domains.GRANT: grants.read_grant,
    domains.GRANT_ASSERTION: grants.read_grant_assertion,
}


def read(domain: Domain, payload: bytes) -> dict[str, Any]:
    """Step 6: the payload's values under the names in `domain.fields`."""
    signed = _READERS[domain](payload)
    values = (getattr(signed, name) for name in signed.__slots__)
    return dict(zip(domain.fields, values, strict=True))
