"""Tool arguments as JSON text. We accept what the `rfc8785` package does, with the same bytes."""

import json
import re

import rfc8785

from answerseal import InvalidInputError, ToolCall, canonical_json
from answerseal.vectors._cases import arguments
from tools.fuzz.common import as_text

# rfc8785 refuses big integers, so they cross it as strings that carry this mark.
_MARK = "integer-6f1d0c52b7e94a38:"
_MARKED = re.compile(f'"{_MARK}(-?[0-9]+)"')


def seeds():
    texts = (case["input"]["call"]["args"] for case in arguments.cases())
    return (text.encode() for text in texts if len(text) < 2048)


def run(data):
    text = as_text(data)
    expected = _reference(text)
    try:
        call = ToolCall("tool", text)
    except InvalidInputError as error:
        message = str(error)
    else:
        assert call.args_json == expected, (call.args_json, expected)
        assert ToolCall("tool", call.args_json) == call, "the canonical text is not a fixed point"
        assert canonical_json(json.loads(text.strip() or "{}")).decode() == expected
        return
    assert expected is None, f"refused good arguments: {message}"
    assert message.isprintable(), f"a message holds raw input: {message!r}"


def _reference(text):
    """The canonical text, or None where the format refuses the arguments."""
    try:
        value = json.loads(text.strip(" \t\r\n") or "{}", object_pairs_hook=_once, parse_int=_exact)
        if not isinstance(value, dict) or _depth(value) > 128:
            return None
        return _MARKED.sub(r"\1", rfc8785.dumps(value).decode())
    except (ValueError, RecursionError):
        return None


def _once(pairs):
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a duplicate key")
    return dict(pairs)


def _exact(digits):
    if len(digits.lstrip("-")) > 1000:
        raise ValueError("too many digits")
    return int(digits) if abs(int(digits)) < 2**53 else _MARK + digits


def _depth(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
