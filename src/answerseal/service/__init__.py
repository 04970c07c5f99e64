"""Pause a run, record one signed decision, and resume the run once.

A `Worker` runs beside the tools and holds public keys only. A `ControlPlane` holds the signer.
They share nothing but a store.
"""

from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.service._api import AsyncControlPlane, AsyncWorker, ControlPlane, Worker
from answerseal.service._archive import export_records, purge
from answerseal.service._errors import (
    ClaimError,
    ConflictError,
    NotAllowedError,
    RunError,
    ServiceError,
    StoreError,
)
from answerseal.service._store import Store, open_store
from answerseal.service._values import ApprovalState, QuestionState, Request, Resume, Run

__all__ = [
    "ApprovalPrompt",
    "ApprovalState",
    "AsyncControlPlane",
    "AsyncWorker",
    "ClaimError",
    "ConflictError",
    "ControlPlane",
    "NotAllowedError",
    "Outcome",
    "QuestionPrompt",
    "QuestionState",
    "Request",
    "Resume",
    "Run",
    "RunError",
    "ServiceError",
    "Store",
    "StoreError",
    "Worker",
    "export_records",
    "open_store",
    "purge",
]
