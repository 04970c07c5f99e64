"""Valid artifacts on values drawn from the seed. Changing a table here changes released cases."""

import json
from collections.abc import Iterator

from answerseal._format.compact import KINDS
from answerseal.vectors._cases.arguments import NUMBERS, OTHERS
from answerseal.vectors._cases.compact import Compact
from answerseal.vectors._draft import CaseDraft
from answerseal.vectors._parts import (
    NOW,
    Dice,
    Key,
    VectorCall,
    occurrence,
    question,
    responder,
    scope,
)
from answerseal.vectors._passkey_draft import every_draft
from answerseal.vectors._schema import Json

_CHARACTERS = 'abcXYZ019 _-:/"\\\n\0\u00e9\u0301\u05d0\u202e\u4e2d\ufeff\uffff\U0001f600'
_SCALARS = [pair for pairs in (NUMBERS | OTHERS).values() for pair in pairs]
# In canonical order, which is that of UTF-16 code units.
_MEMBERS = ("", "10", "9", "Z", "amount", "to", "\u00e9", "\U0001f600", "\uffff")


def signed(seed: str, count: int) -> Iterator[Json]:
    for number in range(count):
        for each in every_draft(seed):
            dice = Dice(seed, each.operation, number)
            yield _story(each.but(key=Key(seed, "sample", number)), dice).accepted(str(number))


def compact(seed: str, count: int) -> Iterator[Json]:
    for number in range(count):
        for kind, name in KINDS.items():
            dice = Dice(seed, name, number)
            values = _occurrence(dice), _question(dice), _call(dice, _text(dice))
            token = Compact(kind, Key(seed, "sample", number), *values)
            yield token.but(expires_at=NOW + 1 + dice.below(604_800)).accepted(str(number))


def _story(each: CaseDraft, dice: Dice) -> CaseDraft:
    lifetime = 1 + dice.below(each.domain.max_ttl or 10**8)
    each = each.but(
        occurrence=_occurrence(dice), lifetime=lifetime, issued_at=NOW - dice.below(lifetime)
    )
    if each.responder or dice.below(2):
        each = each.but(responder={name: _text(dice) for name in responder()})
    if each.takes("question"):
        return _answered(each.but(question=_question(dice)), dice)
    if each.takes("scope"):
        return each.but(scope=_scope(each.occurrence, dice), seconds=1 + dice.below(604_800))
    each = each.but(call=_call(dice, _text(dice)), reason=_text(dice, 0))
    if "verdict" not in each.domain.fields:
        return each
    if each.operation != "verify_approval" and dice.below(2):
        return each.but(verdict=dice.pick(("deny", "abort")))
    if "approved_digest" not in each.domain.fields:
        return each
    return each.but(edit=_call(dice, each.call.name)) if dice.below(2) else each


def _answered(each: CaseDraft, dice: Dice) -> CaseDraft:
    asked = each.question
    offered = range(len(asked["options"]))
    if not offered or (asked["allow_text"] and dice.below(2)):
        indices = [i for i in offered if asked["multiple"] and dice.below(2)]
        return each.but(indices=tuple(indices), text=_text(dice))
    chosen = {dice.pick(offered) for _ in range(3 if asked["multiple"] else 1)}
    return each.but(indices=tuple(sorted(chosen)))


def _text(dice: Dice, shortest: int = 1) -> str:
    return "".join(dice.pick(_CHARACTERS) for _ in range(shortest + dice.below(12)))


def _occurrence(dice: Dice) -> Json:
    ids = {name: _text(dice) for name in ("conversation_id", "turn_id", "call_id")}
    return occurrence(**ids, tenant_id=_text(dice, 0), index=dice.below(32))


def _question(dice: Dice) -> Json:
    size = dice.below(5)
    return question(
        key=_text(dice, 0),
        header=_text(dice, 0),
        prompt=_text(dice),
        options=[{"label": _text(dice), "description": _text(dice, 0)} for _ in range(size)],
        multiple=bool(size and dice.below(2)),
        allow_text=bool(dice.below(2)),
        default=dice.pick([None, *range(size)]),
    )


def _scope(at: Json, dice: Dice) -> Json:
    words = [_text(dice, 0) for _ in range(dice.below(4))]
    return scope(
        tenant_id=at["tenant_id"],
        conversation_id=at["conversation_id"],
        tool=_text(dice),
        args=_object(dice, 2)[1],
        any=[f"free {_text(dice)}" for _ in range(dice.below(3))],
        command="command" if words else None,
        words=words,
        prefix=bool(words and dice.below(2)),
        folder=dice.pick([None, _text(dice)]),
    )


def _call(dice: Dice, name: str) -> VectorCall:
    return VectorCall(*_object(dice, 2), name)


def _object(dice: Dice, depth: int) -> tuple[str, str]:
    """An object's text, shuffled and escaped, and its canonical form."""
    members = [(name, *_value(dice, depth - 1)) for name in _MEMBERS if not dice.below(3)]
    canonical = ",".join(f'"{name}":{value}' for name, _, value in members)
    members.sort(key=lambda _: dice.block())
    given = ", ".join(f"{json.dumps(name)}: {value}" for name, value, _ in members)
    return f"{{{given}}}", f"{{{canonical}}}"


def _value(dice: Dice, depth: int) -> tuple[str, ...]:
    shape = dice.below(5) if depth else None
    if shape == 0:
        return _object(dice, depth)
    if shape == 1:
        items = [_value(dice, depth - 1) for _ in range(1 + dice.below(3))]
        return tuple(f"[{','.join(side)}]" for side in zip(*items, strict=True))
    return dice.pick(_SCALARS)
