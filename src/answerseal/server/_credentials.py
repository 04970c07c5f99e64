"""What edges' and workers' credentials share: a name, some tenants, and a secret kept as a hash."""

import json
import re
import secrets
import time
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._worker import arguments
from answerseal.service._store.credentials import Credentials

# How long a server may trust a look-up. `revoke` waits this out, so that it holds on return.
CACHE_SECONDS = 0.25

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_TENANTS = 1000


def check_name(name: object) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidInputError("name", "must be 1 to 64 letters, digits, dots, dashes or _")


def check_tenants(tenants: Sequence[str]) -> list[str]:
    allowed = list(map(arguments.tenant, fields.sequence("tenants", tenants, _TENANTS)))
    if not allowed:
        raise InvalidInputError("tenants", 'must not be empty; "" is the default tenant')
    return list(dict.fromkeys(allowed))


def hash_secret(secret: bytes) -> bytes:
    # A secret is 256 random bits: it needs no salt or stretching, and the timing of a look-up by
    # its hash tells nothing about it.
    return sha256(secret).digest()


def add(table: Credentials, name: str, prefix: str, settings: dict[str, Any]) -> str:
    """Register a credential, and give its secret."""
    secret = prefix + secrets.token_hex(32)
    if not table.add(name, hash_secret(secret.encode()), json.dumps(settings)):
        raise InvalidInputError("name", f"{name} exists; revoke it, or use another name")
    return secret


def revoke(table: Credentials, name: str) -> None:
    check_name(name)
    if not table.revoke(name, int(time.time())):
        raise InvalidInputError("name", f"there is no {table.role} named {name}")
    time.sleep(CACHE_SECONDS)


def keep(table: Credentials, name: str) -> None:
    check_name(name)
    if not table.keep(name):
        raise InvalidInputError("name", f"no {table.role} named {name} is suspended in this store")
