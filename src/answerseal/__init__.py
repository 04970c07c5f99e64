"""Sign and verify what people tell AI agents: answers to questions, and approvals of tool calls.

This package holds the values and the verifiers. Private keys live in `answerseal.signing`.
"""

from answerseal._encoding.display import printable
from answerseal._encoding.jcs import canonical_json
from answerseal._errors import AnswersealError, InvalidInputError, VerificationError
from answerseal._model import (
    Answer,
    Decision,
    Occurrence,
    Option,
    Prompt,
    Question,
    Reply,
    Responder,
    ToolCall,
)
from answerseal._verification.edge import EdgePublicKey, EdgeVerifier
from answerseal._verification.key_set import KeySet, KeySource, KeysUnavailableError
from answerseal._verification.results import (
    AuditedDecision,
    VerifiedAnswer,
    VerifiedApproval,
    VerifiedAssertion,
    VerifiedCompactToken,
    VerifiedToken,
)
from answerseal._verification.verifier import Verifier
from answerseal._version import __version__ as __version__

__all__ = [
    "Answer",
    "AnswersealError",
    "AuditedDecision",
    "Decision",
    "EdgePublicKey",
    "EdgeVerifier",
    "InvalidInputError",
    "KeySet",
    "KeySource",
    "KeysUnavailableError",
    "Occurrence",
    "Option",
    "Prompt",
    "Question",
    "Reply",
    "Responder",
    "ToolCall",
    "VerificationError",
    "VerifiedAnswer",
    "VerifiedApproval",
    "VerifiedAssertion",
    "VerifiedCompactToken",
    "VerifiedToken",
    "Verifier",
    "canonical_json",
    "printable",
]
