"""What an edge needs to turn a person's passkey into a vote."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from answerseal import _limits
from answerseal._encoding import base64url, cbor
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import envelope, passkey_vote, votes
from answerseal._model import Decision, Occurrence, ToolCall, fields
from answerseal.policy import _webauthn
from answerseal.policy._passkey import Passkey


class Ballot:
    """One decision on one call, waiting for a passkey's signature. It holds no secret.

        ballot = Ballot(occurrence, call, Decision.approve())
        options = ballot.request_options(ann.passkeys)    # for navigator.credentials.get
        vote = ballot.vote(reply, ann.passkeys)           # from the credential's toJSON()

    The vote lives `ttl` seconds from when the ballot is made, 7 days at most. It allows no edits,
    and its reason has 2 KiB at most. Raises `InvalidInputError` for a bad argument.
    """

    __slots__ = ("_payload",)

    def __init__(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        decision: Decision,
        *,
        ttl: int = _limits.DEFAULT_VOTE_TTL,
        clock: Callable[[], float] = time.time,
    ) -> None:
        now = fields.now(fields.clock(clock))
        items = votes.vote_items(now, ttl, occurrence, call, decision)
        self._payload = cbor.encode([*items, os.urandom(votes.NONCE_SIZE)])

    def to_text(self) -> str:
        """The ballot as base64url text, to keep in a session until the browser replies."""
        return base64url.encode(self._payload)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `to_text`'s text. Raises `InvalidInputError` for any other."""
        self = cls.__new__(cls)
        try:
            self._payload = envelope.decode(fields.instance("ballot", text, str))
            votes.read_passkey_vote(self._payload)
        except VerificationError as error:
            raise InvalidInputError("ballot", f"is not a ballot's text: {error.detail}") from None
        return self

    def request_options(self, passkeys: Sequence[Passkey]) -> dict[str, Any]:
        """The WebAuthn request options, as JSON data, that ask one of `passkeys` for this vote."""
        return _webauthn.request_options(passkey_vote.challenge(self._payload), passkeys)

    def vote(self, reply: Mapping[str, Any] | str | bytes, passkeys: Sequence[Passkey]) -> str:
        """The vote, from the browser's reply as JSON text or data.

        Raises `VerificationError` unless one of `passkeys` signed this ballot at its own origin
        after verifying its owner.
        """
        challenge = passkey_vote.challenge(self._payload)
        passkey, assertion = _webauthn.check_reply(reply, challenge, passkeys)
        vote = passkey_vote.seal(passkey.id.encode(), self._payload, assertion)
        passkey_vote.unseal(vote)  # This refuses a vote that is too long for any verifier to read.
        return vote
