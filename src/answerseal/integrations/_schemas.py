"""Checking arguments against a tool's own schema, without running the tool."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError

from answerseal._errors import InvalidInputError
from answerseal._model import ToolCall


def parse(
    schema: type[BaseModel] | Mapping[str, Any], call: ToolCall, edited: bool
) -> dict[str, Any]:
    """The arguments as the tool would get them. Raises `InvalidInputError`."""
    if isinstance(schema, Mapping):
        # No framework holds a model to a bare JSON schema, so only an edit is held to it.
        if edited:
            _check_json_schema(schema, call)
        return call.args
    # A misspelt name in an edit must not quietly become the default.
    extra: Any = "forbid" if edited and schema.model_config.get("extra") != "allow" else None
    with suppress(ValidationError):
        return dict(schema.model_validate(call.args, extra=extra))
    try:
        return dict(schema.model_validate_json(call.args_json, extra=extra))
    except ValidationError as error:
        problem = describe(error)
    raise problem


def describe(error: ValidationError) -> InvalidInputError:
    first = error.errors()[0]
    return InvalidInputError(_path(first["loc"]), first["msg"])


def _check_json_schema(schema: Mapping[str, Any], call: ToolCall) -> None:
    try:
        from jsonschema import Draft202012Validator, validators  # type: ignore[import-untyped]
        from referencing import Registry
        from referencing.exceptions import Unresolvable
    except ImportError:
        raise InvalidInputError("args", "cannot be checked without jsonschema") from None
    kind = validators.validator_for(schema, default=Draft202012Validator)
    try:
        # An empty registry: by default, a `$ref` in a remote server's schema would be fetched.
        error = next(kind(schema, registry=Registry()).iter_errors(call.args), None)
    except Unresolvable:
        raise InvalidInputError("args", "cannot be checked: the schema is not whole") from None
    if error is not None:
        raise InvalidInputError(_path(error.absolute_path), error.message)


def _path(steps: Iterable[object]) -> str:
    return ".".join(["args", *map(str, steps)])
