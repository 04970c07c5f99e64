"""Where a request stands: the five ids that every artifact is bound to."""

from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._encoding.cbor import TEXT_HEADS, UINT_HEADS
from answerseal._encoding.digest import digest, label
from answerseal._model import fields
from answerseal._model.value import Value

# A hash that has taken in what every preimage starts with. It is only ever copied.
_LABELLED = sha256(cbor.ARRAY_HEADS[6] + cbor.text_string(label("occurrence")))


@dataclass(frozen=True, init=False)
class Occurrence(Value):
    """One request: a question or a tool call, at one place in one conversation.

    A turn is one model step, not one user message, because providers reuse call ids. `index` is
    the request's place within its call. Where a provider omits a call id, or repeats one within
    a step, the caller must make it unique. Raises `InvalidInputError` naming the field.
    """

    conversation_id: str
    turn_id: str
    call_id: str
    index: int
    tenant_id: str

    if TYPE_CHECKING:

        @property
        def _digest(self) -> bytes: ...

    _name = "occurrence"
    _required = ("conversation_id", "turn_id", "call_id")
    _optional = ("index", "tenant_id")

    def __init__(
        self,
        *,
        conversation_id: str,
        turn_id: str,
        call_id: str,
        index: int = 0,
        tenant_id: str = "",
    ) -> None:
        occurrence_id = None
        # An edge builds an occurrence for every token. Valid ids under 256 bytes take this way,
        # at a third of the cost; anything else falls through to the full checks.
        if (
            type(tenant_id) is type(conversation_id) is type(turn_id) is type(call_id) is str
            and conversation_id
            and turn_id
            and call_id
            and type(index) is int
            and index >= 0
        ):
            try:
                a, b = tenant_id.encode(), conversation_id.encode()
                c, d = turn_id.encode(), call_id.encode()
                h, i = TEXT_HEADS, UINT_HEADS[index]
                hashed = _LABELLED.copy()
                hashed.update(b"".join((h[len(a)], a, h[len(b)], b, h[len(c)], c, h[len(d)], d, i)))
                occurrence_id = hashed.digest()
            except (UnicodeEncodeError, IndexError):
                pass
        if occurrence_id is None:
            limit = _limits.ID_BYTES
            tenant_id = fields.text("tenant_id", tenant_id, limit)
            conversation_id = fields.text("conversation_id", conversation_id, limit, required=True)
            turn_id = fields.text("turn_id", turn_id, limit, required=True)
            call_id = fields.text("call_id", call_id, limit, required=True)
            index = fields.integer("index", index, 0, _limits.INDEX)
            occurrence_id = digest(
                "occurrence", tenant_id, conversation_id, turn_id, call_id, index
            )
        state = self.__dict__
        state["conversation_id"] = conversation_id
        state["turn_id"] = turn_id
        state["call_id"] = call_id
        state["index"] = index
        state["tenant_id"] = tenant_id
        state["_digest"] = occurrence_id

    @property
    def id(self) -> str:
        """The occurrence id as 64 hex digits: safe to print, and to use as a key."""
        return self._digest.hex()
