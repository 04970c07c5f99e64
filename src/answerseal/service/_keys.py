"""A control plane's keys: its keyring, less every key that the store has seen revoked.

A keyring is a file, and an older copy can be put back. The store remembers each revocation, so a
revoked key is never published, believed or signed with again.
"""

from typing import NamedTuple

from answerseal._errors import InvalidInputError
from answerseal._verification.key_set import KeySet, KeysUnavailableError, with_revoked
from answerseal.service._store import OpenStore
from answerseal.signing import Keyring


class _Compared(NamedTuple):
    held: KeySet  # as the keyring had them
    public: KeySet
    outdated: frozenset[str]  # the keys that only the store knows to be revoked


class Keys:
    def __init__(self, store: OpenStore, keyring: Keyring) -> None:
        self._store, self._keyring = store, keyring
        self._compared: _Compared | None = None

    def compare(self) -> _Compared:
        """Tell the store of the keyring's revocations, and learn of other replicas'."""
        held = self._keyring.public_keys()
        usable = {*held.kids, *held.retired_kids}
        outdated = frozenset(usable & self._store.signers.note(usable, held.revoked_kids))
        self._compared = _Compared(held, with_revoked(held, outdated), outdated)
        return self._compared

    def are_compared(self) -> bool:
        """If so, `public` needs no word with the store."""
        return self._compared is not None and self._compared.held is self._keyring.public_keys()

    def public(self) -> KeySet:
        return self._current().public

    def keys_for(self, kid: str) -> KeySet:
        return self._current().public

    def check_active(self) -> None:
        """Raise `KeysUnavailableError` if the key that would sign has been revoked."""
        if (outdated := self._current().outdated) and self._keyring.active_kid in outdated:
            raise KeysUnavailableError(
                f"key {self._keyring.active_kid} was revoked, and this older keyring still signs "
                "with it. Put the latest keyring back, or run `answerseal keys revoke --all-live`"
            )

    def _current(self) -> _Compared:
        return self._compared if self._compared and self.are_compared() else self.compare()


def refuse_a_stranger(store: OpenStore, keyring: Keyring | None) -> None:
    """Raise if the store is in use under other keys. None stands for a keyring yet to be made."""
    in_use, held = store.signers.in_use(), keyring.list_keys() if keyring else ()
    if in_use and in_use.isdisjoint(key.kid for key in held):
        which = "this keyring lacks it" if keyring else "there is no keyring here"
        raise InvalidInputError(
            "keyring",
            f"the store is in use under key {min(in_use)}, and {which}. Name its keyring with "
            "--keyring. If that is lost, run `answerseal keygen keyring.json --after jwks.json`, "
            "or give `serve` --new-key if the public keys are lost too",
        )
