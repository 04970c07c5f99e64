"""Grants: a person's signed "allow this again", for one scope and a limited time."""

from answerseal._model.grant_offer import GrantOffer
from answerseal._model.scope import Scope
from answerseal.grants._verifier import AuditedGrant, GrantVerifier, VerifiedGrant

__all__ = ["AuditedGrant", "GrantOffer", "GrantVerifier", "Scope", "VerifiedGrant"]
