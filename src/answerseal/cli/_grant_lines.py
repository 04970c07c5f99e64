"""Grants as lines for a terminal. The caller escapes each line."""

import json
import time
from collections.abc import Iterator, Sequence

from answerseal._model.scope import Scope
from answerseal._wire import grant_words
from answerseal._wire.grants import LiveGrant
from answerseal.cli._output import counted


def covered_by(scopes: Sequence[Scope]) -> Iterator[str]:
    """Each is one line, with the scope's text as JSON, so that it cannot pass for ours."""
    for lead, text, tail in grant_words.lines(scopes):
        quoted = (
            text
            if text is None or lead == grant_words.FIXED
            else json.dumps(text, ensure_ascii=False)
        )
        yield f"{lead}: " + ", ".join(filter(None, [quoted, tail]))


def grant_lines(grant: LiveGrant, name: str) -> Iterator[str]:
    """A live grant, under the `name` by which it can be revoked."""
    left, who = span(grant.expires_at - int(time.time())), grant_words.giver(grant.responder)
    yield f"{name} {left} left, {counted(grant.uses, 'use')}, given by {who}"
    yield from (f"  + {line}" for line in covered_by([grant.scope]))
    yield f"  + Conversation: {json.dumps(grant.scope.conversation_id[:80], ensure_ascii=False)}"


def span(seconds: int) -> str:
    for unit, size in ("d", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{max(0, seconds)} s"
