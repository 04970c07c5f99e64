"""Pause a run, record one signed decision, and resume the run once.

A `Worker` runs beside the tools and holds public keys only. A `ControlPlane` holds the signer.
They share nothing but a store.
"""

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
from answerseal.service._archive import export_records, purge, tenant_ids
from answerseal.service._control_plane import AsyncControlPlane, ControlPlane
from answerseal.service._log import LogReader
from answerseal.service._log_export import export_log
from answerseal.service._store import Store, open_store
from answerseal.service._workers import AsyncWorker, Worker

__all__ = [
    "ApprovalPrompt",
    "ApprovalState",
    "AsyncControlPlane",
    "AsyncWorker",
    "ClaimError",
    "ConflictError",
    "ControlPlane",
    "LiveGrant",
    "LogReader",
    "NotAllowedError",
    "Outcome",
    "QuestionPrompt",
    "QuestionState",
    "Request",
    "RequestContext",
    "Resume",
    "Run",
    "RunError",
    "ServiceError",
    "Store",
    "StoreError",
    "Worker",
    "export_log",
    "export_records",
    "open_store",
    "purge",
    "tenant_ids",
]
