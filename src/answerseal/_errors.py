"""The errors that every layer shares."""

from typing import Literal, TypeAlias

Code: TypeAlias = Literal[
    "too_large",
    "malformed",
    "wrong_domain",
    "unknown_key",
    "revoked_key",
    "retired_key",
    "bad_signature",
    "wrong_occurrence",
    "wrong_request",
    "not_approved",
    "not_yet_valid",
    "expired",
    "wrong_origin",
    "user_not_verified",
    "wrong_approver",
    "quorum_not_met",
    "wrong_log",
    "not_included",
    "not_consistent",
]


class AnswersealError(Exception):
    """The base of every error that answerseal raises. No message holds a secret or a token."""


class InvalidInputError(AnswersealError, ValueError):
    """The caller's mistake. `field` names the argument, or the path within it."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}"


class VerificationError(AnswersealError):
    """The peer's artifact was refused. `code` names the first check that failed."""

    def __init__(self, code: Code, detail: str) -> None:
        super().__init__(code, detail)
        self.code: Code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"
