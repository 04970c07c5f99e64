"""A call's result, and what the guard adds to it. All else in it stays as the tool gave it."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from answerseal.integrations._mcp.raw import Raw, dumps, member, members_of, part

Json: TypeAlias = dict[str, Any]
Result: TypeAlias = Json | Raw  # A proxy holds the server's own text.

NOTE = "answerseal_note"
_FOR_THE_MODEL = "io.modelcontextprotocol/model-immediate-response"
# A schema of these keywords alone cannot object to one more member.
_OPEN_KEYWORDS = {"$schema", "$id", "$defs", "definitions", "title", "description", "examples"}
_OPEN_KEYWORDS |= {"type", "properties", "required"}
_NO_FAILURE = "The tool ran. This is marked as an error only so that you are shown the edit."


def refusal(text: str) -> Json:
    """A tool's error rather than the protocol's, so that the model reads it."""
    return {"content": [_block(text)], "isError": True}


def changed(result: Result, changes: Mapping[str, object]) -> Result:
    """A member that is changed to None is left out."""
    members = {**members_of(result), **changes}
    kept = {k: v for k, v in members.items() if v is not None or k not in changes}
    return Raw(dumps(kept)) if isinstance(result, Raw) else kept


def with_text(result: Result, text: str) -> Result:
    content = part(result, "content")
    if isinstance(content, list):
        return changed(result, {"content": [*content, _block(text)]})
    if isinstance(content, Raw) and content.text.startswith("["):
        blocks = filter(None, [content.text[1:-1].strip(), dumps(_block(text))])
        return changed(result, {"content": Raw(f"[{','.join(blocks)}]")})
    return result


def with_note(result: Result, note: str, output_schema: object, *, is_edit: bool) -> Result:
    """Clients show the model `structuredContent` in place of the text, so the note goes in both.

    Where the tool's schema has no room for it, an edit is still too important to lose. An error
    is the one kind of result that clients take without structured content.
    """
    if not note:
        return result
    if part(result, "task") is not None and part(result, "content") is None:
        meta = {**members_of(part(result, "_meta")), _FOR_THE_MODEL: note}
        return changed(result, {"_meta": meta})
    structured = part(result, "structuredContent")
    if structured is None or dumps(structured) == "null":
        return with_text(result, note)
    if dumps(structured).startswith("{") and _has_room(output_schema):
        noted = {**members_of(structured), NOTE: note}
        return with_text(changed(result, {"structuredContent": noted}), note)
    if not is_edit:
        return with_text(result, note)
    told = changed(result, {"structuredContent": None, "isError": True})
    if not member(result, "content"):
        told = changed(told, {"content": [_block(dumps(structured))]})
    return with_text(told, note if member(result, "isError") else f"{note}\n{_NO_FAILURE}")


def _has_room(schema: object) -> bool:
    return all(
        keyword in _OPEN_KEYWORDS
        or keyword.startswith("x-")
        or (keyword == "additionalProperties" and value in (True, {}))
        for keyword, value in members_of(schema).items()
    )


def _block(text: str) -> Json:
    return {"type": "text", "text": text}
