"""What a dialer sends, and how it checks what comes back. There is no I/O here."""

import contextlib
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from answerseal import _limits
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import compact
from answerseal._model import Answer, Decision, Occurrence, Question, Responder, ToolCall, fields
from answerseal._model.decision import approved_call
from answerseal._verification.verifier import Verifier
from answerseal._wire import messages
from answerseal._wire.generated import control_plane_connect as connect
from answerseal._wire.generated import control_plane_pb as pb
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.dialer._errors import CallError

PromptT = TypeVar("PromptT", QuestionPrompt, ApprovalPrompt)


class Protocol(ABC, Generic[PromptT]):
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
        with _bad_response():
            prompt = self._read(message)
        at = prompt.occurrence
        for name in ("tenant_id", "conversation_id"):
            if hasattr(request, name) and messages.optional(request, name) not in (
                None,
                getattr(at, name),
            ):
                raise VerificationError("wrong_occurrence", f"the prompt has another {name}")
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

    def found(self, response: Any, request: pb.FindRequest) -> PromptT | None:
        return None if response.prompt is None else self.prompt(response.prompt, request)

    def outcome(self, response: Any, request: Any, choice: Answer | Decision) -> Outcome:
        with _bad_response():
            outcome = messages.read_outcome(response)
        if self.verifier is not None and outcome.record is not None:
            at, subject = messages.read_occurrence(request.occurrence), outcome._subject
            found = self._recorded(
                self.verifier, outcome.record, at, subject, outcome.approved_call
            )
            self._check_bound(self.verifier, request.token, at, subject)
            responder = messages.read_responder(request.responder)
            if outcome.persisted and found != self._sent(choice, subject, responder):
                raise VerificationError("wrong_request", "the record is not of the reply sent")
        return outcome

    def _check_bound(self, verifier: Verifier, token: str, at: Occurrence, subject: Any) -> None:
        """The server names the question or call. The edge's own token ties it to what was shown."""
        if len(token) == compact.CHARS:
            if compact.decode(token)[compact.LOCATOR] != at._digest[: compact.LOCATOR_SIZE]:
                raise VerificationError("wrong_occurrence", "the token is for another occurrence")
            return
        try:
            self._verify_token(verifier, token, at, subject)
        except VerificationError as error:
            if error.code != "expired":  # the last check, so the binding held
                raise


class Questions(Protocol[QuestionPrompt]):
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


class Approvals(Protocol[ApprovalPrompt]):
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


def scope(conversation_id: str | None, tenant_id: str | None) -> dict[str, Any]:
    if conversation_id is not None:
        fields.text("conversation_id", conversation_id, _limits.ID_BYTES, required=True)
    return {"conversation_id": conversation_id, "tenant_id": _tenant(tenant_id)}


def turn_page(request: pb.ListPendingRequest, response: Any) -> bool:
    """Point `request` at the next page. False if there is none."""
    if not response.next_page_token:
        return False
    if response.next_page_token == request.page_token:
        raise CallError("internal", "bad_response", "the server gave the same page again")
    request.page_token = response.next_page_token
    return True


def find_request(token: str, tenant_id: str | None) -> pb.FindRequest:
    return pb.FindRequest(token=_artifact("token", token), tenant_id=_tenant(tenant_id))


def watch_request(
    conversation_id: str | None, tenant_id: str | None, after: str | None
) -> pb.WatchRequest:
    cursor = "" if after is None else fields.text("after", after, _limits.TEXT_BYTES, required=True)
    return pb.WatchRequest(cursor=cursor, **scope(conversation_id, tenant_id))


def answer_request(
    occurrence: Occurrence,
    answer: Answer,
    token: str,
    responder: Responder | None,
    submission_id: str | None,
) -> pb.RespondToQuestionRequest:
    return pb.RespondToQuestionRequest(
        answer=messages.write_answer(fields.instance("answer", answer, Answer)),
        **_reply(occurrence, token, responder, submission_id),
    )


def decision_request(
    occurrence: Occurrence,
    decision: Decision,
    token: str,
    responder: Responder | None,
    assertion: str | None,
    submission_id: str | None,
) -> pb.RespondToApprovalRequest:
    return pb.RespondToApprovalRequest(
        decision=messages.write_decision(fields.instance("decision", decision, Decision)),
        assertion=None if assertion is None else _artifact("assertion", assertion),
        **_reply(occurrence, token, responder, submission_id),
    )


def _reply(
    occurrence: Occurrence, token: str, responder: Responder | None, submission_id: str | None
) -> dict[str, Any]:
    if submission_id is None:
        submission_id = secrets.token_hex(16)  # the same in every retry of this reply
    if responder is not None:
        fields.instance("responder", responder, Responder)
    at = fields.instance("occurrence", occurrence, Occurrence)
    return {
        "occurrence": messages.write_occurrence(at),
        "token": _artifact("token", token),
        "responder": messages.write_responder(responder),
        "submission_id": fields.text(
            "submission_id", submission_id, _limits.TEXT_BYTES, required=True
        ),
    }


def _artifact(field: str, text: str) -> str:
    return fields.text(field, text, _limits.ARTIFACT_CHARS, required=True)


def _tenant(tenant_id: str | None) -> str | None:
    return None if tenant_id is None else fields.text("tenant_id", tenant_id, _limits.ID_BYTES)


@contextlib.contextmanager
def _bad_response() -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise CallError("internal", "bad_response", f"the server sent a bad {error}") from None
