"""The clients with which edges and workers call the control plane. Needs the `[dialer]` extra."""

from answerseal._wire.grants import LiveGrant
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt, RequestContext
from answerseal._worker.errors import (
    ClaimError,
    ConflictError,
    NotAllowedError,
    RunError,
    ServiceError,
    StoreError,
)
from answerseal._worker.values import ApprovalState, QuestionState, Request, Resume, Run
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
    "ApprovalState",
    "AsyncApprovalDialer",
    "AsyncLogDialer",
    "AsyncQuestionDialer",
    "AsyncRemoteWorker",
    "CallError",
    "ClaimError",
    "ConflictError",
    "InvalidAddressError",
    "InvalidBearerError",
    "LiveGrant",
    "LogDialer",
    "NotAllowedError",
    "Outcome",
    "QuestionDialer",
    "QuestionPrompt",
    "QuestionState",
    "RemoteWorker",
    "Request",
    "RequestContext",
    "Resume",
    "Run",
    "RunError",
    "ServiceError",
    "StoreError",
]
