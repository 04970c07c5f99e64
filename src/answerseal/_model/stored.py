"""Tool calls read back from a store, where their arguments are already canonical text.

Canonicalising megabytes of arguments takes seconds, and the service reads a call many times. So a
stored call is only hashed. `checked` does the full work, for a call that is about to run.
"""

from answerseal._model.tool_call import ToolCall, call_digest


def call(name: str, args_json: str) -> ToolCall:
    """Raises `TypeError` or `ValueError` unless both are Unicode text."""
    if type(name) is not str or type(args_json) is not str:
        raise TypeError("a stored call is made of text")
    made = object.__new__(ToolCall)
    digest = call_digest(name, args_json)
    vars(made).update(name=name, args_json=args_json, _digest=digest, _unchecked=True)
    return made


def checked(given: ToolCall) -> ToolCall:
    """The call as its constructor makes it. Text that was not canonical gets another digest."""
    return ToolCall(given.name, given.args_json) if vars(given).get("_unchecked") else given
