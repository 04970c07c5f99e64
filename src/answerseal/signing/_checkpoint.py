"""Signing a log's checkpoint.

This is not public. Whoever signs a checkpoint promises never to sign one that disagrees with it,
and the service is what keeps that promise.
"""

from answerseal._errors import InvalidInputError
from answerseal._format import checkpoint, log
from answerseal.signing._keyring import Keyring


def sign_checkpoint(keyring: Keyring, head: checkpoint.Head) -> tuple[str, str]:
    """The checkpoint under the keyring's active key, and the id of that key."""
    # A fixed form keeps the key from signing any other text.
    if not log.ORIGIN.fullmatch(head.origin):
        raise InvalidInputError("origin", "is not the name of an answerseal log")
    key = keyring._signing_key()
    return checkpoint.write_checkpoint(head, key.public, key.sign), key.kid
