"""What a rule demands of a call that asks, and how several demands combine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from answerseal import _limits
from answerseal._model import Responder, fields
from answerseal._model.responder import identity

if TYPE_CHECKING:
    from answerseal._model.grant_offer import GrantOffer
    from answerseal._wire.values import RequestContext
    from answerseal.policy import Policy


@dataclass(frozen=True)
class Refusal:
    """What a rule gives to refuse a call. Nobody is asked, and the model is told the `reason`."""

    reason: str

    def __post_init__(self) -> None:
        fields.text("reason", self.reason, _limits.LONG_TEXT_BYTES, required=True)


class Demand(NamedTuple):
    """A field that is None is left to a more general demand.

    `policy` gives the policy as it stands now. `responders` is empty if nobody may decide.
    """

    responders: tuple[Responder, ...] | None = None
    policy: "Callable[[], Policy] | None" = None
    allow_edits: bool | None = None
    timeout: float | None = None
    context: "RequestContext | None" = None
    grant: "GrantOffer | None" = None  # An offer is never inherited from a default.

    @property
    def names_people(self) -> bool:
        return self.responders is not None or self.policy is not None

    def over(self, general: "Demand") -> "Demand":
        """This demand, with its gaps filled from `general`. Its own people exclude the others."""
        people = self if self.names_people else general
        edits = general.allow_edits if self.allow_edits is None else self.allow_edits
        return Demand(
            responders=people.responders,
            policy=people.policy,
            allow_edits=False if people.policy else edits,
            timeout=self.timeout or general.timeout,
            context=self.context or general.context,
            grant=None if people.policy else self.grant,
        )


def combine(demands: Iterable[Demand]) -> Demand | None:
    """The one demand that meets them all, or None if two of them name different people."""
    first, *others = distinct = list(dict.fromkeys(demands))
    if not others:
        return first
    named = [demand for demand in distinct if demand.names_people]
    if len(set(map(_people, named))) > 1:
        return None
    # Equal lists of people may be in another order, which must not depend on the tables' order.
    people = min(named, key=lambda demand: repr(demand.responders), default=first)
    return people._replace(
        allow_edits=all(demand.allow_edits for demand in distinct),
        timeout=min(filter(None, (demand.timeout for demand in distinct)), default=None),
        grant=first.grant if all(demand.grant == first.grant for demand in others) else None,
    )


def _people(demand: Demand) -> object:
    if demand.policy is not None:
        policy = demand.policy()
        return policy.threshold, frozenset(policy.approvers)
    return frozenset(map(identity, demand.responders or ()))
