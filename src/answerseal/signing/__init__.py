"""Private keys, and the signers that use them."""

from answerseal.signing._edge import EdgeKey, EdgeSigner
from answerseal.signing._keyring import Keyring
from answerseal.signing._signer import Signer

__all__ = ["EdgeKey", "EdgeSigner", "Keyring", "Signer"]
