"""Values and results as Pydantic fields. Only Pydantic's own hooks import this module."""

from collections.abc import Callable
from typing import Any, TypeAlias

from pydantic_core import PydanticCustomError, SchemaSerializer, ValidationError, core_schema

from answerseal._errors import InvalidInputError

Schema: TypeAlias = dict[str, Any]

_AS_DICT = core_schema.plain_serializer_function_ser_schema(lambda value: value.to_dict())
SERIALIZER = SchemaSerializer(core_schema.any_schema(serialization=_AS_DICT))


def value_field(kind: type, read: Callable[[Any], object]) -> core_schema.CoreSchema:
    """A field that holds a real value, made by `read`. Pydantic's own way skips the constructor."""

    def validate(given: object) -> object:
        try:
            if isinstance(given, bytes):  # as FastAPI leaves a body that is not labelled as JSON
                raise InvalidInputError(kind.__name__, "needs Content-Type: application/json")
            return given if isinstance(given, kind) else read(given)
        except InvalidInputError as error:
            cause = PydanticCustomError("invalid_input", "{cause}", {"cause": str(error)})
        # Pydantic would copy the input into its error, and a reply's input holds a token.
        raise ValidationError.from_exception_data(kind.__name__, [{"type": cause, "input": None}])

    return core_schema.no_info_plain_validator_function(
        validate, ref=f"answerseal.{kind.__name__}", serialization=_AS_DICT
    )


def result_field(kind: type) -> core_schema.CoreSchema:
    """A field that no JSON can fill, since a result says that a verifier's checks passed."""

    def refuse(_: object) -> object:
        raise InvalidInputError(kind.__name__, "comes from a verifier, and is never read from JSON")

    return value_field(kind, refuse)


def json_schema(name: str, *, for_input: bool) -> Schema:
    """The JSON schema of the value called `name`. Its constructor has further rules."""
    text, flag, number = {"type": "string"}, {"type": "boolean"}, {"type": "integer", "minimum": 0}
    filled = text | {"minLength": 1}
    json_text = text | {"description": "A JSON object, as text.", "examples": ['{"amount":100}']}
    args = _either(json_text, {"type": "object"}) if for_input else json_text
    by_server = [] if for_input else ["timed_out", "cancelled"]

    option = _object({"label": filled}, description=text)
    identity = {"provider": filled, "scope": text, "external_id": filled}
    passkey = _object(dict.fromkeys(("credential_id", "public_key", "rp_id", "origin"), filled))
    vouched = _object(identity | {"edge_key": {"type": "object"}}, display_name=text)
    approver = _object({"name": filled}, passkeys=_list(passkey), vouched=_list(vouched))
    known = {
        "occurrence": _object(
            dict.fromkeys(("conversation_id", "turn_id", "call_id"), filled),
            index=number,
            tenant_id=text,
        ),
        "option": option,
        "question": _object(
            {"prompt": filled},
            options=_list(_either(option, filled) if for_input else option),
            key=text,
            header=text,
            multiple=flag,
            allow_text=flag,
            default=_or_null(number),
        ),
        "call": _object({"name": filled, "args": args}),
        "answer": _object(
            {"state": text | {"enum": ["answered", "declined", *by_server]}},
            indices=_list(number),
            text=_or_null(filled),
        ),
        "decision": _object(
            {"verdict": text | {"enum": ["approve", "deny", "abort", *by_server]}},
            args=_or_null(args),
            reason=text,
        ),
        "responder": _object(identity, display_name=text),
        "passkey": passkey,
        "approver": approver,
        "policy": _object({"threshold": number | {"minimum": 1}, "approvers": _list(approver)}),
        "scope": _object(
            {"conversation_id": filled, "tool": filled, "args": args},
            any=_list(text),
            command=_or_null(text),
            words=_list(text),
            prefix=flag,
            folder=_or_null(filled),
            tenant_id=text,
        ),
        "context": _object({}, summary=text, asked_by=text, agent=text, link=text),
        "resume": _object({"id": filled, "run_id": filled}, tenant_id=text),
    }
    located = {"occurrence": known["occurrence"], "token": filled}
    nullable = {member: _or_null(schema) for member, schema in known.items()}
    known["prompt"] = _object(located, question=nullable["question"], call=nullable["call"])
    known["reply"] = _object(
        located,
        answer=nullable["answer"],
        decision=nullable["decision"],
        responder=nullable["responder"],
        assertion=_or_null(filled),
    )
    return known[name]


def _object(required: Schema, **optional: Schema) -> Schema:
    return {
        "type": "object",
        "properties": required | optional,
        "required": list(required),
        "additionalProperties": False,
    }


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _either(*choices: Schema) -> Schema:
    return {"anyOf": list(choices)}


def _or_null(schema: Schema) -> Schema:
    return _either(schema, {"type": "null"})
