"""The clients with which an edge calls the control plane. Needs the `[dialer]` extra."""

from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.dialer._dialers import (
    ApprovalDialer,
    AsyncApprovalDialer,
    AsyncQuestionDialer,
    QuestionDialer,
)
from answerseal.dialer._errors import CallError, InvalidAddressError, InvalidBearerError

__all__ = [
    "ApprovalDialer",
    "ApprovalPrompt",
    "AsyncApprovalDialer",
    "AsyncQuestionDialer",
    "CallError",
    "InvalidAddressError",
    "InvalidBearerError",
    "Outcome",
    "QuestionDialer",
    "QuestionPrompt",
]
