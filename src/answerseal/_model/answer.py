"""A person's unsigned choice on a question, and the rules that a question sets for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, get_args

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._model.question import Question
from answerseal._model.value import Value

AnswerState: TypeAlias = Literal["answered", "declined", "timed_out", "cancelled"]
STATES: tuple[AnswerState, ...] = get_args(AnswerState)


@dataclass(frozen=True)
class Answer(Value):
    """A choice, not yet signed. Make one with `select`, `write` or `decline`."""

    state: AnswerState
    indices: tuple[int, ...] = ()
    text: str | None = None

    _name = "answer"
    _required = ("state",)
    _optional = ("indices", "text")

    def __post_init__(self) -> None:
        state = fields.one_of("state", self.state, STATES)
        given = fields.sequence("indices", self.indices, _limits.OPTIONS)
        indices = sorted(fields.integer("indices", i, 0, _limits.OPTIONS - 1) for i in given)
        if len(set(indices)) < len(indices):
            raise InvalidInputError("indices", "names an option twice")
        text = self.text
        if text is not None:
            text = fields.text("text", text, _limits.LONG_TEXT_BYTES, required=True)
        if state == "answered" and not (indices or text):
            raise InvalidInputError("indices", "an answer needs an option's index, or text")
        if state != "answered" and (indices or text):
            raise InvalidInputError("state", f"a {state} answer takes no indices and no text")
        vars(self).update(state=state, indices=tuple(indices), text=text)

    @classmethod
    def select(cls, *indices: int, text: str | None = None) -> Self:
        """Choose options by index. Text may go with them where the question is `multiple`."""
        return cls("answered", indices, text)

    @classmethod
    def write(cls, text: str) -> Self:
        """Answer in free text."""
        return cls("answered", (), fields.text("text", text, _limits.LONG_TEXT_BYTES))

    @classmethod
    def decline(cls) -> Self:
        """Choose not to answer."""
        return cls("declined")

    @classmethod
    def time_out(cls) -> Self:
        """The server's word that nobody answered in time. Signing adds the question's default."""
        return cls("timed_out")

    @classmethod
    def cancel(cls) -> Self:
        """The server's word that the question was withdrawn."""
        return cls("cancelled")

    def _check_is_a_persons(self) -> None:
        if self.state not in ("answered", "declined"):
            raise InvalidInputError("state", f"only the server may record {self.state}")


def default_indices(question: Question) -> list[int]:
    return [] if question.default is None else [question.default]


def misfit(question: Question, state: str, indices: Sequence[int], text: str | None) -> str | None:
    """Why `question` disallows a well-formed answer, or None. Signing and verifying share this."""
    if state == "timed_out" and list(indices) != default_indices(question):
        return "a time-out takes the question's default and nothing else"
    if indices and indices[-1] >= len(question.options):
        return f"the question has no option {indices[-1]}"
    if text is not None and not question.allow_text:
        return "the question takes no text"
    if len(indices) + (text is not None) > 1 and not question.multiple:
        return "the question takes one choice only"
    return None
