"""Who decided."""

from dataclasses import dataclass
from typing import Self

from answerseal import _limits
from answerseal._model import fields
from answerseal._model.value import Value


@dataclass(frozen=True)
class Responder(Value):
    """A person as an edge knows them, such as `Responder("slack", "T01", "U42")`.

    `scope` is the workspace or site, and may be empty. The first three fields are the identity;
    `display_name` is for people to read, and no rule looks at it.
    """

    provider: str
    scope: str
    external_id: str
    display_name: str = ""

    _name = "responder"
    _required = ("provider", "scope", "external_id")
    _optional = ("display_name",)

    def __post_init__(self) -> None:
        limit = _limits.TEXT_BYTES
        vars(self).update(
            provider=fields.text("provider", self.provider, limit, required=True),
            scope=fields.text("scope", self.scope, limit),
            external_id=fields.text("external_id", self.external_id, limit, required=True),
            display_name=fields.text("display_name", self.display_name, limit),
        )

    @classmethod
    def _from_payload(cls, item: list[str]) -> Self:
        """From a payload's four fields, which step 6 has already held to the same rules."""
        self = object.__new__(cls)
        state = self.__dict__
        state["provider"], state["scope"], state["external_id"], state["display_name"] = item
        return self


def identity(responder: Responder) -> tuple[str, str, str]:
    return responder.provider, responder.scope, responder.external_id
