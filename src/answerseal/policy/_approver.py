"""One person, and the credentials that may speak for them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from answerseal import _limits
from answerseal._encoding.display import quoted
from answerseal._errors import InvalidInputError
from answerseal._model import Responder, fields
from answerseal._model.value import MappedValue, hides_its_fields
from answerseal._verification.edge import EdgePublicKey
from answerseal.policy._passkey import Passkey

Vouched: TypeAlias = tuple[EdgePublicKey, Responder]


@hides_its_fields
@dataclass(frozen=True, init=False)
class Approver(MappedValue):
    """A person who may vote, with from 1 to 16 credentials. All of them count as one person.

    Each of `vouched` pairs an edge's public key with the responder that this edge knows the person
    as. Raises `InvalidInputError` naming the approver and the cause.
    """

    name: str
    passkeys: tuple[Passkey, ...]
    vouched: tuple[Vouched, ...]

    _name = "approver"
    _required = ("name",)
    _optional = ("passkeys", "vouched")

    def __init__(
        self, name: str, *, passkeys: Sequence[Passkey] = (), vouched: Sequence[Vouched] = ()
    ) -> None:
        name = _checked_name(name)
        with _blaming(name):
            own = tuple(
                fields.instance(field, passkey, Passkey)
                for field, passkey in _numbered("passkeys", passkeys)
            )
            pairs = tuple(_pair(field, pair) for field, pair in _numbered("vouched", vouched))
        if not own and not pairs:
            raise refusal(name, "needs a passkey, or an edge that vouches for them")
        if len(own) + len(pairs) > _limits.CREDENTIALS:
            raise refusal(name, f"has more than {_limits.CREDENTIALS} credentials, the limit")
        vars(self).update(name=name, passkeys=own, vouched=pairs)

    def to_dict(self) -> dict[str, Any]:
        """The approver as plain JSON data, which `from_dict` reads back without loss."""
        return {
            "name": self.name,
            "passkeys": [passkey.to_dict() for passkey in self.passkeys],
            "vouched": [_write_pair(*pair) for pair in self.vouched],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read `to_dict`'s data. Raises `InvalidInputError` naming the approver and the cause."""
        if not isinstance(data, Mapping) or "name" not in data:
            raise InvalidInputError(cls._name, 'must be an object with a "name"')
        name = _checked_name(data["name"])
        passkeys, vouched = [], []
        with _blaming(name):
            cls._members(data)
            for field, item in _numbered("passkeys", data.get("passkeys", ())):
                with _inside(field, Passkey._name):
                    passkeys.append(Passkey.from_dict(item))
            for field, item in _numbered("vouched", data.get("vouched", ())):
                with _inside(field, Responder._name):
                    vouched.append(_read_pair(item))
        return cls(name, passkeys=passkeys, vouched=vouched)


def refusal(name: str, problem: str) -> InvalidInputError:
    return InvalidInputError(f"approvers[{quoted(name)}]", problem)


def _checked_name(name: object) -> str:
    return fields.text("name", name, _limits.TEXT_BYTES, required=True)


def _numbered(field: str, items: object) -> Iterator[tuple[str, Any]]:
    for i, item in enumerate(fields.sequence(field, items, _limits.CREDENTIALS)):
        yield f"{field}[{i}]", item


def _pair(field: str, pair: object) -> Vouched:
    match pair:
        case (EdgePublicKey() as edge, Responder() as responder):
            return edge, responder
    raise InvalidInputError(field, "must be a pair of an EdgePublicKey and a Responder")


def _write_pair(edge: EdgePublicKey, responder: Responder) -> dict[str, Any]:
    written = responder.to_dict()
    if not responder.display_name:
        del written["display_name"]
    # Loading computes the kid, so a kid in the file could only mislead whoever reads it.
    key = edge.to_dict()["edge_key"]
    return written | {"edge_key": {name: key[name] for name in ("kty", "crv", "x")}}


def _read_pair(data: object) -> Vouched:
    if not isinstance(data, Mapping):
        raise fields.wrong_type(Responder._name, "an object", data)
    responder = Responder.from_dict({name: data[name] for name in data if name != "edge_key"})
    return EdgePublicKey.from_dict(data), responder


def _blaming(name: str) -> AbstractContextManager[None]:
    return _inside(f"approvers[{quoted(name)}]", Approver._name)


@contextmanager
def _inside(path: str, whole: str) -> Iterator[None]:
    """Put `path` in front of an error's field. The field `whole` stands for `path` itself."""
    try:
        yield
    except InvalidInputError as error:
        field = path if error.field == whole else f"{path}.{error.field}"
        raise InvalidInputError(field, error.problem) from None
