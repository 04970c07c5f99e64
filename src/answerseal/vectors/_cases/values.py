"""Section 2: the digests of values, and the values that have none."""

from collections.abc import Iterator

from answerseal.vectors._draft import draft
from answerseal.vectors._parts import (
    KIB,
    VectorCall,
    accepted,
    occurrence,
    occurrence_trace,
    options,
    question,
    question_trace,
    refused,
    responder,
)
from answerseal.vectors._schema import INVALID, Json

_IDS = ("tenant_id", "conversation_id", "turn_id", "call_id")


def _filling(size: int) -> str:
    """Text of `size` bytes in half as many characters, as limits count bytes."""
    return "\u00e9" * (size // 2) + "x" * (size % 2)


def cases(seed: str) -> Iterator[Json]:
    yield from _occurrences()
    yield from _questions()
    yield call_case("name-at-limit", VectorCall(name=_filling(4 * KIB)))
    for name, tool in {"empty": "", "past-limit": _filling(4 * KIB + 1)}.items():
        yield refused(
            f"name-{name}", "call_digest", {"call": VectorCall(name=tool).given()}, INVALID
        )
    assertion = draft(seed, "verify_responder_assertion")
    people = {f"{field}-empty": responder(**{field: ""}) for field in ("provider", "external_id")}
    for field in responder():
        people[f"{field}-past-limit"] = responder(**{field: _filling(4 * KIB + 1)})
    for name, who in people.items():
        yield assertion.telling(responder=who).refused(f"responder-{name}", INVALID)
    wordy = {"verdict": "approve", "args": None, "reason": _filling(64 * KIB + 1)}
    yield assertion.telling(decision=wordy).refused("reason-past-limit", INVALID)
    for name, verdict, args, code in (
        ("verdict-unknown", "allow", None, INVALID),
        ("edit-without-approval", "deny", "{}", INVALID),
        ("verdict-that-no-edge-gives", "timed_out", None, "wrong_request"),
    ):
        decision = {"verdict": verdict, "args": args, "reason": ""}
        yield assertion.telling(decision=decision).refused(name, code)


def call_case(name: str, call: VectorCall) -> Json:
    result = {"canonical_args": call.canonical or call.args, "call_digest": call.digest().hex()}
    return accepted(name, "call_digest", {"call": call.given()}, result, call.trace())


def _occurrences() -> Iterator[Json]:
    good = {
        "plain": occurrence(),
        "tenant": occurrence(tenant_id="acme"),
        "line-break-in-first": occurrence(conversation_id="a\nb", turn_id="c"),
        "line-break-in-second": occurrence(conversation_id="a", turn_id="b\nc"),
        "composed": occurrence(call_id="\u00e9"),
        "decomposed": occurrence(call_id="e\u0301"),
        "not-trimmed": occurrence(conversation_id=" ", turn_id="\ufefft3", call_id="\0"),
        "astral": occurrence(call_id="\U0001f600"),
        "ids-at-limit": occurrence(**dict.fromkeys(_IDS, _filling(16 * KIB))),
    }
    for size in (23, 24, 255, 256):
        good[f"id-of-{size}-bytes"] = occurrence(call_id=_filling(size))
    for index in (23, 24, 255, 256, 65535, 65536, 2**32 - 1):
        good[f"index-{index}"] = occurrence(index=index)
    for name, at in good.items():
        trace = occurrence_trace(at)
        result = {"occurrence_id": trace["occurrence_id"].hex()}
        yield accepted(name, "occurrence_id", {"occurrence": at}, result, trace)
    bad = {
        **{f"{field}-empty": occurrence(**{field: ""}) for field in _IDS[1:]},
        **{f"{field}-past-limit": occurrence(**{field: _filling(16 * KIB + 1)}) for field in _IDS},
        "id-null": occurrence(call_id=None),
        "id-a-number": occurrence(turn_id=3),
        "index-negative": occurrence(index=-1),
        "index-2^32": occurrence(index=2**32),
        "index-true": occurrence(index=True),
        "index-a-fraction": occurrence(index=0.5),
        "index-as-text": occurrence(index="0"),
    }
    for name, at in bad.items():
        yield refused(name, "occurrence_id", {"occurrence": at}, INVALID)


def _sized(extra: int) -> dict[str, Json]:
    short, long = _filling(4 * KIB + extra), _filling(64 * KIB + extra)
    return {
        "prompt": question(prompt=long),
        "key": question(key=short),
        "header": question(header=short),
        "label": question(options=options(short)),
        "description": question(options=[{"label": "x", "description": short}]),
        "options": question(options=options(*"x" * (100 + extra))),
    }


def _questions() -> Iterator[Json]:
    described = [{"label": "test", "description": "Safe"}, {"label": "live", "description": "Not"}]
    good = {
        "plain": question(),
        "every-field": question(
            key="env", header="Deploy", options=described, multiple=True, allow_text=True, default=1
        ),
        "default-0": question(default=0),
        "multiple": question(multiple=True),
        "repeated-label": question(options=options("x", "x")),
        "no-options": question(options=[], allow_text=True),
        "no-options-implies-allow_text": question(options=[]),
        **{f"{name}-at-limit": asked for name, asked in _sized(0).items()},
    }
    for name, asked in good.items():
        trace = question_trace(asked)
        result = {"question_digest": trace["question_digest"].hex()}
        yield accepted(name, "question_digest", {"question": asked}, result, trace)
    bad = {
        "prompt-empty": question(prompt=""),
        "label-empty": question(options=options("x", "")),
        "multiple-without-options": question(options=[], multiple=True),
        "multiple-1": question(multiple=1),
        "allow_text-as-text": question(allow_text="false"),
        "allow_text-null-without-options": question(options=[], allow_text=None),
        "default-names-no-option": question(default=2),
        "default-negative": question(default=-1),
        "default-true": question(default=True),
        "default-without-options": question(options=[], default=0),
        **{f"{name}-past-limit": asked for name, asked in _sized(1).items()},
    }
    for name, asked in bad.items():
        yield refused(name, "question_digest", {"question": asked}, INVALID)


def surrogates(seed: str) -> Iterator[Json]:
    """In a file of their own, as the JSON parsers of some languages refuse or replace these."""
    lone = "\ud800"
    yield refused("id", "occurrence_id", {"occurrence": occurrence(call_id=lone)}, INVALID)
    yield refused("prompt", "question_digest", {"question": question(prompt=lone)}, INVALID)
    yield refused("name", "call_digest", {"call": VectorCall(name=lone).given()}, INVALID)
    yield refused("args", "call_digest", {"call": VectorCall(f'{{"a":"{lone}"}}').given()}, INVALID)
    # An encoder that puts U+FFFD in its place would accept this token.
    token = draft(seed, "verify_answer_token").but(occurrence=occurrence(call_id="\ufffd"))
    yield token.telling(occurrence=occurrence(call_id=lone)).refused("not-replaced", INVALID)
    yield token.telling(artifact=token.artifact() + lone).refused("in-the-artifact", "malformed")
