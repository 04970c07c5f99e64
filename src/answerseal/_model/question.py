"""What an agent asks a person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from answerseal import _limits
from answerseal._encoding.digest import preimage
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._model.value import Value


@dataclass(frozen=True)
class Option(Value):
    """One choice that a question offers. Answers name it by index, so labels may repeat."""

    label: str
    description: str = ""

    _name = "option"
    _required = ("label",)
    _optional = ("description",)

    def __post_init__(self) -> None:
        vars(self).update(
            label=fields.text("label", self.label, _limits.TEXT_BYTES, required=True),
            description=fields.text("description", self.description, _limits.TEXT_BYTES),
        )


@dataclass(frozen=True, init=False)
class Question(Value):
    """A prompt with options, free text, or both. Every field is bound into its artifacts.

    An option is a label, a `(label, description)` pair or an `Option`. A question without options
    takes text. `default` is the index of the option taken on a time-out, and `key` names the
    question within its call. Raises `InvalidInputError` naming the field.
    """

    prompt: str
    options: tuple[Option, ...]
    key: str
    header: str
    multiple: bool
    allow_text: bool
    default: int | None

    if TYPE_CHECKING:

        @property
        def _digest(self) -> bytes: ...

    _name = "question"
    _required = ("prompt",)
    _optional = ("options", "key", "header", "multiple", "allow_text", "default")

    def __init__(
        self,
        prompt: str,
        options: Sequence[str | Option | tuple[str, str] | Mapping[str, str]] = (),
        *,
        key: str = "",
        header: str = "",
        multiple: bool = False,
        allow_text: bool = False,
        default: int | None = None,
    ) -> None:
        given = fields.sequence("options", options, _limits.OPTIONS)
        if fields.flag("multiple", multiple) and not given:
            raise InvalidInputError("multiple", "needs options to choose among")
        if default is not None:
            if not given:
                raise InvalidInputError("default", "is an option's index, and there are no options")
            default = fields.integer("default", default, 0, len(given) - 1)
        vars(self).update(
            prompt=fields.text("prompt", prompt, _limits.LONG_TEXT_BYTES, required=True),
            options=tuple(_option(f"options[{i}]", option) for i, option in enumerate(given)),
            key=fields.text("key", key, _limits.TEXT_BYTES),
            header=fields.text("header", header, _limits.TEXT_BYTES),
            multiple=multiple,
            allow_text=fields.flag("allow_text", allow_text) or not given,
            default=default,
        )
        vars(self)["_digest"] = sha256(self._preimage()).digest()

    def _preimage(self) -> bytes:
        options = [(option.label, option.description) for option in self.options]
        return preimage(
            "question",
            self.key,
            self.header,
            self.prompt,
            options,
            self.multiple,
            self.allow_text,
            self.default,
        )


def _option(field: str, given: Any) -> Option:
    try:
        if isinstance(given, Option):
            return given
        if isinstance(given, str):
            return Option(given)
        if isinstance(given, Mapping):
            return Option.from_dict(given)
        if isinstance(given, tuple | list) and len(given) == 2:
            return Option(*given)
    except InvalidInputError as error:
        member = "" if error.field == Option._name else f".{error.field}"
        raise InvalidInputError(field + member, error.problem) from None
    raise fields.wrong_type(field, "a label, a (label, description) pair or an Option", given)
