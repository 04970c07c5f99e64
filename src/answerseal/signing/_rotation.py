"""The states of a key, and every change between them. No I/O.

staged -> active <-> previous -> retired; staged -> retired; any -> revoked
"""

import time
from collections.abc import Collection
from typing import Literal, NamedTuple, TypeAlias, get_args

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal.signing._key import PrivateKey, SigningKey

State: TypeAlias = Literal["staged", "active", "previous", "retired", "revoked"]
STATES: tuple[State, ...] = get_args(State)
LIVE = ("staged", "active", "previous")

# The longest lifetime, and a margin for servers that saw the change late or whose clocks differ.
DRAIN_SECONDS = _limits.TTL + _limits.LEEWAY


class Slot(NamedTuple):
    """One key of a keyring. Only a live one has `key`, and a revoked one has no `public`."""

    kid: str
    state: State
    since: int
    public: bytes = b""
    key: SigningKey | None = None


Slots: TypeAlias = tuple[Slot, ...]


def live(key: SigningKey, state: State, now: int) -> Slot:
    return Slot(key.kid, state, now, key.public, key)


def stage(slots: Slots, key: SigningKey, now: int) -> Slots:
    for slot in slots:
        if slot.kid == key.kid:
            raise InvalidInputError("key", f"{key.kid} is in the keyring already, as {slot.state}")
    # One place is kept free, so that the active key can still be revoked and replaced.
    if len(slots) >= _limits.KEYS - 1:
        raise _full()
    return (*slots, live(key, "staged", now))


def activate(slots: Slots, kid: str | None, now: int) -> Slots:
    if kid is None:
        staged = [slot for slot in slots if slot.state == "staged"]
        if len(staged) != 1:
            problem = "several keys are staged; name one" if staged else "stage a key first"
            raise InvalidInputError("kid", problem)
        kid = staged[0].kid
    chosen = _find(slots, kid)
    if chosen.state == "active":
        return slots
    if chosen.state not in LIVE:
        raise InvalidInputError("kid", f"{kid} is {chosen.state}, and can never sign again")
    for slot in slots:
        if slot.state == "active":
            slots = _put(slots, slot._replace(state="previous", since=now))
    return _put(slots, chosen._replace(state="active", since=now))


def retire(slots: Slots, kid: str, now: int, force: bool) -> Slots:
    slot = _find(slots, kid)
    if slot.state == "retired":
        return slots
    if slot.state == "active":
        raise InvalidInputError("kid", f"{kid} is the active key; activate another first")
    if slot.state == "revoked":
        raise InvalidInputError("kid", f"{kid} is revoked, which cannot be undone")
    if slot.state == "previous" and now < slot.since + DRAIN_SECONDS and not force:
        raise InvalidInputError(
            "kid",
            f"what {kid} signed may be live until {utc(slot.since + DRAIN_SECONDS)}; wait, or "
            "retire it with force (--force) and have those tokens and approvals refused",
        )
    return _put(slots, Slot(kid, "retired", now, slot.public))


def revoke(slots: Slots, kids: Collection[str], now: int) -> Slots:
    if not kids:
        raise InvalidInputError("kid", "name at least one key")
    [signing] = [slot for slot in slots if slot.state == "active"]
    for kid in kids:
        if _find(slots, kid).state != "revoked":
            slots = _put(slots, Slot(kid, "revoked", now))
    if signing.kid not in kids:
        return slots
    if staged := [slot for slot in slots if slot.state == "staged"]:
        return activate(slots, staged[0].kid, now)  # the one that most verifiers already have
    if not isinstance(signing.key, PrivateKey):
        problem = "the active key lives in a backend, so none can be made to replace it"
        raise InvalidInputError("kid", f"{problem}; stage its successor first")
    if len(slots) >= _limits.KEYS:
        raise _full()
    return (*slots, live(PrivateKey.generate(), "active", now))


def utc(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _find(slots: Slots, kid: str) -> Slot:
    fields.instance("kid", kid, str)
    for slot in slots:
        if slot.kid == kid:
            return slot
    # Not echoed: a private key pasted by mistake has the very shape of a key id.
    raise InvalidInputError("kid", "no key has that id; `answerseal keys list` shows them")


def _put(slots: Slots, new: Slot) -> Slots:
    return tuple(new if slot.kid == new.kid else slot for slot in slots)


def _full() -> InvalidInputError:
    return InvalidInputError("keyring", f"is full: a key set has {_limits.KEYS:,} keys at most")
