"""How a dialer checks what the server sends. There is no I/O here."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import compact
from answerseal._model import Answer, Decision, Occurrence, Question, Responder, ToolCall, fields
from answerseal._model.decision import approved_call
from answerseal._verification.verifier import Verifier
from answerseal._wire import messages
from answerseal._wire.generated import control_plane_connect as connect
from answerseal._wire.generated import control_plane_pb as pb
from answerseal._wire.grants import LiveGrant
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.dialer._errors import CallError

PromptT = TypeVar("PromptT", QuestionPrompt, ApprovalPrompt)


class Protocol(ABC, Generic[PromptT]):
    prompt_class: type[PromptT]
    client: Any
    async_client: Any

    def __init__(self, verifier: Verifier | None) -> None:
        self.verifier = (
            None if verifier is None else fields.instance("verifier", verifier, Verifier)
        )

    @abstractmethod
    def _read(self, message: Any) -> PromptT: ...

    @abstractmethod
    def _verify_token(
        self, verifier: Verifier, token: str, at: Occurrence, subject: Any
    ) -> None: ...

    @abstractmethod
    def _recorded(
        self,
        verifier: Verifier,
        record: str,
        at: Occurrence,
        subject: Any,
        approved: ToolCall | None,
    ) -> object:
        """Verify a record, and give its choice in the form that `_sent` gives."""

    @abstractmethod
    def _sent(self, choice: Any, subject: Any, responder: Responder | None) -> object: ...

    def prompt(self, message: Any, request: Any) -> PromptT:
        """The prompt in a reply to `request`, verified if there is a verifier."""
        with bad_response():
            prompt = self._read(message)
        at = prompt.occurrence
        _check_place(at, request)
        if prompt.is_open and getattr(prompt, "approved_call", None) is not None:
            raise VerificationError("wrong_request", "no record vouches for the approved call")
        if isinstance(request, pb.GetRequest) and at.id != request.occurrence_id:
            raise VerificationError("wrong_occurrence", "the prompt is for another occurrence")
        if self.verifier is not None:
            if prompt.record is None:
                self._verify_token(self.verifier, prompt.token, at, prompt._subject)
            else:
                approved = getattr(prompt, "approved_call", None)
                self._recorded(self.verifier, prompt.record, at, prompt._subject, approved)
            if isinstance(request, pb.FindRequest):
                self._check_bound(self.verifier, request.token, at, prompt._subject)
        return prompt

    def prompts(self, response: Any, request: Any) -> list[PromptT]:
        return [self.prompt(message, request) for message in response.prompts]

    def found(self, response: Any, request: pb.FindRequest | pb.GetRequest) -> PromptT | None:
        return None if response.prompt is None else self.prompt(response.prompt, request)

    def outcome(self, response: Any, request: Any, choice: Answer | Decision | None) -> Outcome:
        """`choice` is None for a vote, whose record speaks for all the voters."""
        with bad_response():
            outcome = messages.read_outcome(response)
        if self.verifier is not None and outcome.record is not None:
            at, subject = messages.read_occurrence(request.occurrence), outcome._subject
            found = self._recorded(
                self.verifier, outcome.record, at, subject, outcome.approved_call
            )
            self._check_bound(self.verifier, request.token, at, subject)
            if outcome.persisted and choice is not None:
                responder = messages.read_responder(request.responder)
                if found != self._sent(choice, subject, responder):
                    raise VerificationError("wrong_request", "the record is not of the reply sent")
        asked = getattr(request, "grant", None)
        if outcome.persisted and len(outcome.grants) != (len(asked.scope_digests) if asked else 0):
            raise CallError("internal", "bad_response", "the grants are not those of the reply")
        return outcome

    def _check_bound(self, verifier: Verifier, token: str, at: Occurrence, subject: Any) -> None:
        """The server names the question or call. The edge's own token ties it to what was shown."""
        if len(token) == compact.CHARS:
            if (
                compact.decode(token)[compact.LOCATOR]
                != bytes.fromhex(at.id)[: compact.LOCATOR_SIZE]
            ):
                raise VerificationError("wrong_occurrence", "the token is for another occurrence")
            return
        try:
            self._verify_token(verifier, token, at, subject)
        except VerificationError as error:
            if error.code != "expired":  # Expiry is checked last, so the binding held.
                raise


class QuestionRpcs(Protocol[QuestionPrompt]):
    prompt_class = QuestionPrompt
    client = connect.QuestionServiceClientSync
    async_client = connect.QuestionServiceClient

    def _read(self, message: Any) -> QuestionPrompt:
        return messages.read_question_prompt(message)

    def _verify_token(self, verifier: Verifier, token: str, at: Occurrence, subject: Any) -> None:
        verifier.verify_answer_token(token, at, subject)

    def _recorded(
        self,
        verifier: Verifier,
        record: str,
        at: Occurrence,
        subject: Any,
        approved: ToolCall | None,
    ) -> object:
        answer = verifier.verify_answer(record, at, subject)
        return answer.state, answer.indices, answer.text, answer.responder

    def _sent(self, choice: Answer, subject: Question, responder: Responder | None) -> object:
        return choice.state, choice.indices, choice.text, responder


class ApprovalRpcs(Protocol[ApprovalPrompt]):
    prompt_class = ApprovalPrompt
    client = connect.ApprovalServiceClientSync
    async_client = connect.ApprovalServiceClient

    def _read(self, message: Any) -> ApprovalPrompt:
        return messages.read_approval_prompt(message)

    def _verify_token(self, verifier: Verifier, token: str, at: Occurrence, subject: Any) -> None:
        verifier.verify_approval_token(token, at, subject)

    def _recorded(
        self,
        verifier: Verifier,
        record: str,
        at: Occurrence,
        subject: Any,
        approved: ToolCall | None,
    ) -> object:
        decision = verifier.audit_decision(record, at, subject, approved_call=approved)
        if decision.verdict == "approve" and approved is None:
            raise VerificationError("wrong_request", "the approved call was left out")
        return decision.verdict, approved, decision.reason, decision.responder

    def _sent(self, choice: Decision, subject: ToolCall, responder: Responder | None) -> object:
        return choice.verdict, approved_call(subject, choice), choice.reason, responder


def live_grants(response: pb.ListGrantsResponse, request: pb.ListGrantsRequest) -> list[LiveGrant]:
    """They are not verified: a grant under a key that this edge lacks must still be revocable."""
    with bad_response():
        grants = list(map(messages.read_live_grant, response.grants))
    for grant in grants:
        _check_place(grant.occurrence, request)
    return grants


def _check_place(at: Occurrence, request: Any) -> None:
    for name in ("tenant_id", "conversation_id"):
        asked = messages.optional(request, name) if hasattr(request, name) else None
        if asked not in (None, getattr(at, name)):
            raise VerificationError("wrong_occurrence", f"the reply is for another {name}")


@contextlib.contextmanager
def bad_response() -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise CallError("internal", "bad_response", f"the server sent a bad {error}") from None
