"""Checking arguments against a tool's own annotations or schema, without running the tool."""

import copy
import inspect
import json
import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from answerseal._encoding import jcs
from answerseal._errors import InvalidInputError
from answerseal._model import ToolCall, fields, stored
from answerseal._model.tool_call import Args
from answerseal._model.value import Value
from answerseal._wire import edit_schema

if TYPE_CHECKING:
    from pydantic import BaseModel, ValidationError

Schema: TypeAlias = Mapping[str, Any]
# What the arguments are wanted for. A rule's function must see only values of the right types, and
# an edit must fit in every way. To pass a call on, or to ask a person, the tool's own checks do.
Purpose: TypeAlias = Literal["pass", "judge", "edit"]

log = logging.getLogger("answerseal.integrations")


@dataclass(frozen=True)
class Parameters:
    """What the gate knows of a tool.

    `parse` gives the arguments as the tool would get them, or raises `InvalidInputError`. `schema`
    gives their JSON schema, if there is one. `needs_approval` is the tool's own demand, in its
    framework's terms.
    """

    parse: Callable[[ToolCall, Purpose], Mapping[str, Any]]
    schema: Callable[[], Schema | None]
    needs_approval: bool = False


def as_sent(name: str, args: Args) -> ToolCall:
    """A call whose arguments keep their order and their spelling, and may be of any size.

    `stored.checked` makes it canonical, for a call that needs a signature.
    """
    if isinstance(args, str):
        args = jcs.parse_document(args, "args") if args.strip() else {}
        if not isinstance(args, dict):
            raise InvalidInputError("args", "must be a JSON object")
    if not isinstance(args, Mapping) or isinstance(args, Value):
        raise fields.wrong_type("args", "a mapping or JSON text", args)
    with suppress(TypeError, ValueError, RecursionError):
        return stored.call(name, json.dumps(dict(args), separators=(",", ":")))
    return ToolCall(name, args)  # It takes other kinds of mapping, or else names what is wrong.


def of_schema(schema: "type[BaseModel] | Schema", shown: Schema | None) -> Parameters:
    """For a tool that its framework validates by `schema`. Edges get the JSON schema `shown`."""
    return Parameters(lambda call, purpose: parse(schema, call, purpose), lambda: shown)


def of_function(tool: Callable[..., object] | None, schema: Schema | None) -> Parameters:
    """The parameters of a plain function, whose JSON schema the caller may know as well."""
    signature = None
    with suppress(TypeError, ValueError):
        signature = None if tool is None else inspect.signature(tool)
    every = list(signature.parameters.values()) if signature else []
    named = {p.name: p for p in every if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    rest = next((p for p in every if p.kind is p.VAR_KEYWORD), None)
    defaults = {p.name: p.default for p in named.values() if p.default is not p.empty}

    def parse_call(call: ToolCall, purpose: Purpose) -> dict[str, Any]:
        args = call.args
        try:
            if signature:
                signature.bind(**args)
        except TypeError as error:
            raise InvalidInputError("args", str(error)) from None
        for name, value in args.items() if purpose != "pass" else ():
            parameter = named.get(name, rest)
            if parameter and not (value is None and parameter.default is None):
                _check_annotation(name, value, _annotation(tool, parameter))
        return (parse(schema, call, purpose) if schema else {}) | defaults | args

    def derive() -> Schema | None:
        if schema or not named:
            return schema
        return {
            "type": "object",
            "properties": {name: _schema_of(_annotation(tool, p)) for name, p in named.items()},
            "required": [name for name in named if name not in defaults],
            "additionalProperties": rest is not None,
        }

    return Parameters(parse_call, derive)


def _annotation(tool: Any, parameter: inspect.Parameter) -> Any:
    """Each is resolved alone, so that one name under `TYPE_CHECKING` does not spoil the others."""
    annotation = parameter.annotation
    if isinstance(annotation, str):
        function = inspect.unwrap(getattr(tool, "func", tool))
        names = getattr(function, "__globals__", None) or vars(
            inspect.getmodule(function) or inspect
        )
        with suppress(Exception):
            return eval(annotation, names)  # noqa: S307  # It is the developer's own source.
    return Any if annotation is parameter.empty else annotation


def _check_annotation(name: str, value: object, annotation: Any) -> None:
    """Strictly, because a plain function gets each value as it is."""
    if annotation in (Any, type(value)) or (annotation is float and type(value) is int):
        return
    if annotation in (str, int, float, bool):
        raise InvalidInputError(f"args.{name}", f"must be of type {annotation.__name__}")
    try:
        from pydantic import TypeAdapter, ValidationError
    except ImportError:
        raise _cannot_check(name, "install answerseal with its [gate] extra") from None
    try:
        TypeAdapter(annotation).validate_json(json.dumps(value), strict=True)
    except ValidationError as error:
        problem = describe(error, name)
    except Exception:  # An annotation may be any value, such as a sentence.
        problem = _cannot_check(name, "annotate that parameter with a type that Pydantic knows")
    else:
        return
    raise problem


def _cannot_check(name: str, remedy: str) -> InvalidInputError:
    log.error("a call was refused, because %r cannot be checked; %s", name, remedy)
    return InvalidInputError("args", f"cannot be checked here. The developer must {remedy}")


def _schema_of(annotation: Any) -> Schema:
    """It only helps an edge. One with references would not be whole inside another schema."""
    with suppress(Exception):
        from pydantic import TypeAdapter

        schema = TypeAdapter(annotation).json_schema()
        return {"type": schema.get("type", "object")} if "$defs" in schema else schema
    kinds = {str: "string", int: "integer", float: "number", bool: "boolean"}
    return next(({"type": name} for kind, name in kinds.items() if kind is annotation), {})


def parse(schema: "type[BaseModel] | Schema", call: ToolCall, purpose: Purpose) -> dict[str, Any]:
    """The arguments as the tool would get them. Raises `InvalidInputError`."""
    if isinstance(schema, Mapping):
        if purpose != "pass":  # No framework holds a model to a bare JSON schema.
            _check_json_schema(schema, call, purpose)
        return _defaults_of(schema) | call.args
    from pydantic import ValidationError

    # A misspelt name in an edit must not quietly become the default.
    is_closed = purpose == "edit" and schema.model_config.get("extra") != "allow"
    extra: Any = "forbid" if is_closed else None
    with suppress(ValidationError):
        return dict(schema.model_validate(call.args, extra=extra))
    try:
        return dict(schema.model_validate_json(call.args_json, extra=extra))
    except ValidationError as error:
        problem = describe(error)
    raise problem


def _check_json_schema(schema: Schema, call: ToolCall, purpose: Purpose) -> None:
    try:
        found = edit_schema.quick_objections(schema, call.args_json, whole=purpose == "edit")
    except ImportError:
        raise _cannot_check(call.name, "install answerseal with its [gate] extra") from None
    if found:
        raise InvalidInputError("args", found[0])


def _defaults_of(schema: Schema) -> dict[str, Any]:
    if not isinstance(properties := schema.get("properties"), Mapping):
        return {}
    return {
        name: copy.deepcopy(member["default"])
        for name, member in properties.items()
        if isinstance(member, Mapping) and "default" in member
    }


def describe(error: "ValidationError", *start: str) -> InvalidInputError:
    first = error.errors()[0]
    return InvalidInputError(_path((*start, *first["loc"])), first["msg"])


def _path(steps: Iterable[object]) -> str:
    return ".".join(["args", *map(str, steps)])
