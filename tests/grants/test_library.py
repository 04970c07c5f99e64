"""Scopes and grants with no store."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from answerseal import EdgeVerifier, ToolCall, Verifier
from answerseal._model.scope import scopes_of_call
from answerseal.grants import GrantOffer, GrantVerifier, Scope
from answerseal.grants._verifier import beside
from answerseal.signing import EdgeKey, EdgeSigner
from tests.format.forge import invalid
from tests.grants.helpers import HOUR, at, scopes
from tests.service.helpers import ALICE, refused

[SCOPE], [OTHER] = scopes("git push"), scopes("git push --force")
# So few letters that fields often differ only in where one ends and the next starts.
TEXT, NAME = st.text("ab", max_size=2), st.text("ab", min_size=1, max_size=2)


@st.composite
def any_scope(draw):
    names = draw(st.lists(TEXT, unique=True, max_size=3))
    roles = {name: draw(st.sampled_from(["args", "any", "command"])) for name in names}
    command = next((name for name in names if roles[name] == "command"), None)
    return Scope(
        tenant_id=draw(TEXT),
        conversation_id=draw(NAME),
        tool=draw(NAME),
        args={name: draw(TEXT) for name in names if roles[name] == "args"},
        any=[name for name in names if roles[name] == "any"],
        command=command,
        words=[] if command is None else draw(st.lists(TEXT, min_size=1, max_size=3)),
        prefix=command is not None and draw(st.booleans()),
        folder=draw(st.none() | NAME),
    )


@given(st.lists(any_scope(), min_size=20, max_size=40))
def test_different_scopes_have_different_digests(many):
    assert len({each.id for each in many}) == len({json.dumps(each.to_dict()) for each in many})
    assert [Scope.from_json(each.to_json()).id for each in many] == [each.id for each in many]


def test_every_field_counts_towards_the_digest():
    changes = [
        *({name: "x"} for name in ("tenant_id", "conversation_id", "tool", "command", "folder")),
        *({"words": words} for words in (["git"], ["git push"], ["push", "git"], ["git", ""])),
        *({"args": '{"a":1}'}, {"any": ["a"]}, {"prefix": True}, {}),
    ]
    assert len({Scope(**SCOPE.to_dict() | change).id for change in changes}) == len(changes)


def test_a_grant_holds_for_its_scope_until_it_expires_and_is_then_history(signer, keyring, clock):
    grant = signer.sign_grant(at(1), SCOPE, ttl=HOUR, responder=ALICE)
    verifier = GrantVerifier(keyring.public_keys(), clock=clock)
    clock.now += HOUR - 1
    verified = verifier.verify_grant(grant, SCOPE)
    assert (verified.responder, verified.occurrence_id) == (ALICE, at(1).id)
    assert grant not in repr(verified)
    with refused("wrong_request"):
        verifier.verify_grant(grant, OTHER)
    clock.now += 1
    with refused("expired"):
        verifier.verify_grant(grant, SCOPE)
    audited = verifier.audit_grant(grant, SCOPE)
    assert audited.id == verified.id
    with pytest.raises(TypeError, match="verify_grant"):
        bool(audited)


@pytest.mark.parametrize("place", [at(1, conversation_id="c2"), at(1, tenant_id="acme")])
def test_no_grant_is_signed_for_another_conversation(signer, place):
    with invalid("scope", "another tenant or conversation"):
        signer.sign_grant(place, SCOPE, ttl=HOUR)


LONG = "x" * 20_000
BAD_OFFERS = {
    "seconds": [{"seconds": 0}, {"seconds": 604_801}],
    "any": [{"any": "description"}, {"any": [1]}, {"any": ["line"], "command": "line"}],
    "command": [{"command": 1}],
    "prefixes": [
        {"prefixes": ["ls"]},
        *({"prefixes": p, "command": "a"} for p in ("ls", [""], [1])),
    ],
}
BAD_SCOPES = {
    "tenant_id": [{"tenant_id": None}],
    "conversation_id": [{"conversation_id": ""}],
    "tool": [{"tool": ""}],
    "args": [{"args": {"command": "ls"}}, {"args": {"a": LONG * 4}}],
    "any": [{"any": ["command"]}],
    "words": [{"words": "ls"}, {"words": [LONG]}, {"words": []}, {"command": None}],
    "prefix": [{"prefix": 1}, {"prefix": True, "command": None, "words": []}],
    "folder": [{"folder": ""}],
}


@pytest.mark.parametrize("field", BAD_OFFERS)
def test_a_bad_offer_names_its_field(field):
    for change in BAD_OFFERS[field]:
        with invalid(field):
            GrantOffer(**{"seconds": 60} | change)


@pytest.mark.parametrize("field", BAD_SCOPES)
def test_a_bad_scope_names_its_field(field):
    for change in BAD_SCOPES[field]:
        with invalid(field):
            Scope(**SCOPE.to_dict() | change)


def test_an_offer_is_frozen_in_one_order():
    offer = GrantOffer(seconds=1, any=["b", "a", "b"], command="line", prefixes=["ls"])
    assert (offer.any, offer.prefixes) == (("a", "b"), ("ls",))


def test_a_calls_scopes_must_have_its_place_its_tool_and_its_fixed_arguments():
    call = ToolCall("Bash", {"command": "ls", "note": "a", "n": 1})
    fitting = {"conversation_id": "c1", "tool": "Bash", "args": {"n": 1}, "any": ["note"]}

    def scope(word="ls", **change):
        return Scope(**fitting | change, command="command", words=[word])

    assert scopes_of_call([scope(), scope("id")], at(1), call) == (scope(), scope("id"))
    many = [scope(str(number)) for number in range(33)]
    for bad in many, [scope()] * 2, [scope(tool="Other")], [scope(args={"n": 2})], [scope(any=[])]:
        with invalid("scopes"):
            scopes_of_call(bad, at(1), call)
    with invalid("scope"):
        scopes_of_call([scope(tenant_id="acme")], at(1), call)


def test_a_workers_grants_are_checked_with_its_own_keys_clock_and_leeway(signer, keyring, clock):
    grant = signer.sign_grant(at(1), SCOPE, ttl=HOUR)
    verifier = beside(Verifier(keyring.public_keys(), clock=clock, leeway=5))
    clock.now -= 5
    assert verifier.verify_grant(grant, SCOPE).scope == SCOPE
    clock.now -= 1
    with refused("not_yet_valid"):
        verifier.verify_grant(grant, SCOPE)


def test_an_assertion_holds_for_as_little_as_a_second(clock):
    key = EdgeKey.generate()
    assertion = EdgeSigner(key, clock=clock).sign_grant_assertion(at(1), SCOPE, 1, ALICE)
    verifier = EdgeVerifier(key.public_key(), clock=clock)
    verified = verifier.verify_grant_assertion(assertion, at(1), SCOPE, 1, ALICE)
    assert (verified.occurrence, verified.responder) == (at(1), ALICE)


def test_only_those_who_use_grants_load_them_and_they_load_no_store():
    def loaded(name):
        program = f"import sys, {name}; print(*sys.modules)"
        return subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert [name for name in loaded("answerseal") if "grant" in name or "scope" in name] == []
    assert {"sqlite3", "socket", "answerseal.service"}.isdisjoint(loaded("answerseal.grants"))
