"""Private keys, and the signers that use them."""

from answerseal._verification.key_set import KeysUnavailableError
from answerseal.signing._edge import EdgeKey, EdgeSigner
from answerseal.signing._key import SigningBackend
from answerseal.signing._keyring import KeyInfo, Keyring
from answerseal.signing._signer import Signer

__all__ = [
    "EdgeKey",
    "EdgeSigner",
    "KeyInfo",
    "Keyring",
    "KeysUnavailableError",
    "Signer",
    "SigningBackend",
]
