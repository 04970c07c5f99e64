"""An edge's own key, which signs assertions and votes, and nothing else."""

import json
import time
from collections.abc import Callable
from typing import Self

from answerseal import _files, _limits
from answerseal._encoding import cbor
from answerseal._errors import InvalidInputError
from answerseal._format import domains, envelope, payloads, votes
from answerseal._model import Decision, Occurrence, Responder, ToolCall, fields
from answerseal._model.decision import EDGE_VERDICTS
from answerseal._model.scope import Scope, scope_at
from answerseal._verification import key_file
from answerseal._verification.edge import EdgePublicKey
from answerseal.signing._key import PrivateKey
from answerseal.signing._signer import opening, ruling
from answerseal.signing._storage import write_secret


class EdgeKey:
    """An edge's private key. Get one from `generate`, `load` or `parse`."""

    _key: PrivateKey

    def __init__(self) -> None:
        raise InvalidInputError("edge_key", "use EdgeKey.generate, EdgeKey.load or EdgeKey.parse")

    @classmethod
    def _of(cls, key: PrivateKey) -> Self:
        self = cls.__new__(cls)
        self._key = key
        return self

    @classmethod
    def generate(cls) -> Self:
        """A new key, from the operating system's random source."""
        return cls._of(PrivateKey.generate())

    @classmethod
    def load(cls, path: _files.StrPath, *, password: str | bytes | None = None) -> Self:
        """Read a file in any form that `parse` takes, once."""
        return cls.parse(_files.read_bytes(path, "edge_key"), password=password)

    @classmethod
    def parse(cls, text: str | bytes, *, password: str | bytes | None = None) -> Self:
        """Read what `save` writes, or one private key as a JWK, PEM or OpenSSH text.

        Raises `InvalidInputError` with the cause.
        """
        document = key_file.read_private(text, "edge_key", password)
        if "keyring" in document:
            problem = "is the server's keyring; `answerseal keygen --edge` makes an edge's own key"
            raise InvalidInputError("edge_key", problem)
        if "edge_key" in document:
            return cls._of(PrivateKey.from_jwk(document["edge_key"], "edge_key"))
        return cls._of(PrivateKey.from_document(document, "edge_key"))

    def save(self, path: _files.StrPath, *, overwrite: bool = False) -> None:
        """Write the key atomically, with mode 0600, and never over a file unless asked."""
        write_secret(path, self.to_secret_json(), overwrite=fields.flag("overwrite", overwrite))

    def to_secret_json(self) -> str:
        """The private key, for a secrets manager. `parse` reads it back."""
        return json.dumps({"edge_key": self._key.to_jwk()}, indent=2)

    def public_key(self) -> EdgePublicKey:
        """The half to register with the server."""
        return EdgePublicKey(self._key.public)

    def __repr__(self) -> str:
        return f"<EdgeKey {self._key.kid}>"


class EdgeSigner:
    """Signs an edge's word on who decided what. `clock` gives Unix seconds.

    A vote lives for `vote_ttl` seconds, unless it is given a `ttl` of its own.
    """

    def __init__(
        self,
        key: EdgeKey,
        *,
        clock: Callable[[], float] = time.time,
        vote_ttl: int = _limits.DEFAULT_VOTE_TTL,
    ) -> None:
        self._vote_ttl = fields.integer("vote_ttl", vote_ttl, 1, _limits.TTL)
        self._key = fields.instance("key", key, EdgeKey)._key
        self._clock = fields.clock(clock)

    def sign_responder_assertion(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        decision: Decision,
        responder: Responder,
        *,
        ttl: int = _limits.ASSERTION_TTL,
    ) -> str:
        """Assert that `responder` made `decision` on the proposed call. `ttl` is 300 s at most."""
        fields.instance("responder", responder, Responder)
        domain = domains.ASSERTION
        items = [*opening(domain, self._clock, ttl, occurrence), *ruling(call, decision, responder)]
        fields.one_of("verdict", decision.verdict, EDGE_VERDICTS)
        return envelope.seal(domain, self._key.kid_bytes, cbor.encode(items), self._key.sign)

    def sign_grant_assertion(
        self,
        occurrence: Occurrence,
        scope: Scope,
        seconds: int,
        responder: Responder,
        *,
        ttl: int = _limits.ASSERTION_TTL,
    ) -> str:
        """Assert that `responder` allowed `scope` for `seconds`. `ttl` is 300 s at most."""
        who = payloads.responder_item(fields.instance("responder", responder, Responder))
        domain = domains.GRANT_ASSERTION
        start = opening(domain, self._clock, ttl, occurrence)
        given = (
            scope_at(scope, occurrence)._digest,
            fields.integer("seconds", seconds, 1, _limits.TTL),
        )
        payload = cbor.encode([*start, *given, who])
        return envelope.seal(domain, self._key.kid_bytes, payload, self._key.sign)

    def sign_vote(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        decision: Decision,
        responder: Responder,
        *,
        ttl: int | None = None,
    ) -> str:
        """Vouch that `responder` votes for or against exactly this call. `ttl` is 7 days at most.

        A vote allows no edits, and its reason has 2 KiB at most.
        """
        who = payloads.responder_item(fields.instance("responder", responder, Responder))
        ttl = self._vote_ttl if ttl is None else ttl
        items = votes.vote_items(fields.now(self._clock), ttl, occurrence, call, decision)
        payload = cbor.encode([*items, who])
        return envelope.seal(domains.VOTE, self._key.kid_bytes, payload, self._key.sign)
