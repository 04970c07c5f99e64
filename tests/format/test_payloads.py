"""Step 6: payloads that are validly signed, and wrong."""

import re

import cbor2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from answerseal import VerificationError
from answerseal._encoding import cbor
from answerseal._format import any_payload
from answerseal._format.domains import ANSWER, APPROVAL, ASSERTION, DOMAINS, PASSKEY_VOTE, VOTE
from answerseal._format.payloads import responder_item
from tests.format.forge import AT, KID, PAYLOADS, WHO, WHO_ITEM, Parties, forge, items_of, payload
from tests.support import NOW

LONGEST = {"answer-token": 604_800, "approval-token": 604_800, "approval": 604_800}
LONGEST |= {"responder-assertion": 300, "vote": 604_800, "passkey-vote": 604_800}
LONGEST |= {"grant": 604_800, "grant-assertion": 300}
each_domain = pytest.mark.parametrize("domain", DOMAINS, ids=lambda domain: domain.name)
each_decision = pytest.mark.parametrize("domain", [APPROVAL, ASSERTION], ids=["approval", "edge"])
each_record = pytest.mark.parametrize("domain", [ANSWER, APPROVAL, ASSERTION, VOTE], ids=repr)
each_vote = pytest.mark.parametrize("domain", [VOTE, PASSKEY_VOTE], ids=repr)
each_expiring = pytest.mark.parametrize("domain", [d for d in DOMAINS if d.max_ttl], ids=repr)
MOST = "é" * 32_768


def reads(domain, body=None, **changes):
    """Whether step 6 passes. If it does, the fields must be those that cbor2 finds."""
    body = payload(domain.name, **changes) if body is None else body
    try:
        items = items_of(any_payload.read(domain, body))
    except VerificationError as error:
        code = error.code
    else:
        assert repr(items) == repr(cbor2.loads(body))
        return True
    assert code == "malformed"
    return False


@each_domain
def test_the_table_has_the_specified_fields(domain):
    assert domain.fields == tuple(PAYLOADS[domain.name])
    assert domain.max_ttl == LONGEST.get(domain.name, 0)
    assert reads(domain)


@each_domain
def test_the_right_fields_under_any_other_head_are_malformed(domain):
    head, *rest = payload(domain.name)
    assert [byte for byte in range(256) if reads(domain, bytes([byte, *rest]))] == [head]


@each_domain
def test_a_field_missing_or_extra_is_malformed(domain):
    items = list(PAYLOADS[domain.name].values())
    wrong = [items[:i] + items[i + 1 :] for i in range(len(items))]
    wrong += [[*items, None], [], [items], dict(enumerate(items)), None]
    parties = Parties()
    for body in [*map(cbor2.dumps, wrong), b""]:
        assert parties.code(domain.name, forge(domain.name, body)) == "malformed"


@each_domain
def test_every_field_has_its_exact_type(domain):
    strangers = [True, False, -1, 2**64, 1.0, {}, cbor2.undefined, cbor2.CBORTag(99, 0)]
    for field, valid in PAYLOADS[domain.name].items():
        kind = {"text": str, "edge_kid": bytes}.get(field, type(valid))
        others = [value for value in (0, "a" * 32, b"a" * 32, [0] * 32) if type(value) is not kind]
        nulls = [] if field in ("text", "responder", "edge_kid") else [None]
        for value in strangers + others + nulls:
            assert not reads(domain, **{field: value}), (field, value)


@each_domain
def test_digests_and_nonces_have_their_exact_size(domain):
    for field, valid in PAYLOADS[domain.name].items():
        if type(valid) is bytes:
            assert reads(domain, **{field: b"\n" * len(valid)})
            sizes = 0, len(valid) - 1, len(valid) + 1
            assert not any(reads(domain, **{field: bytes(size)}) for size in sizes)


def long_forms(item):
    """Other encodings of `item`, which a forgiving decoder reads as the same value."""
    encoded = cbor2.dumps(item)
    major, info = encoded[0] & 0xE0, encoded[0] & 0x1F
    yield b"\xd9\xd9\xf7" + encoded
    yield b"\xd8\x1c" + encoded
    if item is None:
        return
    content = encoded[1 + (1 << info - 24 if info > 23 else 0) :]
    argument = item if type(item) is int else len(item)
    for longer in range(max(24, info + 1), 28):
        yield bytes([major | longer]) + argument.to_bytes(1 << longer - 24) + content
    if type(item) is int:
        yield b"\xc2\x48" + item.to_bytes(8)
    else:
        yield bytes([major | 31]) + (content if type(item) is list else encoded) + b"\xff"
    for i, child in enumerate(item if type(item) is list else ()):
        before, after = (b"".join(map(cbor2.dumps, part)) for part in (item[:i], item[i + 1 :]))
        for form in long_forms(child):
            yield encoded[:1] + before + form + after


@each_domain
def test_no_other_encoding_of_the_same_fields_is_read(domain):
    for body in long_forms(list(PAYLOADS[domain.name].values())):
        assert not reads(domain, body), body.hex()


@each_domain
def test_nothing_may_be_cut_or_added(domain):
    body = payload(domain.name)
    assert not any(reads(domain, body[:size]) for size in range(len(body)))
    assert not any(reads(domain, body + extra) for extra in (b"\0", b"\n", b"\xf6", b"\xff"))


@each_domain
@pytest.mark.parametrize("edge", [1, 10, 24, 2**8, 2**16, 2**32, 2**64 - 2])
def test_times_of_every_size_are_read_in_their_shortest_form_only(domain, edge):
    for issued_at in (edge - 1, edge):
        times = {"issued_at": issued_at, "expires_at": issued_at + 1}
        times = {field: times[field] for field in times if field in domain.fields}
        assert reads(domain, **times)
        body = payload(domain.name, **times)
        for time in times.values():
            for form in long_forms(time):
                assert not reads(domain, body[:1] + body[1:].replace(cbor2.dumps(time), form, 1))


@each_expiring
def test_a_lifetime_is_above_zero_and_within_its_maximum(domain):
    longest = LONGEST[domain.name]
    lifetimes = [-1, 0, 1, longest, longest + 1]
    assert [s for s in lifetimes if reads(domain, expires_at=NOW + s)] == [1, longest]


@pytest.mark.parametrize(
    ("state", "indices", "text", "valid"),
    [
        ("answered", [0, 1, 99], None, True),
        ("answered", [], "x", True),
        ("answered", [0], MOST, True),
        ("answered", [0], MOST + "a", False),
        ("answered", [], None, False),
        ("answered", [0], "", False),
        ("answered", [1, 0], None, False),
        ("answered", [1, 1], None, False),
        ("answered", [100], None, False),
        ("answered", [-1], None, False),
        ("answered", [True], None, False),
        ("answered", [1.0], None, False),
        ("answered", [[0]], None, False),
        ("answered", b"\0", None, False),
        ("timed_out", [], None, True),
        ("timed_out", [0, 1], None, True),
        ("timed_out", [], "x", False),
        *((state, [], None, True) for state in ("declined", "cancelled")),
        *((state, [0], None, False) for state in ("declined", "cancelled")),
        *((state, [], "x", False) for state in ("declined", "cancelled")),
        *((state, [], None, False) for state in ("", "Declined", "approve")),
    ],
    ids=lambda value: repr(value)[:12],
)
def test_an_answers_state_rules_its_indices_and_text(state, indices, text, valid):
    assert reads(ANSWER, state=state, indices=indices, text=text) is valid


def test_text_must_be_valid_utf_8():
    for bad in (b"\xff\xff\xff", b"\xed\xa0\x80", b"\xe0\x80\x80"):
        assert not reads(ANSWER, payload("answer", text="xyz").replace(b"xyz", bad))
    assert reads(ANSWER, text="\ufeff")


@each_decision
@pytest.mark.parametrize("verdict", ["deny", "abort", "timed_out", "cancelled", "Approve", ""])
def test_an_approved_call_is_there_exactly_when_the_verdict_approves(domain, verdict):
    known = ["deny", "abort"] + (["timed_out", "cancelled"] if domain is APPROVAL else [])
    assert reads(domain, verdict=verdict, approved_digest=None) is (verdict in known)
    assert not reads(domain, verdict=verdict)
    assert not reads(domain, verdict=verdict, approved_digest=b"")


@each_decision
def test_a_reason_has_64_kib_at_most(domain):
    assert reads(domain, reason=MOST)
    assert not reads(domain, reason=MOST + "a")


@each_vote
def test_a_vote_has_a_persons_verdict_and_a_reason_of_2_kib_at_most(domain):
    verdicts = ["approve", "deny", "abort", "timed_out", "cancelled", "Approve", ""]
    assert [verdict for verdict in verdicts if reads(domain, verdict=verdict)] == verdicts[:3]
    assert reads(domain, reason="é" * 1024)
    assert not reads(domain, reason="é" * 1024 + "a")


@each_record
def test_a_responder_is_four_texts_within_their_limits(domain):
    assert reads(domain, responder=["p", "", "e", ""])
    assert reads(domain, responder=["é" * 2048] * 4)
    assert reads(domain, responder=None) is (domain.signed_by == "server")
    wrong = [[], "abcd", ["a"] * 3, ["a"] * 5, ["", "s", "e", "d"], ["p", "s", "", "d"]]
    for value in ("é" * 2048 + "a", "\U0001f600" * 1024 + "a", None, 1, b"a", ["a"]):
        wrong += [["a"] * i + [value] + ["a"] * (3 - i) for i in range(4)]
    assert not any(reads(domain, responder=item) for item in wrong)


@pytest.mark.parametrize("domain", [ANSWER, APPROVAL, ASSERTION], ids=lambda domain: domain.name)
def test_a_responder_all_of_one_wrong_type_is_malformed(domain):
    for field in (b"x", 1, ["x"]):
        assert not reads(domain, responder=[field] * 4)


def test_a_responder_is_written_as_its_four_texts_and_nobody_as_null():
    assert (responder_item(WHO), responder_item(None)) == (WHO_ITEM, None)


def test_an_edge_kid_is_a_kid_and_vouches_for_somebody():
    kid = KID.encode()
    assert reads(APPROVAL, edge_kid=kid)
    assert not reads(APPROVAL, edge_kid=kid, responder=None)
    for wrong in (KID, b"", kid[1:], kid + b"A", kid + b"\n", b"+" + kid[1:], b"\xff" * 43):
        assert not reads(APPROVAL, edge_kid=wrong)
    body = payload("approval", edge_kid=kid)
    assert not reads(APPROVAL, body[:-1])
    assert not reads(APPROVAL, body + b"A")


FOREIGN = [b"\xd8\x23\x61a", b"\xc0\x60", b"\xa0", b"\x20", b"\x9f\xff", b"\x7f\xff", b"\x1c"]


@pytest.mark.parametrize("foreign", FOREIGN, ids=bytes.hex)
def test_a_tag_a_map_or_an_indefinite_length_is_malformed(foreign):
    body = payload(ASSERTION.name, reason="XYZ").replace(b"\x63XYZ", foreign)
    assert not reads(ASSERTION, body)


def lenient_reading(domain, body):
    """The verdict of cbor2 and the format's rules: a payload's items, or None if it is refused."""
    try:
        items = cbor2.loads(body)
        if cbor2.dumps(items) != body:
            return None
    except Exception:  # cbor2 raises many kinds, in both directions.
        return None
    if type(items) is not list or len(items) != len(domain.fields):
        return None
    return (
        items if follows_the_rules(domain, dict(zip(domain.fields, items, strict=True))) else None
    )


def follows_the_rules(domain, found):
    """The payload rules of docs/format.md, on values that cbor2 has decoded."""

    def is_text(value, limit):
        return type(value) is str and len(value.encode()) <= limit

    def is_bytes(value, size):
        return type(value) is bytes and len(value) == size

    def is_responder(value):
        texts = type(value) is list and len(value) == 4 and all(is_text(v, 4096) for v in value)
        return texts and value[0] != "" != value[2]

    def is_ascending(value):
        numbers = type(value) is list and all(type(i) is int and 0 <= i < 100 for i in value)
        return numbers and value == sorted(set(value))

    from_server, state = domain.signed_by == "server", found.get("state")
    verdicts = ["approve", "deny", "abort"] + ["timed_out", "cancelled"] * from_server
    rules = {
        "issued_at": lambda v: type(v) is int and 0 <= v < 2**64,
        "expires_at": lambda v: (
            rules["issued_at"](v) and 0 < v - found["issued_at"] <= LONGEST[domain.name]
        ),
        "state": lambda v: v in ["answered", "declined", "timed_out", "cancelled"],
        "indices": lambda v: is_ascending(v) and not (v and state in ("declined", "cancelled")),
        "text": lambda v: (
            (state != "answered" or found["indices"])
            if v is None
            else state == "answered" and v != "" and is_text(v, 65_536)
        ),
        "verdict": lambda v: v in verdicts,
        "approved_digest": lambda v: (
            is_bytes(v, 32) if found["verdict"] == "approve" else v is None
        ),
        "reason": lambda v: is_text(v, 2048 if "vote" in domain.name else 65_536),
        "responder": lambda v: from_server if v is None else is_responder(v),
        "edge_kid": lambda v: (
            v is None or (found["responder"] and is_bytes(v, 43) and re.fullmatch(rb"[\w-]+", v))
        ),
        "nonce": lambda v: is_bytes(v, 16),
        "seconds": lambda v: type(v) is int and 0 < v <= 604_800,
    }
    return all(rules.get(name, lambda v: is_bytes(v, 32))(value) for name, value in found.items())


texts = st.text(max_size=30) | st.sampled_from([23, 24, 255, 256, 2048, 2049]).map("a".__mul__)
numbers = st.integers(0, 101) | st.integers(-1, 2**64) | st.integers(NOW - 9, NOW + 309)
field_values = st.one_of(
    st.none() | st.booleans() | numbers | texts,
    st.sampled_from(["approve", "deny", "timed_out", "answered", "declined", KID.encode()]),
    st.binary(max_size=2) | st.sampled_from([16, 32, 43]).map(bytes),
    st.lists(numbers, max_size=3) | st.lists(texts, min_size=3, max_size=5),
)


@each_domain
@given(data=st.data())
def test_the_reader_accepts_exactly_what_cbor2_and_the_rules_accept(domain, data):
    names = st.sampled_from(domain.fields)
    body = payload(domain.name, **data.draw(st.dictionaries(names, field_values, max_size=2)))
    start, size = data.draw(st.integers(0, len(body))), data.draw(st.integers(0, 3))
    spliced = body[:start] + data.draw(st.binary(max_size=3)) + body[start + size :]
    for each in (body, spliced):
        expected = lenient_reading(domain, each)
        assert reads(domain, each) is (expected is not None)
        assert expected is None or cbor.encode(expected) == each


@each_domain
def test_the_reader_agrees_with_cbor2_on_every_value_of_every_byte_after_the_digests(domain):
    body = payload(domain.name)
    for i in range(body.index(AT._digest) + 66, len(body)):
        for byte in range(256):
            changed = body[:i] + bytes([byte]) + body[i + 1 :]
            assert reads(domain, changed) is (lenient_reading(domain, changed) is not None)
