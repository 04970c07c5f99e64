"""Public keys fetched from the server's JWKS address, for edges and workers."""

from answerseal._verification.key_set import KeysUnavailableError
from answerseal.remote._key_set import RemoteKeySet

__all__ = ["KeysUnavailableError", "RemoteKeySet"]
