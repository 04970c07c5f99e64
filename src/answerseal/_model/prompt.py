"""What a server sends to an edge, and what the edge sends back (section 12 of docs/format.md)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._model.answer import Answer, misfit
from answerseal._model.decision import Decision
from answerseal._model.occurrence import Occurrence
from answerseal._model.question import Question
from answerseal._model.responder import Responder
from answerseal._model.tool_call import ToolCall
from answerseal._model.value import Value

V = TypeVar("V", bound=Value)


@dataclass(frozen=True, kw_only=True)
class Prompt(Value):
    """A question or a call to show, with the server's token. `Signer.mint_prompt` makes one.

    Exactly one of `question` and `call` is set. Show it only once `Verifier.verify_prompt` passes.
    """

    occurrence: Occurrence
    question: Question | None = None
    call: ToolCall | None = None
    token: str = field(repr=False)

    _name = "prompt"
    _required = ("occurrence", "token")
    _optional = ("question", "call")

    def __post_init__(self) -> None:
        fields.instance("occurrence", self.occurrence, Occurrence)
        _artifact("token", self.token)
        if (self.question is None) == (self.call is None):
            raise InvalidInputError("prompt", "must have either a question or a call")
        if self.question is None:
            fields.instance("call", self.call, ToolCall)
        else:
            fields.instance("question", self.question, Question)

    def reply(
        self,
        choice: Answer | Decision,
        *,
        responder: Responder | None = None,
        assertion: str | None = None,
    ) -> "Reply":
        """A person's reply to send back: an `Answer` to a question, or a `Decision` on a call.

        With a decision, an edge may name the `responder`, and vouch for them with an `assertion`.
        """
        answer = decision = None
        if self.question is None:
            decision = fields.instance("choice", choice, Decision)
        else:
            answer = fields.instance("choice", choice, Answer)
        reply = Reply(
            occurrence=self.occurrence,
            token=self.token,
            answer=answer,
            decision=decision,
            responder=responder,
            assertion=assertion,
        )
        if self.question and answer and (problem := misfit(self.question, **vars(answer))):
            raise InvalidInputError("choice", problem)
        return reply

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Raises `InvalidInputError` for a missing, unknown or invalid member."""
        return cls(
            token=cls._members(data)["token"],
            occurrence=Occurrence.from_dict(data["occurrence"]),
            question=_read(Question, data),
            call=_read(ToolCall, data),
        )


@dataclass(frozen=True, kw_only=True)
class Reply(Value):
    """What a person chose, as an edge sends it back. Nothing in it is verified yet.

    Exactly one of `answer` and `decision` is set, and never to a time-out or a cancellation. Look
    up your own question or call by `occurrence`, and give both to `Signer.sign_reply`.
    """

    occurrence: Occurrence
    token: str = field(repr=False)
    answer: Answer | None = None
    decision: Decision | None = None
    responder: Responder | None = None
    assertion: str | None = field(default=None, repr=False)

    _name = "reply"
    _required = ("occurrence", "token")
    _optional = ("answer", "decision", "responder", "assertion")

    def __post_init__(self) -> None:
        fields.instance("occurrence", self.occurrence, Occurrence)
        _artifact("token", self.token)
        if (self.answer is None) == (self.decision is None):
            raise InvalidInputError("reply", "must have either an answer or a decision")
        if self.answer is None:
            fields.instance("decision", self.decision, Decision)._check_is_a_persons()
        else:
            fields.instance("answer", self.answer, Answer)._check_is_a_persons()
        if self.responder is None and self.assertion is None:
            return
        # Anyone can write a name into a reply, so one counts only with an edge's signature.
        if self.responder is None or self.assertion is None or self.decision is None:
            problem = "takes a responder only with an assertion, and both only with a decision"
            raise InvalidInputError("reply", problem)
        fields.instance("responder", self.responder, Responder)
        _artifact("assertion", self.assertion)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Raises `InvalidInputError` for a missing, unknown or invalid member."""
        return cls(
            token=cls._members(data)["token"],
            occurrence=Occurrence.from_dict(data["occurrence"]),
            answer=_read(Answer, data),
            decision=_read(Decision, data),
            responder=_read(Responder, data),
            assertion=data.get("assertion"),
        )


def _artifact(name: str, text: object) -> None:
    fields.text(name, text, _limits.ARTIFACT_CHARS, required=True)


def _read(kind: type[V], data: Mapping[str, Any]) -> V | None:
    member = data.get(kind._name)
    return None if member is None else kind.from_dict(member)
