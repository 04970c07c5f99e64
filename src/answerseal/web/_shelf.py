"""Cards in the server's order, filed under the marks of those who may see them. It does no I/O."""

import heapq
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import TypeAlias

from answerseal.web._audience import Mark
from answerseal.web._cards import Card, Kind

Place: TypeAlias = tuple[int, str]


class Shelf:
    """Reading a person's page costs the same however many other cards there are."""

    def __init__(self) -> None:
        self.cards: dict[str, Card] = {}
        self._places: dict[Mark, list[Place]] = {}

    def place(self, card: Card) -> Place:
        return card.sequence, card.key

    def put(self, card: Card) -> None:
        self.drop(card.key)
        self.cards[card.key] = card
        place = self.place(card)
        for mark in card.audience:
            insort(self._places.setdefault(mark, []), place)

    def drop(self, key: str) -> None:
        if (card := self.cards.pop(key, None)) is None:
            return
        place = self.place(card)
        for mark in card.audience:
            places = self._places[mark]
            del places[bisect_left(places, place)]
            if not places:
                del self._places[mark]

    def drop_all(self, kind: Kind) -> None:
        for card in [card for card in self.cards.values() if card.kind == kind]:
            self.drop(card.key)

    def places(self, marks: Iterable[Mark]) -> set[Place]:
        return set[Place]().union(*(self._places.get(mark, ()) for mark in marks))

    def read(
        self, marks: Iterable[Mark], limit: int, after: Place | None = None, *, newest: bool = False
    ) -> list[Card]:
        """The first `limit` cards that bear any of `marks`, each once, oldest or `newest` first."""
        runs = [_from(self._places.get(mark, []), after, newest) for mark in marks]
        distinct = groupby(heapq.merge(*runs, reverse=newest))
        return [self.cards[key] for (_, key), _ in islice(distinct, limit)]


def _from(places: list[Place], after: Place | None, backwards: bool) -> Iterator[Place]:
    if backwards:
        end = len(places) if after is None else bisect_left(places, after)
        return map(places.__getitem__, range(end - 1, -1, -1))
    start = 0 if after is None else bisect_right(places, after)
    return map(places.__getitem__, range(start, len(places)))
