"""The JSON form that all values share."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from answerseal._encoding.display import quoted
from answerseal._encoding.jcs import parse_document
from answerseal._errors import InvalidInputError
from answerseal._model import fields


class Value:
    """A value whose JSON members are its constructor's keywords."""

    _name: ClassVar[str]
    _required: ClassVar[tuple[str, ...]]
    _optional: ClassVar[tuple[str, ...]]

    def to_dict(self) -> dict[str, Any]:
        """The value as plain JSON data, which `from_dict` reads back without loss."""
        return {name: getattr(self, name) for name in self._required + self._optional}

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
