"""What verifies, what it is bound to (steps 7 to 10), and the order of all the steps."""

from collections.abc import Callable, Iterator

from answerseal.vectors._draft import HISTORY, CaseDraft, draft, drafts, sign1, typ_of
from answerseal.vectors._parts import (
    KIB,
    NOW,
    Key,
    VectorCall,
    cbor,
    flip,
    occurrence,
    options,
    question,
    responder,
    scope,
)
from answerseal.vectors._passkey_draft import every_draft
from answerseal.vectors._schema import INVALID, Json

_EDIT = VectorCall('{"amount":50}')
_RESPELLED = VectorCall('{ "amount": 1.0e2 }', VectorCall().args)
_REFUSALS = ("deny", "abort", "timed_out", "cancelled")
_EXACT_TEXT = "\ufeff e\u0301\u00e9\0\u202e\U0001f600\r\n"

OTHER_OCCURRENCES = {
    "tenant": occurrence(tenant_id="acme"),
    "conversation": occurrence(conversation_id="c12"),
    "turn": occurrence(turn_id="t4"),
    "call_id": occurrence(call_id="call_10"),
    "index": occurrence(index=1),
    "boundary-between-ids": occurrence(conversation_id="c1t", turn_id="3"),
}
_OTHER_QUESTIONS = {
    "key": question(key="k"),
    "header": question(header="h"),
    "prompt": question(prompt="Where? "),
    "order-of-options": question(options=options("live", "test")),
    "description": question(options=[*options("test"), {"label": "live", "description": "d"}]),
    "multiple": question(multiple=True),
    "allow_text": question(allow_text=True),
    "default": question(default=0),
}
_OTHER_CALLS = {
    "tool": VectorCall(name="charge"),
    "amount": VectorCall('{"amount":999}'),
    "type-of-amount": VectorCall('{"amount":"100"}'),
    "null-member": VectorCall('{"amount":100,"to":null}'),
}


def valid(seed: str) -> Iterator[Json]:
    for each in every_draft(seed):
        yield each.accepted("plain")
        if each.takes("call"):
            yield each.but(call=_RESPELLED).accepted("arguments-respelled")
        if "approved_digest" in each.domain.fields:
            yield each.but(edit=_EDIT, reason="Half only").accepted("edited")
            yield each.but(edit=_RESPELLED).accepted("edited-to-the-same")
        if "verdict" in each.domain.fields:
            who = responder(scope="", display_name=_EXACT_TEXT)
            yield each.but(reason=_EXACT_TEXT, responder=who).accepted("exact-text")
        if each.takes("policy"):
            for verdict in _REFUSALS[:2]:
                yield each.but(verdict=verdict, reason="No").accepted(verdict)
        if "edge_kid" in each.domain.fields:
            yield each.but(responder=responder(), edge_kid=Key(seed, "edge").kid).accepted("edge")
    token = draft(seed, "verify_answer_token")
    yield token.but(occurrence=occurrence(call_id="x" * 4572)).accepted("long-call_id")

    record = draft(seed, "verify_answer")
    wide = question(multiple=True, allow_text=True)
    answers: dict[str, Json] = {
        "option-0": {"indices": (0,), "responder": responder()},
        "repeated-label": {"question": question(options=options("a,b", "a,b"))},
        "multiple": {"question": wide, "indices": (0, 1)},
        "multiple-with-text": {"question": wide, "indices": (0, 1), "text": "and docs"},
        "text-for-an-option": {"question": question(allow_text=True), "indices": (), "text": "x"},
        "exact-text": {"question": question(options=[]), "indices": (), "text": _EXACT_TEXT},
        "declined": {"state": "declined", "indices": ()},
        "cancelled": {"state": "cancelled", "indices": ()},
        "timed_out": {"state": "timed_out", "indices": ()},
        "timed_out-to-0": {"state": "timed_out", "indices": (0,), "question": question(default=0)},
    }
    for name, story in answers.items():
        yield record.but(**story).accepted(name)

    audit, assertion = draft(seed, "audit_decision"), draft(seed, "verify_responder_assertion")
    yield audit.but(edit=_EDIT).telling(approved_call=_EDIT.given()).accepted("approved_call")
    for verdict in _REFUSALS:
        yield audit.but(verdict=verdict, reason="No").accepted(verdict)
    for verdict in _REFUSALS[:2]:
        yield assertion.but(verdict=verdict, reason="No").accepted(verdict)


def cases(seed: str) -> Iterator[Json]:
    for each in (each for each in every_draft(seed) if each.takes("occurrence")):
        for name, other in OTHER_OCCURRENCES.items():
            yield each.telling(occurrence=other).refused(f"other-{name}", "wrong_occurrence")
        near = each.signing(occurrence_id=flip(each.fields()["occurrence_id"], 31))
        yield near.refused("last-byte-of-occurrence_id", "wrong_occurrence")
        if each.takes("question"):
            for name, other in _OTHER_QUESTIONS.items():
                yield each.telling(question=other).refused(f"other-{name}", "wrong_request")
        elif each.takes("call"):
            for name, call in _OTHER_CALLS.items():
                yield each.telling(call=call.given()).refused(f"other-{name}", "wrong_request")
            big = each.but(call=VectorCall('{"id":9007199254740992}'))
            rounded = big.telling(call=VectorCall('{"id":9007199254740993}').given())
            yield rounded.refused("2^53-and-2^53+1", "wrong_request")
    yield from _misfits(draft(seed, "verify_answer"))
    yield from _approvals(draft(seed, "verify_approval"), draft(seed, "audit_decision"))
    yield from _assertions(draft(seed, "verify_responder_assertion"))


def _misfits(record: CaseDraft) -> Iterator[Json]:
    timed_out = {"state": "timed_out", "question": question(default=0, multiple=True)}
    misfits: dict[str, Json] = {
        "index-names-no-option": {"indices": (2,)},
        "index-without-options": {"indices": (0,), "question": question(options=[])},
        "text-not-allowed": {"indices": (), "text": "x"},
        "two-indices": {"indices": (0, 1)},
        "index-and-text": {"text": "x", "question": question(allow_text=True)},
        "timed_out-without-default": {"state": "timed_out"},
        "timed_out-to-another-option": timed_out,
        "timed_out-to-nothing": timed_out | {"indices": ()},
        "timed_out-to-more": timed_out | {"indices": (0, 1)},
    }
    for name, story in misfits.items():
        yield record.but(**story).refused(name, "malformed")


def _approvals(gate: CaseDraft, audit: CaseDraft) -> Iterator[Json]:
    original, edited = VectorCall().given(), _EDIT.given()
    for verdict in _REFUSALS:
        yield gate.but(verdict=verdict).refused(verdict, "not_approved")
    wrong = {
        "original-after-edit": gate.but(edit=_EDIT).telling(call=original),
        "edited-call-as-proposed": audit.but(edit=_EDIT).telling(call=edited),
        "approved_call-is-the-original": audit.but(edit=_EDIT).telling(approved_call=original),
        "approved_call-never-edited": audit.telling(approved_call=edited),
        "approved_call-of-a-denial": audit.but(verdict="deny").telling(approved_call=original),
    }
    for name, each in wrong.items():
        yield each.refused(name, "wrong_request")


def _assertions(assertion: CaseDraft) -> Iterator[Json]:
    plain = assertion.given()["decision"]
    wrong = {
        "other-verdict": assertion.telling(decision=plain | {"verdict": "deny"}),
        "deny-for-abort": assertion.but(verdict="deny").signing(verdict="abort"),
        "other-reason": assertion.telling(decision=plain | {"reason": "x"}),
        "edit-not-asserted": assertion.telling(decision=plain | {"args": _EDIT.args}),
        "edit-left-out": assertion.but(edit=_EDIT).telling(decision=plain),
        "edit-of-another-call": assertion.but(edit=_EDIT).telling(call=_EDIT.given()),
    }
    for field in responder():
        wrong[f"other-{field}"] = assertion.telling(responder=responder(**{field: "x"}))
    for name, each in wrong.items():
        yield each.refused(name, "wrong_request")


def times(seed: str) -> Iterator[Json]:
    for each in every_draft(seed):
        yield each.telling(now=NOW - 60).accepted("60-s-early")
        yield each.telling(now=NOW - 61).refused("61-s-early", "not_yet_valid")
        strict = each.telling(now=NOW - 1, leeway=0)
        yield strict.refused("1-s-early-without-leeway", "not_yet_valid")
        end = NOW + each.lifetime
        if each.operation in HISTORY:
            yield each.telling(now=NOW + 10**9).accepted("decades-later")
        else:
            yield each.telling(now=end - 1).accepted("last-second")
            yield each.telling(now=end).refused("at-expiry", "expired")
            yield each.telling(now=end, leeway=600).refused("leeway-extends-nothing", "expired")
    token = draft(seed, "verify_answer_token")
    yield token.telling(leeway=0).accepted("at-issue-without-leeway")
    yield token.telling(now=NOW - 600, leeway=600).accepted("600-s-early")
    yield token.telling(now=NOW - 601, leeway=600).refused("601-s-early", "not_yet_valid")
    yield token.telling(leeway=601).refused("leeway-601", INVALID)
    yield token.telling(leeway=-1).refused("leeway-negative", INVALID)
    yield token.but(issued_at=0).telling(now=0).accepted("issued-at-0")
    yield token.but(issued_at=2**32 - 1).telling(now=2**32).accepted("across-2^32")
    yield token.but(issued_at=NOW + 2**32).refused("2^32-s-early", "not_yet_valid")
    yield token.but(issued_at=2**64 - 2, lifetime=1).refused("end-of-time", "not_yet_valid")


def order(seed: str) -> Iterator[Json]:
    """Adds faults from the last step to the first, so each must win over all that follow it."""
    for each in drafts(seed):
        for name, code, spoil in reversed(_faults(each, Key(seed, "stranger"))):
            each = spoil(each)
            yield each.refused(f"{name}-and-all-later", code)


def _faults(each: CaseDraft, other: Key) -> list[tuple[str, str, Callable[[CaseDraft], CaseDraft]]]:
    operation, key = each.operation, each.key
    revoked = {"keys": [other.jwk], "revoked_kids": [key.kid]}
    retired = {"keys": [other.jwk], "retired_keys": [key.jwk]}
    request = {"question": question(key="k"), "call": _EDIT.given(), "scope": scope(prefix=False)}
    history = operation in HISTORY
    faults: dict[tuple[str, str], Callable[[CaseDraft], CaseDraft] | None] = {
        ("value", INVALID): lambda d: d.telling(
            occurrence=occurrence(turn_id=""), scope=scope(tool="")
        ),
        ("size", "too_large"): lambda d: d.telling(artifact=d.artifact() + "=" * 256 * KIB),
        ("layout", "malformed"): lambda d: d.but(wrap=lambda *items: sign1(*items) + b"\0"),
        ("typ", "wrong_domain"): lambda d: d.labelled(typ_of("other")),
        ("revoked", "revoked_key"): (
            (lambda d: d.telling(keys=revoked)) if each.takes("keys") else None
        ),
        ("unknown", "unknown_key"): lambda d: d.trusting(other),
        ("retired", "retired_key"): (
            (lambda d: d.telling(keys=retired)) if each.takes("keys") and not history else None
        ),
        ("signature", "bad_signature"): lambda d: d.but(sign=other.sign),
        ("payload", "malformed"): lambda d: d.but(encode=lambda items: cbor(items) + b"\0"),
        ("approver", "wrong_approver"): (
            (lambda d: d.signing(responder=["slack", "T01", "U0", ""]))
            if each.takes("policy")
            else None
        ),
        ("occurrence", "wrong_occurrence"): (
            (lambda d: d.telling(occurrence=occurrence(index=1)))
            if each.takes("occurrence")
            else None
        ),
        ("request", "wrong_request"): lambda d: d.telling(**request),
        ("misfit", "malformed"): (
            (lambda d: d.but(indices=(2,))) if operation == "verify_answer" else None
        ),
        ("approved_call", "wrong_request"): (
            (lambda d: d.telling(approved_call=_EDIT.given()))
            if each.takes("approved_call")
            else None
        ),
        ("responder", "wrong_request"): (
            (lambda d: d.telling(responder=responder(scope="x")))
            if each.takes("responder")
            else None
        ),
        ("verdict", "not_approved"): (
            (lambda d: d.but(verdict="deny")) if operation == "verify_approval" else None
        ),
        ("time", "not_yet_valid" if history else "expired"): (
            lambda d: d.telling(now=NOW + (-999 if history else 999))
        ),
    }
    return [(name, code, spoil) for (name, code), spoil in faults.items() if spoil]
