"""Properties of every row of the domain table, with one key for all of them."""

from dataclasses import replace
from itertools import permutations
from string import ascii_letters, digits

import cbor2
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from answerseal._encoding import cbor
from answerseal._format import any_payload, envelope
from answerseal._format.domains import DOMAINS, SEALED
from tests.format.forge import (
    KEY,
    KID,
    Parties,
    assemble,
    b64,
    forge,
    header,
    items_of,
    parts,
    passkey_id_of,
    passkey_vote_items,
    payload,
    unb64,
)
from tests.model.strategies import calls, indices, names, occurrences, questions
from tests.support import NOW

NAMES = [domain.name for domain in DOMAINS]
SEALED_NAMES = [domain.name for domain in SEALED]
ALPHABET = ascii_letters + digits + "-_"
each_name = pytest.mark.parametrize("name", NAMES)
with_options = questions.filter(lambda question: question.options)
requests = st.fixed_dictionaries({"at": occurrences, "question": with_options, "call": calls})


@given(requests)
def test_no_artifact_verifies_in_another_domain(request):
    parties = Parties()
    signed = {name: parties.sign(name, **request) for name in NAMES}
    for name in NAMES:
        assert parties.code(name, signed[name], **request) is None
    for source, target in permutations(SEALED_NAMES, 2):
        protected, body, signature = parts(signed[source])
        target_protected, target_body, _ = parts(signed[target])
        offers = {
            signed[source]: "wrong_domain",
            assemble(protected, target_body, signature): "wrong_domain",
            assemble(target_protected, body, signature): "bad_signature",  # relabelled
            assemble(target_protected, target_body, signature): "bad_signature",  # moved
        }
        for text, code in offers.items():
            assert parties.code(target, text, **request) == code, (source, target)


@given(requests)
def test_a_passkey_vote_verifies_as_nothing_else_and_nothing_else_as_one(request):
    parties = Parties()
    vote = parties.sign("passkey-vote", **request)
    label, passkey_id, own_body, data, client, own_signature = cbor2.loads(unb64(vote))
    for name in SEALED_NAMES:
        protected, body, signature = parts(parties.sign(name, **request))
        if name != "vote":
            assert parties.code(name, vote, **request) == "malformed"
        for payload_offered in (body, own_body):
            moved = assemble(protected, payload_offered, own_signature)
            assert parties.code(name, moved, **request) == "bad_signature"
        assert parties.code(name, forge(name, own_body), **request) == "malformed"
        offers = [
            ([label, passkey_id, body, data, client, own_signature], "bad_signature"),
            ([label, passkey_id, own_body, data, client, signature], "bad_signature"),
            (passkey_vote_items(own_body, challenge_label=name), "bad_signature"),
            ([f"answerseal/v1/{name}", *passkey_vote_items(own_body)[1:]], "wrong_domain"),
            (passkey_vote_items(body), "malformed"),
        ]
        for items, code in offers:
            assert parties.code("passkey-vote", b64(cbor2.dumps(items)), **request) == code, name


@pytest.mark.parametrize(("source", "target"), list(permutations(SEALED_NAMES, 2)))
def test_the_external_aad_alone_keeps_domains_apart(source, target):
    text = forge(source, parts(forge(target))[1], protected=header(target))
    assert Parties().code(target, text) == "bad_signature"


@pytest.mark.parametrize("field", ["tenant_id", "conversation_id", "turn_id", "call_id", "index"])
@given(at=occurrences, data=st.data())
def test_changing_any_one_id_fails(field, at, data):
    other = replace(at, **{field: data.draw(indices if field == "index" else names)})
    assume(other != at)
    parties = Parties()
    expected = dict.fromkeys(NAMES, "wrong_occurrence")
    # A grant is for the later calls of its conversation.
    expected["grant"] = "wrong_request" if field in ("tenant_id", "conversation_id") else None
    assert {name: parties.code(name, parties.sign(name, at), other) for name in NAMES} == expected


@given(with_options, with_options, calls, calls)
def test_another_question_or_call_fails(question, other_question, call, other_call):
    assume(question != other_question and call != other_call)
    parties = Parties()
    for name in NAMES:
        text = parties.sign(name, question=question, call=call)
        assert parties.code(name, text, question=other_question, call=other_call) == "wrong_request"


@each_name
@given(data=st.data())
def test_any_changed_character_fails(name, data):
    parties = Parties()
    text = parties.sign(name)
    i = data.draw(st.integers(0, len(text) - 1))
    new = data.draw(st.sampled_from(ALPHABET) | st.text(max_size=2))
    assume(new != text[i])
    assert parties.code(name, text[:i] + new + text[i + 1 :]) is not None


@each_name
def test_every_byte_is_checked(name):
    parties = Parties()
    raw = unb64(parties.sign(name))
    for i, byte in enumerate(raw):
        assert parties.code(name, b64(raw[:i] + bytes([byte ^ 1 << i % 8]) + raw[i + 1 :])), i


@given(requests, st.integers(0, 2**37))
def test_whatever_verifies_encodes_to_the_same_text(request, now):
    parties = Parties(now)
    for domain in SEALED:
        text = parties.sign(domain.name, **request)
        assert parties.verify(domain.name, text, **request).issued_at == now
        kid, _, body = envelope.unseal(domain, text)
        body = cbor.encode(items_of(any_payload.read(domain, body)))
        assert envelope.seal(domain, kid, body, lambda data: KEY.sign(data).signature) == text
        assert b64(cbor2.dumps(cbor2.loads(unb64(text)), canonical=True)) == text


@given(st.text(st.characters()) | st.text(ALPHABET) | st.binary().map(b64))
def test_arbitrary_text_raises_only_our_own_error(text):
    parties = Parties()
    for name in NAMES:
        assert parties.code(name, text) == "malformed"
        assert parties.code(name, forge(name)[:136] + text) is not None


any_item = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.binary() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.text(), inner, max_size=2)
        | st.builds(cbor2.CBORTag, st.integers(0, 300), inner)
    ),
    max_leaves=5,
)


@pytest.mark.parametrize("domain", DOMAINS, ids=NAMES)
@given(data=st.data())
def test_an_arbitrary_signed_field_raises_only_our_own_error(domain, data):
    field = data.draw(st.sampled_from(domain.fields))
    body = payload(domain.name, **{field: data.draw(any_item)})
    text, parties = forge(domain.name, body), Parties(NOW)
    if parties.code(domain.name, text) is None:
        assert parties.verify(domain.name, text).kid in (KID, passkey_id_of(KEY))
        assert cbor.encode(items_of(any_payload.read(domain, body))) == body
