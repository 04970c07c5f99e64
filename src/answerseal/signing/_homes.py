"""Where a keyring's keys live: in memory, or in a file that the keyring follows.

Both homes give the current `View` and apply changes. A file has three rules:

1. It is read again on use, at most once a second.
2. A change is made to what the file holds under its lock, not to what was last read.
3. While it is missing or damaged, the last good keys serve for 5 minutes, and then none do.
"""

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from answerseal import _files
from answerseal._elapsed import elapsed
from answerseal._errors import InvalidInputError
from answerseal._verification import key_file
from answerseal._verification.key_set import KeysUnavailableError
from answerseal.signing import _keyring_format, _storage
from answerseal.signing._key import SigningBackend
from answerseal.signing._rotation import Slots
from answerseal.signing._view import View

RECHECK_SECONDS = 1.0
# How long the last good keys outlast their file. A file that cannot be read may hide a revocation.
GRACE_SECONDS = 300.0

Change: TypeAlias = Callable[[Slots], Slots]


class InMemory:
    def __init__(self, slots: Slots) -> None:
        self.view = View(slots)
        self._lock = threading.Lock()

    def current(self) -> View:
        return self.view

    def change(self, change: Change) -> Slots:
        with self._lock:
            self.view = View(change(self.view.slots))
            return self.view.slots


class InFile:
    """`view` holds the keys in `content`, which was read from `path` at the time `read_at`."""

    def __init__(
        self,
        path: _files.StrPath,
        content: bytes,
        view: View,
        read_at: float,
        password: str | bytes | None,
        backends: Mapping[bytes, SigningBackend],
    ) -> None:
        # Links stay unresolved, because Kubernetes updates a secret by moving one.
        name = os.fsdecode(path)
        self._path = name if os.path.isabs(name) else os.path.join(os.getcwd(), name)
        self.view, self._content = view, content
        self._password, self._backends = password, backends
        self._confirmed = read_at  # when the file last matched the view
        self._due = read_at + RECHECK_SECONDS
        self._problem: str | None = None
        self._lock = threading.Lock()

    def current(self) -> View:
        if elapsed() >= self._due:
            self._read_again()
        return self.view

    def change(self, change: Change) -> Slots:
        with _storage.locked(self._path):
            document = self._document(_files.read_bytes(self._path, "keyring"))
            before = _keyring_format.read(document, self._backends)
            if not _keyring_format.is_keyring(document):
                problem = "is a lone key, which is never rewritten; make a keyring of it with"
                raise InvalidInputError("keyring", f"{problem} `answerseal keygen NEW --from FILE`")
            slots = change(before)
            if slots != before:
                _storage.rewrite_secret(self._path, _keyring_format.write(slots))
        self._read_again(at_once=True)
        return slots

    def is_at(self, path: _files.StrPath) -> bool:
        try:
            return os.path.samefile(path, self._path)
        except (OSError, TypeError, ValueError):
            return False

    def rewrite(self, path: _files.StrPath) -> None:
        """Save over the followed file, without losing a key that another command just added."""
        with _storage.locked(path):
            self._read_again(at_once=True)
            _storage.rewrite_secret(path, _keyring_format.write(self.view.slots))

    def _read_again(self, *, at_once: bool = False) -> None:
        """The file's content is compared, because its times can miss a change."""
        with self._lock:
            now = elapsed()
            if now < self._due and not at_once:
                return
            try:
                content = _files.read_bytes(self._path, "keyring")
                if content != self._content:
                    slots = _keyring_format.read(self._document(content), self._backends)
                    self.view, self._content = View(slots), content
                self._confirmed, self._problem = now, None
            except InvalidInputError as error:
                self._report(str(error))
            if self._problem and now >= self._confirmed + GRACE_SECONDS:
                raise KeysUnavailableError(f"the keyring file is unusable ({self._problem})")
            self._due = min(now + RECHECK_SECONDS, self._confirmed + GRACE_SECONDS)

    def _report(self, problem: str) -> None:
        import logging

        if problem != self._problem:
            message = "the keyring file is unusable, so its keys stop working within %d s (%s)"
            logging.getLogger("answerseal.keys").error(message, GRACE_SECONDS, problem)
        self._problem = problem

    def _document(self, content: bytes) -> dict[str, Any]:
        return key_file.read_private(content, "keyring", self._password)
