"""Everything that the server signs. There is no way to sign arbitrary bytes."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from hmac import compare_digest
from typing import ParamSpec, TypeVar

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import compact, domains, envelope, payloads
from answerseal._model import (
    Answer,
    Decision,
    Occurrence,
    Prompt,
    Question,
    Reply,
    Responder,
    ToolCall,
    fields,
)
from answerseal._model.answer import default_indices, misfit
from answerseal._model.decision import approved_call
from answerseal._model.scope import Scope, scope_at
from answerseal._verification.edge import EdgePublicKey, EdgeVerifier
from answerseal._verification.results import VerifiedCompactToken
from answerseal._verification.verifier import Verifier
from answerseal.signing import _replies
from answerseal.signing._key import PrivateKey
from answerseal.signing._keyring import Keyring

P = ParamSpec("P")
T = TypeVar("T")

_reading: ContextVar[int | None] = ContextVar("answerseal.reading", default=None)


class Signer:
    """Mints tokens and signs records with the keyring's active key. It is thread-safe.

    `clock` gives Unix seconds. A `ttl` is whole seconds, 7 days at most. Every method raises
    `InvalidInputError` for a bad argument.
    """

    def __init__(self, keyring: Keyring, *, clock: Callable[[], float] = time.time) -> None:
        self._keyring = fields.instance("keyring", keyring, Keyring)
        self._own_clock = fields.clock(clock)

    def _clock(self) -> float:
        reading = _reading.get()
        return self._own_clock() if reading is None else reading

    def mint_prompt(
        self,
        occurrence: Occurrence,
        request: Question | ToolCall,
        *,
        ttl: int = _limits.DEFAULT_TOKEN_TTL,
    ) -> Prompt:
        """All that an edge needs to show this question or call, with a fresh token."""
        if isinstance(request, Question):
            token = self.mint_answer_token(occurrence, request, ttl=ttl)
            return Prompt(occurrence=occurrence, question=request, token=token)
        if isinstance(request, ToolCall):
            token = self.mint_approval_token(occurrence, request, ttl=ttl)
            return Prompt(occurrence=occurrence, call=request, token=token)
        raise fields.wrong_type("request", "a Question or a ToolCall", request)

    def sign_reply(
        self,
        reply: Reply,
        occurrence: Occurrence,
        request: Question | ToolCall,
        *,
        responder: Responder | None = None,
        edge_key: EdgePublicKey | None = None,
        allow_edits: bool = False,
        ttl: int = _limits.DEFAULT_APPROVAL_TTL,
    ) -> str:
        """Check a person's reply against the request that you hold, and give the signed record.

        A reply that does not hold raises `VerificationError`. This keeps no state, so the same
        token passes again, with any choice: store the first record, and refuse later replies.

        `responder` is whoever your own sign-in says replied. With `edge_key`, a decision must come
        with that edge's assertion. `ttl` is an approval's lifetime.
        """
        if not isinstance(reply, Reply):
            raise fields.wrong_type("reply", "a Reply, such as Reply.from_json(text)", reply)
        fields.instance("occurrence", occurrence, Occurrence)
        if responder is not None:
            fields.instance("responder", responder, Responder)
        edge = None
        if edge_key is not None:
            key = fields.instance("edge_key", edge_key, EdgePublicKey)
            edge = EdgeVerifier(key, clock=self._clock)
        fields.flag("allow_edits", allow_edits)
        fields.integer("ttl", ttl, 1, _limits.TTL)
        verifier = Verifier(self._keyring, clock=self._clock)
        if isinstance(request, Question):
            answer = _replies.checked_answer(verifier, reply, occurrence, request)
            return self.sign_answer(occurrence, request, answer, responder=responder)
        if not isinstance(request, ToolCall):
            raise fields.wrong_type("request", "a Question or a ToolCall", request)
        decision = _replies.checked_decision(verifier, reply, occurrence, request, allow_edits)
        responder, kid = _replies.vouched_for(edge, reply, request, decision, responder)
        return self.sign_approval(
            occurrence, request, decision, responder=responder, edge_kid=kid, ttl=ttl
        )

    def mint_answer_token(
        self, occurrence: Occurrence, question: Question, *, ttl: int = _limits.DEFAULT_TOKEN_TTL
    ) -> str:
        """An invitation to answer this question at this occurrence."""
        digest = fields.instance("question", question, Question)._digest
        domain = domains.ANSWER_TOKEN
        return self._seal(domain, [*opening(domain, self._clock, ttl, occurrence), digest])

    def mint_approval_token(
        self, occurrence: Occurrence, call: ToolCall, *, ttl: int = _limits.DEFAULT_TOKEN_TTL
    ) -> str:
        """An invitation to decide on this call at this occurrence."""
        digest = fields.instance("call", call, ToolCall)._digest
        domain = domains.APPROVAL_TOKEN
        return self._seal(domain, [*opening(domain, self._clock, ttl, occurrence), digest])

    def sign_answer(
        self,
        occurrence: Occurrence,
        question: Question,
        answer: Answer,
        *,
        responder: Responder | None = None,
    ) -> str:
        """The record of an answer. One that the question disallows is refused."""
        fields.instance("occurrence", occurrence, Occurrence)
        fields.instance("question", question, Question)
        state, text = fields.instance("answer", answer, Answer).state, answer.text
        indices = default_indices(question) if state == "timed_out" else answer.indices
        if problem := misfit(question, state, indices, text):
            raise InvalidInputError("answer", problem)
        bound = fields.now(self._clock), occurrence._digest, question._digest
        return self._seal(domains.ANSWER, [*bound, state, indices, text, _who(responder)])

    def sign_approval(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        decision: Decision,
        *,
        responder: Responder | None = None,
        edge_kid: str | None = None,
        ttl: int = _limits.DEFAULT_APPROVAL_TTL,
    ) -> str:
        """The record of any decision on the proposed `call`.

        `edge_kid` is the kid of a verified responder assertion that vouched for `responder`.
        """
        kid = _vouching(edge_kid, responder)
        start = opening(domains.APPROVAL, self._clock, ttl, occurrence)
        return self._seal(domains.APPROVAL, [*start, *ruling(call, decision, responder), kid])

    def sign_grant(
        self,
        occurrence: Occurrence,
        scope: Scope,
        *,
        ttl: int,
        responder: Responder | None = None,
        edge_kid: str | None = None,
    ) -> str:
        """The record that a person, on approving the call at `occurrence`, allowed `scope` too.

        `edge_kid` is the kid of a verified grant assertion that vouched for `responder`.
        """
        start = opening(domains.GRANT, self._clock, ttl, occurrence)
        digest, kid = scope_at(scope, occurrence)._digest, _vouching(edge_kid, responder)
        return self._seal(domains.GRANT, [*start, digest, _who(responder), kid])

    def mint_compact_token(
        self,
        occurrence: Occurrence,
        request: Question | ToolCall,
        *,
        ttl: int = _limits.DEFAULT_TOKEN_TTL,
    ) -> str:
        """A 56-character token for a chat button. Only this server can verify it."""
        kind = _compact_kind(occurrence, request)
        expires_at = fields.now(self._clock) + fields.integer("ttl", ttl, 1, _limits.TTL)
        if expires_at > compact.MAX_EXPIRY:
            raise InvalidInputError("clock", "a compact token cannot expire after the year 2106")
        key = self._keyring._signing_key()
        head = compact.head(kind, key.hint, expires_at, occurrence._digest)
        return compact.encode(head + key.mac(kind, head + occurrence._digest + request._digest))

    def verify_compact_token(
        self, token: str, occurrence: Occurrence, request: Question | ToolCall
    ) -> VerifiedCompactToken:
        """Check a compact token against this request, or raise `VerificationError`."""
        kind = _compact_kind(occurrence, request)
        if not isinstance(token, str):
            raise fields.wrong_type("token", "a string", token)
        raw = compact.decode(token)
        claimed_kind, hint, expires_at, locator, mac = compact.split(raw)
        if claimed_kind != kind:
            raise VerificationError("wrong_domain", f"expected {compact.KINDS[kind]}")
        keys = self._keyring._compact_keys(hint)
        if not keys:
            raise VerificationError("unknown_key", "no live key minted the token")
        occurrence_id = occurrence._digest
        if not occurrence_id.startswith(locator):
            raise VerificationError("wrong_occurrence", "the token is for another occurrence")
        message = raw[: compact.HEAD_SIZE] + occurrence_id + request._digest
        for key in keys:
            if compare_digest(key.mac(kind, message), mac):
                break
        else:
            raise VerificationError("bad_signature", "the token is forged or for another request")
        if fields.now(self._clock) >= expires_at:
            raise VerificationError("expired", "the token has expired")
        return VerifiedCompactToken(occurrence, expires_at, key.kid)

    def _seal(self, domain: domains.Domain, items: list[cbor.Item]) -> str:
        key = self._keyring._signing_key()
        return envelope.seal(domain, key.kid_bytes, cbor.encode(items), key.sign)


class TimedSigner:
    """A user's signer as a control plane needs it: told the time, not reading its own clock.

    One reading then dates a record, the checks before it and its entry in the log. The user's own
    object does the signing, so a subclass sees every signature.
    """

    def __init__(self, signer: Signer) -> None:
        self.signer = fields.instance("signer", signer, Signer)
        self.keyring = signer._keyring
        self.clock = signer._own_clock

    def at(self, now: int, method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call one of the signer's methods as if its clock read `now`."""
        mark = _reading.set(now)
        try:
            return method(*args, **kwargs)
        finally:
            _reading.reset(mark)

    def has_compact_secret(self) -> bool:
        return self.keyring._signing_key().compact_secret is not None

    def is_remote(self) -> bool:
        """Whether each signature is a call to a backend, such as KMS."""
        return not isinstance(self.keyring._view.active, PrivateKey)


def opening(
    domain: domains.Domain, clock: fields.Clock, ttl: int, occurrence: Occurrence
) -> tuple[int, int, bytes]:
    """`issued_at`, `expires_at` and `occurrence_id`."""
    now = fields.now(clock)
    lifetime = fields.integer("ttl", ttl, 1, domain.max_ttl)
    return now, now + lifetime, fields.instance("occurrence", occurrence, Occurrence)._digest


def ruling(call: ToolCall, decision: Decision, responder: Responder | None) -> list[cbor.Item]:
    """The fields that an approval and a responder assertion share, after their opening."""
    fields.instance("call", call, ToolCall)
    approved = approved_call(call, fields.instance("decision", decision, Decision))
    digest = None if approved is None else approved._digest
    return [call._digest, decision.verdict, digest, decision.reason, _who(responder)]


def _who(responder: Responder | None) -> list[str] | None:
    if responder is not None:
        fields.instance("responder", responder, Responder)
    return payloads.responder_item(responder)


def _vouching(edge_kid: str | None, responder: Responder | None) -> bytes | None:
    if edge_kid is None:
        return None
    kid = fields.text("edge_kid", edge_kid, _limits.TEXT_BYTES).encode()
    if responder is None or not payloads.KID.fullmatch(kid):
        raise InvalidInputError("edge_kid", "must be a key id, and come with a responder")
    return kid


def _compact_kind(occurrence: Occurrence, request: Question | ToolCall) -> int:
    if not isinstance(occurrence, Occurrence):
        raise fields.wrong_type("occurrence", "an Occurrence", occurrence)
    if isinstance(request, Question):
        return compact.ANSWER
    if isinstance(request, ToolCall):
        return compact.APPROVAL
    raise fields.wrong_type("request", "a Question or a ToolCall", request)
