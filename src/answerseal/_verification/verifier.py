"""Verification of what the server signs. Step numbers are those of docs/format.md.

The verifier is told what it expects: each method takes the occurrence and the question or call,
and holds the artifact to them. A payload is read only after its signature holds. The first check
that fails raises, so a result exists only if every check passed.

    verifier = Verifier(KeySet.load("jwks.json"))
    verifier.verify_approval(record, occurrence, ToolCall("refund", {"amount": 100}))
"""

import time
from collections.abc import Callable

from answerseal import _limits
from answerseal._errors import VerificationError
from answerseal._format import domains, payloads
from answerseal._format.payloads import KID
from answerseal._model import Occurrence, Prompt, Question, ToolCall, fields
from answerseal._model.answer import misfit
from answerseal._verification.key_set import Entry, KeySet, KeySource
from answerseal._verification.results import (
    AuditedDecision,
    VerifiedAnswer,
    VerifiedApproval,
    VerifiedToken,
)
from answerseal._verification.steps import check_binding, check_envelope, check_time


class Verifier:
    """Checks artifacts against what the caller expects. It keeps no state and is thread-safe.

    `clock` gives Unix seconds. `leeway`, at most 600 s, forgives a signer whose clock runs ahead.
    Every method returns a frozen value, or raises `VerificationError` for a bad artifact and
    `InvalidInputError` for a bad argument.
    """

    def __init__(
        self,
        keys: KeySet | KeySource,
        *,
        clock: Callable[[], float] = time.time,
        leeway: int = _limits.DEFAULT_LEEWAY,
    ) -> None:
        self._keys, self._find_key = keys, _finder(keys)
        self._clock = fields.clock(clock)
        self._leeway = fields.integer("leeway", leeway, 0, _limits.LEEWAY)

    def verify_answer_token(
        self, token: str, occurrence: Occurrence, question: Question
    ) -> VerifiedToken:
        """Check that the server invites an answer to this question at this occurrence, now."""
        if not isinstance(question, Question):
            raise fields.wrong_type("question", "a Question", question)
        return self._verify_token(domains.ANSWER_TOKEN, token, occurrence, question._digest)

    def verify_approval_token(
        self, token: str, occurrence: Occurrence, call: ToolCall
    ) -> VerifiedToken:
        """Check that the server invites a decision on this call at this occurrence, now."""
        if not isinstance(call, ToolCall):
            raise fields.wrong_type("call", "a ToolCall", call)
        return self._verify_token(domains.APPROVAL_TOKEN, token, occurrence, call._digest)

    def verify_prompt(self, prompt: Prompt) -> VerifiedToken:
        """Check that the server invites a reply to the question or call in `prompt`, now."""
        if not isinstance(prompt, Prompt):
            raise fields.wrong_type("prompt", "a Prompt, such as Prompt.from_json(text)", prompt)
        if prompt.call is not None:
            return self.verify_approval_token(prompt.token, prompt.occurrence, prompt.call)
        question = fields.instance("question", prompt.question, Question)
        return self.verify_answer_token(prompt.token, prompt.occurrence, question)

    def _verify_token(
        self, domain: domains.Domain, token: str, occurrence: Occurrence, expected: bytes
    ) -> VerifiedToken:
        if not isinstance(occurrence, Occurrence):
            raise fields.wrong_type("occurrence", "an Occurrence", occurrence)
        kid, payload = check_envelope(domain, token, self._find_key, history=False)
        signed = payloads.read_token(payload)
        check_binding(signed.occurrence_id, occurrence._digest, signed.request_digest, expected)
        check_time(fields.now(self._clock), self._leeway, signed.issued_at, signed.expires_at)
        return VerifiedToken(occurrence, signed.issued_at, signed.expires_at, kid)

    def verify_answer(
        self, record: str, occurrence: Occurrence, question: Question
    ) -> VerifiedAnswer:
        """Read the recorded outcome of this question. It never expires; retired keys count."""
        if not isinstance(occurrence, Occurrence):
            raise fields.wrong_type("occurrence", "an Occurrence", occurrence)
        if not isinstance(question, Question):
            raise fields.wrong_type("question", "a Question", question)
        kid, payload = check_envelope(domains.ANSWER, record, self._find_key, history=True)
        signed = payloads.read_answer(payload)
        check_binding(
            signed.occurrence_id, occurrence._digest, signed.question_digest, question._digest
        )
        if problem := misfit(question, signed.state, signed.indices, signed.text):  # step 8
            raise VerificationError("malformed", f"the answer does not fit: {problem}")
        check_time(fields.now(self._clock), self._leeway, signed.issued_at, None)
        return VerifiedAnswer(
            occurrence,
            question,
            signed.state,
            signed.indices,
            signed.text,
            signed.responder,
            signed.issued_at,
            kid,
            record,
        )

    def verify_approval(
        self, record: str, occurrence: Occurrence, call: ToolCall
    ) -> VerifiedApproval:
        """The gate: raise unless exactly `call`, the one about to run, is approved and still is.

        This passes as often as it is called. `Worker.claim` is the gate that passes once.
        """
        if not isinstance(occurrence, Occurrence):
            raise fields.wrong_type("occurrence", "an Occurrence", occurrence)
        if not isinstance(call, ToolCall):
            raise fields.wrong_type("call", "a ToolCall", call)
        kid, payload = check_envelope(domains.APPROVAL, record, self._find_key, history=False)
        signed = payloads.read_approval(payload)
        proposed, approved = signed.proposed_digest, signed.approved_digest
        check_binding(signed.occurrence_id, occurrence._digest, approved or proposed, call._digest)
        if signed.verdict != "approve":  # step 9
            raise VerificationError("not_approved", f"the verdict is {signed.verdict}")
        check_time(fields.now(self._clock), self._leeway, signed.issued_at, signed.expires_at)
        return VerifiedApproval(
            occurrence,
            call,
            approved != proposed,
            signed.reason,
            signed.responder,
            signed.edge_kid,
            signed.issued_at,
            signed.expires_at,
            kid,
            record,
        )

    def audit_decision(
        self,
        record: str,
        occurrence: Occurrence,
        call: ToolCall,
        *,
        approved_call: ToolCall | None = None,
    ) -> AuditedDecision:
        """Read any verdict on the proposed `call`, however old. Retired keys count.

        Edited arguments travel beside the record: pass them as `approved_call` to check them too.
        """
        fields.instance("occurrence", occurrence, Occurrence)
        fields.instance("call", call, ToolCall)
        if approved_call is not None:
            fields.instance("approved_call", approved_call, ToolCall)
        kid, payload = check_envelope(domains.APPROVAL, record, self._find_key, history=True)
        signed = payloads.read_approval(payload)
        proposed, approved = signed.proposed_digest, signed.approved_digest
        check_binding(signed.occurrence_id, occurrence._digest, proposed, call._digest)
        if approved_call is not None and approved != approved_call._digest:
            raise VerificationError("wrong_request", "the record does not approve that call")
        check_time(fields.now(self._clock), self._leeway, signed.issued_at, None)
        return AuditedDecision(
            occurrence=occurrence,
            proposed=call,
            verdict=signed.verdict,
            edited=approved not in (None, proposed),
            reason=signed.reason,
            responder=signed.responder,
            edge_kid=signed.edge_kid,
            issued_at=signed.issued_at,
            expires_at=signed.expires_at,
            kid=kid,
            record=record,
        )


def followed_path(verifier: Verifier) -> str | None:
    """The file from which a verifier takes its keys, if it has one."""
    keys = verifier._keys
    return keys._file.path if isinstance(keys, KeySet) and keys._file else None


def _finder(keys: KeySet | KeySource) -> Callable[[bytes], Entry | None]:
    if isinstance(keys, KeySet):
        if (file := keys._file) is None:
            return keys._entries.get
        return lambda kid: file.current()._entries.get(kid)
    if not isinstance(keys, KeySource):
        raise fields.wrong_type("keys", "a KeySet, such as keyring.public_keys()", keys)

    def find(kid: bytes) -> Entry | None:
        # No key has any other id, and a source may log or look up what it is handed.
        if not KID.fullmatch(kid):
            return None
        found = fields.instance("keys.keys_for()", keys.keys_for(kid.decode()), KeySet)
        return found._entries.get(kid)

    return find
