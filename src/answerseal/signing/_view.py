"""A keyring's keys at one moment, laid out for signing and verifying."""

from answerseal._verification.key_set import key_set_of
from answerseal.signing._key import SigningKey
from answerseal.signing._rotation import Slots


class View:
    """A view is replaced whole and never changed, so any thread can read one without a lock."""

    __slots__ = ("active", "by_hint", "public", "slots")

    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        [self.active] = [slot.key for slot in slots if slot.key and slot.state == "active"]
        live = [slot.key for slot in slots if slot.key]
        self.by_hint: dict[bytes, list[SigningKey]] = {}
        for key in live:
            if key.compact_secret is not None:
                self.by_hint.setdefault(key.hint, []).append(key)
        self.public = key_set_of(
            (key.public for key in live),
            (slot.public for slot in slots if slot.state == "retired"),
            (slot.kid for slot in slots if slot.state == "revoked"),
        )
