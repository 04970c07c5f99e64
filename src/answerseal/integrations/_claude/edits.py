"""Notes that lead from an edited call to the request at which a person approved it.

Each run of the hook is a new process, and the model's next call has a new id. So a note is a file.
It holds an id and no arguments, and approves nothing: without it, the call asks anew.
"""

import json
import logging
import os
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from answerseal import _limits

log = logging.getLogger("answerseal.integrations")


def note(key: list[object], call_id: str) -> None:
    try:
        path = _path(key)
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_text(call_id, "utf-8")
    except (OSError, RuntimeError) as error:  # RuntimeError: there is no home folder.
        log.warning("the edited call will ask anew, as its note cannot be written: %s", error)
        return
    for other in path.parent.iterdir():
        with suppress(OSError):
            if other.stat().st_mtime < time.time() - _limits.TTL:
                other.unlink()


def take(key: list[object]) -> str | None:
    with suppress(OSError, RuntimeError, UnicodeError):
        call_id = (path := _path(key)).read_text("utf-8")
        path.unlink()
        return call_id or None
    return None


def _path(key: list[object]) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "answerseal" / "edits" / sha256(json.dumps(key).encode()).hexdigest()
