"""The clients with which edges and workers call the control plane. Needs the `[dialer]` extra."""

from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt, RequestContext
from answerseal.dialer._dialers import (
    ApprovalDialer,
    AsyncApprovalDialer,
    AsyncQuestionDialer,
    QuestionDialer,
)
from answerseal.dialer._errors import CallError, InvalidAddressError, InvalidBearerError
from answerseal.dialer._log_dialers import AsyncLogDialer, LogDialer
from answerseal.dialer._remote_worker import AsyncRemoteWorker, RemoteWorker

__all__ = [
    "ApprovalDialer",
    "ApprovalPrompt",
    "AsyncApprovalDialer",
    "AsyncLogDialer",
    "AsyncQuestionDialer",
    "AsyncRemoteWorker",
    "CallError",
    "InvalidAddressError",
    "InvalidBearerError",
    "LogDialer",
    "Outcome",
    "QuestionDialer",
    "QuestionPrompt",
    "RemoteWorker",
    "RequestContext",
]
