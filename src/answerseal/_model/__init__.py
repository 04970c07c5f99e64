"""Frozen values that are valid once made."""

from answerseal._model.answer import Answer, AnswerState
from answerseal._model.decision import Decision, Verdict
from answerseal._model.occurrence import Occurrence
from answerseal._model.prompt import Prompt, Reply
from answerseal._model.question import Option, Question
from answerseal._model.responder import Responder
from answerseal._model.tool_call import ToolCall

__all__ = [
    "Answer",
    "AnswerState",
    "Decision",
    "Occurrence",
    "Option",
    "Prompt",
    "Question",
    "Reply",
    "Responder",
    "ToolCall",
    "Verdict",
]
