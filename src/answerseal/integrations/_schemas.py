"""Checking arguments against a tool's own schema, without running the tool."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from answerseal._errors import InvalidInputError
from answerseal._model import ToolCall

if TYPE_CHECKING:
    from pydantic import BaseModel, ValidationError

Schema: TypeAlias = Mapping[str, Any]

_JSON_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}


@dataclass(frozen=True)
class Parameters:
    """What the gate knows of a tool.

    `parse` is given a call and whether it is an edit. It gives the arguments as the tool would get
    them, or raises `InvalidInputError`. `schema` is what an edge may check an edit against.
    `bare_schema` is set if a JSON schema is all that is known of the tool, as with an MCP server's.
    `parse` then leaves the arguments as the model wrote them.
    """

    parse: Callable[[ToolCall, bool], Mapping[str, Any]]
    schema: Schema | None
    bare_schema: Schema | None


def of_function(tool: Callable[..., object] | None, schema: Schema | None) -> Parameters:
    """The parameters of a plain function, whose JSON schema the caller may know as well."""
    signature = None
    with suppress(TypeError, ValueError):
        signature = None if tool is None else inspect.signature(tool)
    every = list(signature.parameters.values()) if signature else []
    named = [p for p in every if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    defaults = {p.name: p.default for p in named if p.default is not p.empty}
    types = {p.name: _json_type(p.annotation) for p in named}

    def parse_call(call: ToolCall, edited: bool) -> dict[str, Any]:
        args = parse(schema, call, edited) if schema else call.args
        try:
            if signature:
                signature.bind(**args)
        except TypeError as error:
            raise InvalidInputError("args", str(error)) from None
        for name, value in args.items() if edited and not schema else ():
            found, expected = _json_type(type(value)), types.get(name)
            if expected not in (None, found) and (expected, found) != ("number", "integer"):
                raise InvalidInputError(f"args.{name}", f"must be of type {expected}")
        return defaults | args

    derived = {
        "type": "object",
        "properties": {name: {"type": kind} if kind else {} for name, kind in types.items()},
        "required": [name for name in types if name not in defaults],
        "additionalProperties": any(p.kind == p.VAR_KEYWORD for p in every),
    }
    return Parameters(parse_call, schema or (derived if named else None), schema)


def _json_type(annotation: object) -> str | None:
    name = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    return _JSON_TYPES.get(name)


def parse(schema: "type[BaseModel] | Schema", call: ToolCall, edited: bool) -> dict[str, Any]:
    """The arguments as the tool would get them. Raises `InvalidInputError`."""
    if isinstance(schema, Mapping):
        # No framework holds a model to a bare JSON schema, so only an edit is held to it.
        if edited:
            _check_json_schema(schema, call)
        return call.args
    from pydantic import ValidationError

    # A misspelt name in an edit must not quietly become the default.
    extra: Any = "forbid" if edited and schema.model_config.get("extra") != "allow" else None
    with suppress(ValidationError):
        return dict(schema.model_validate(call.args, extra=extra))
    try:
        return dict(schema.model_validate_json(call.args_json, extra=extra))
    except ValidationError as error:
        problem = describe(error)
    raise problem


def bare(schema: "type[BaseModel] | Schema") -> Schema | None:
    return schema if isinstance(schema, Mapping) else None


def defaults_of(schema: Schema | None) -> dict[str, Any]:
    return {
        name: copy.deepcopy(member["default"])
        for name, member in (schema or {}).get("properties", {}).items()
        if isinstance(member, Mapping) and "default" in member
    }


def check_values(schema: Schema | None, call: ToolCall) -> None:
    """Raise `InvalidInputError` if a value that the call gives does not fit the schema."""
    if schema:
        _check_json_schema(schema, call, ignoring=("required", "additionalProperties"))


def describe(error: "ValidationError") -> InvalidInputError:
    first = error.errors()[0]
    return InvalidInputError(_path(first["loc"]), first["msg"])


def _check_json_schema(schema: Schema, call: ToolCall, ignoring: tuple[str, ...] = ()) -> None:
    try:
        from jsonschema import Draft202012Validator, validators  # type: ignore[import-untyped]
        from referencing import Registry
        from referencing.exceptions import Unresolvable
    except ImportError:
        raise InvalidInputError("args", "cannot be checked without jsonschema") from None
    kind = validators.validator_for(schema, default=Draft202012Validator)
    try:
        # An empty registry: by default, a `$ref` in a remote server's schema would be fetched.
        errors = kind(schema, registry=Registry()).iter_errors(call.args)
        error = next((each for each in errors if each.validator not in ignoring), None)
    except Unresolvable:
        raise InvalidInputError("args", "cannot be checked: the schema is not whole") from None
    if error is not None:
        raise InvalidInputError(_path(error.absolute_path), error.message)


def _path(steps: Iterable[object]) -> str:
    return ".".join(["args", *map(str, steps)])
