"""Keeping a server's jwks.json current, for the workers that read it."""

import contextlib
import logging
import os
from collections.abc import Callable

from answerseal import AnswersealError, InvalidInputError, KeySet
from answerseal.cli._home import KEYRING
from answerseal.cli._key_options import all_kids, refuse_an_older_keyring
from answerseal.signing._storage import write_public

log = logging.getLogger("answerseal.server")


class Publisher:
    """It writes the file at once, and again when it is called after the keys have changed."""

    def __init__(self, public_keys: Callable[[], KeySet], path: str) -> None:
        self._public_keys, self._path = public_keys, path
        self._written: KeySet | None = None
        if os.path.lexists(path):
            with contextlib.suppress(InvalidInputError):
                self._written = KeySet.load(path)
            if self._written is None or not all_kids(self._written) & all_kids(public_keys()):
                problem = f"is not {KEYRING}'s; name its --keyring, or move it away and keep it"
                raise InvalidInputError(path, problem)
        self._publish()

    def _publish(self) -> None:
        keys = self._public_keys()
        if self._written is not None:
            refuse_an_older_keyring(keys, self._written, self._path)
        if keys != self._written or not os.path.lexists(self._path):
            write_public(self._path, keys.to_json())
            self._written = keys

    def __call__(self) -> None:
        try:
            self._publish()
        except AnswersealError as error:
            log.error("%s is out of date: %s", self._path, error)
