"""The JSON form that all values share."""

import json
import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self, TypeVar

from answerseal._encoding.display import quoted
from answerseal._encoding.jcs import parse_document
from answerseal._errors import InvalidInputError
from answerseal._model import fields

V = TypeVar("V", bound="MappedValue")


class Written:
    """Whatever has a `to_dict`. Pydantic writes it that way too, even in a field typed `Any`."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @property
    def __pydantic_serializer__(self) -> object:
        if "pydantic_core" not in sys.modules:  # A debugger reads every attribute.
            raise AttributeError("Pydantic is not in use")
        from answerseal._model.pydantic import SERIALIZER

        return SERIALIZER


def plain(item: object) -> object:
    if isinstance(item, Written):
        return item.to_dict()
    return [plain(each) for each in item] if isinstance(item, tuple) else item


class Value(Written):
    """A value whose JSON members are its constructor's keywords."""

    _name: ClassVar[str]
    _required: ClassVar[tuple[str, ...]]
    _optional: ClassVar[tuple[str, ...]]

    def to_dict(self) -> dict[str, Any]:
        """The value as plain JSON data, which `from_dict` reads back without loss."""
        return {name: plain(getattr(self, name)) for name in self._required + self._optional}

    def to_json(self) -> str:
        """`to_dict` as JSON text."""
        return json.dumps(self.to_dict(), separators=(",", ":"))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Raises `InvalidInputError` for a missing, unknown or invalid member."""
        return cls(**cls._members(data))

    @classmethod
    def _members(cls, data: Mapping[str, Any]) -> Mapping[str, Any]:
        """`data`, if it has every required member and no unknown one."""
        if not isinstance(data, Mapping):
            raise fields.wrong_type(cls._name, "an object", data)
        known = cls._required + cls._optional
        for name in data:
            if name not in known:
                problem = f"has an unknown member {quoted(str(name))}; it takes {', '.join(known)}"
                raise InvalidInputError(cls._name, problem)
        for name in cls._required:
            if name not in data:
                raise InvalidInputError(name, f"is missing from the {cls._name}")
        return data

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """`from_dict` on JSON text. Duplicate keys are refused."""
        return cls.from_dict(parse_document(text, cls._name))

    def _check_is_a_persons(self) -> None:
        """Raises `InvalidInputError` if only the server may say this."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> Any:
        from answerseal._model.pydantic import value_field

        def read(data: Any) -> Value:
            value = cls.from_dict(data)
            value._check_is_a_persons()  # Pydantic reads untrusted input with this.
            return value

        return value_field(cls, read)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: object, handler: Any) -> dict[str, Any]:
        from answerseal._model.pydantic import json_schema

        members = json_schema(cls._name, for_input=handler.mode == "validation")
        return {"title": cls.__name__, **members}


class MappedValue(Value, Mapping[str, Any]):
    """A value whose fields are not its JSON members. It reads as the mapping that `to_dict` gives.

    FastAPI takes only a dataclass or a mapping as a body, and writes a dataclass by its fields. So
    such a value is a mapping, and `hides_its_fields`.
    """

    def __getitem__(self, member: str) -> Any:
        return self.to_dict()[member]

    def __iter__(self) -> Iterator[str]:
        return iter(self._required + self._optional)

    def __len__(self) -> int:
        return len(self._required + self._optional)


def hides_its_fields(kind: type[V]) -> type[V]:
    """Keeps the methods that `dataclass` wrote, but not its mark."""
    delattr(kind, "__dataclass_fields__")
    return kind
