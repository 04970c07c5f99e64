"""Whether an Ed25519 signature holds, by libsodium's strict rules.

libsodium itself decides, unless the package answerseal-accel is installed. Then a key that is used
often gets a table there, which gives the same verdicts in a third of the time.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Protocol

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

from answerseal._version import __version__

# A table takes 640 KiB, and as long to build as about 20 of libsodium's checks.
MOST_TABLES = 32
EARNED_AT = 64
PERIOD = 32_768

_PACKAGE = "answerseal_accel"


def by_libsodium(signed: bytes, public: bytes) -> bool:
    """`signed` is the signature, then what it signs."""
    try:
        crypto_sign_open(signed, public)
    except BadSignatureError:
        return False
    return True


class KeyTable(Protocol):
    def holds(self, signed: bytes) -> bool: ...


class Tables:
    """Gives a key a table at its `earned_at`th use, if there is room. libsodium serves the rest.

    After `period` checks that found no table, all tables and counts are dropped. That makes room
    for new keys, and bounds both the counts and the share of time that goes into building.

    There is no lock, so a fork cannot inherit a held one. Threads that race can lose a count, or
    build a table that is not kept. Neither changes a verdict.
    """

    def __init__(
        self, build: Callable[[bytes], KeyTable], earned_at: int = EARNED_AT, period: int = PERIOD
    ) -> None:
        self._build, self._earned_at, self._period = build, earned_at, period
        self._tables: dict[bytes, KeyTable] = {}
        self._uses: dict[bytes, int] = {}
        self._misses = 0

    def holds(self, signed: bytes, public: bytes) -> bool:
        table = self._tables.get(public)
        if table is None:
            if self._misses >= self._period:
                self._tables, self._uses, self._misses = {}, {}, 0
            self._misses += 1
            uses = self._uses[public] = self._uses.get(public, 0) + 1
            if uses < self._earned_at or len(self._tables) >= MOST_TABLES:
                return by_libsodium(signed, public)
            table = self._build(public)
            if len(self._tables) < MOST_TABLES:  # Other threads may have filled it meanwhile.
                self._tables[public] = table
        return table.holds(signed)


def _choose(setting: str) -> tuple[Callable[[bytes, bytes], bool], str]:
    """The check that this process uses, and its description."""
    if setting == "0":
        return by_libsodium, "libsodium (ANSWERSEAL_ACCEL is 0)"
    if setting not in ("", "1", "eager"):
        return _fall_back("ANSWERSEAL_ACCEL is not 0, 1 or eager", "set it to one of those")
    remedy = "reinstall both packages together, or uninstall answerseal-accel"
    try:
        package = import_module(_PACKAGE)
        version, build = package.__version__, package.Table
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == _PACKAGE:
            return by_libsodium, "libsodium (answerseal-accel is not installed)"
        return _fall_back("answerseal-accel failed to load", f"{error!r}; {remedy}")
    if version != __version__:
        return _fall_back(f"answerseal-accel is version {version}, not {__version__}", remedy)
    if setting == "eager":  # Each key gets a table at its first use.
        return Tables(build, 1, MOST_TABLES).holds, f"answerseal-accel {version} (eager)"
    return Tables(build).holds, f"answerseal-accel {version}"


def _fall_back(cause: str, remedy: str) -> tuple[Callable[[bytes, bytes], bool], str]:
    import logging

    message = "answerseal verifies with libsodium, because %s: %s"
    logging.getLogger("answerseal.accel").warning(message, cause, remedy)
    return by_libsodium, f"libsodium ({cause})"


holds, IN_USE = _choose(os.environ.get("ANSWERSEAL_ACCEL", "").strip())
