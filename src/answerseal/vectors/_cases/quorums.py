"""Whose vote an edge may vouch for, and which lists of votes make a quorum."""

from collections.abc import Iterator, Sequence

from answerseal.vectors import _parts
from answerseal.vectors._draft import CaseDraft, draft
from answerseal.vectors._parts import (
    KIB,
    NOW,
    Key,
    VectorCall,
    approver,
    occurrence,
    policy,
    responder,
    vouched,
)
from answerseal.vectors._passkey_draft import es256, passkey_draft
from answerseal.vectors._schema import INVALID, Json


def cases(seed: str) -> Iterator[Json]:
    yield from _vouching(draft(seed, "verify_vote"), Key(seed, "edge"))
    yield from _counting(seed)
    yield from _largest(draft(seed, "verify_vote"))


def _vouching(vote: CaseDraft, other_edge: Key) -> Iterator[Json]:
    listed = vote.telling(policy=vote.given()["policy"])
    yield listed.but(responder=responder(display_name="Eve")).accepted("other-display_name")
    strangers = {
        "other-provider": responder(provider="teams"),
        "other-scope": responder(scope=""),
        "other-external_id": responder(external_id="u42"),
        "boundary-between-fields": responder(scope="T01U", external_id="42"),
        "approver-s-name-as-id": responder(external_id="ann", display_name="ann"),
    }
    for name, who in strangers.items():
        yield listed.but(responder=who).refused(name, "wrong_approver")
    ann = approver("ann", vouched=[vouched(other_edge.jwk, responder())])
    bob = approver("bob", vouched=[vouched(vote.key.jwk, responder(external_id="U7"))])
    two_edges = vote.telling(policy=policy(ann, bob))
    yield two_edges.refused("edge-vouches-for-another-edge-s-approver", "wrong_approver")
    passkey = passkey_draft("")
    by_passkey_id = vote.labelled(kid=passkey.signer()[0].encode())
    told = by_passkey_id.telling(policy=passkey.given()["policy"])
    yield told.refused("kid-of-a-passkey", "unknown_key")


def _given(votes: Sequence[CaseDraft | str], rule: Json, **changes: object) -> Json:
    texts = [vote if isinstance(vote, str) else vote.artifact() for vote in votes]
    request = {"occurrence": occurrence(), "policy": rule, "call": VectorCall().given()}
    return {"votes": texts, "now": NOW, "leeway": None, **request, **changes}


def _met(name: str, given: Json, *names: str) -> Json:
    trace = _parts.occurrence_trace(given["occurrence"])
    return _parts.accepted(name, "verify_quorum", given, {"approvers": list(names)}, trace)


def _unmet(name: str, given: Json, code: str = "quorum_not_met") -> Json:
    return _parts.refused(name, "verify_quorum", given, code)


def _counting(seed: str) -> Iterator[Json]:
    edge = draft(seed, "verify_vote")
    ann = passkey_draft(seed).but(authenticator=es256(seed, "ann"))
    ann_spare = ann.but(authenticator=es256(seed, "spare"))
    ann_in_chat, bob, cy, eve = (
        edge.but(responder=responder(external_id=name)) for name in ("ann", "bob", "cy", "eve")
    )

    def chat(name: str) -> list[Json]:
        return [vouched(edge.key.jwk, responder(external_id=name))]

    roster = [
        approver("cy", vouched=chat("cy")),
        approver("bob", vouched=chat("bob")),
        approver("ann", passkeys=[ann.listed(), ann_spare.listed()], vouched=chat("ann")),
    ]
    two = policy(*roster, threshold=2)
    uncounted: dict[str, CaseDraft | str] = {
        "junk": "junk",
        "too-large": "A" * (256 * KIB + 1),
        "expired": cy.but(issued_at=NOW - 300),
        "not-yet-valid": cy.but(issued_at=NOW + 61),
        "forged": cy.but(sign=Key(seed, "stranger").sign),
        "stranger": eve,
        "other-call": cy.but(call=VectorCall('{"amount":999}')),
        "other-occurrence": cy.but(occurrence=occurrence(turn_id="t4")),
        "an-approval": draft(seed, "verify_approval").but(responder=cy.responder),
        "an-assertion": draft(seed, "verify_responder_assertion").but(responder=cy.responder),
    }

    yield _met("two-of-three", _given([ann, bob], two), "ann", "bob")
    yield _met("names-are-sorted", _given([cy, bob, ann], two), "ann", "bob", "cy")
    yield _met("repeats-do-no-harm", _given([bob, bob, ann_in_chat, ann], two), "ann", "bob")
    yield _met("one-edge-for-two-people", _given([bob, cy], two), "bob", "cy")
    yield _met("100-votes", _given([*[""] * 98, ann, bob], two), "ann", "bob")
    yield _unmet("101-votes", _given([*[""] * 99, ann, bob], two), "too_large")
    yield _unmet("no-votes", _given([], policy(*roster)))
    yield _unmet("one-of-two", _given([ann], two))
    yield _unmet("one-vote-twice", _given([ann, ann], two))
    yield _unmet("one-person-twice", _given([bob, bob.but(issued_at=NOW - 1)], two))
    yield _unmet("one-person-with-three-credentials", _given([ann, ann_spare, ann_in_chat], two))
    renamed = bob.but(responder=responder(external_id="bob", display_name="cy"))
    yield _unmet("one-person-under-two-display-names", _given([bob, renamed], two))
    yield _unmet("approver-since-removed", _given([ann, cy], policy(*roster[1:], threshold=2)))
    for name, vote in uncounted.items():
        yield _unmet(f"{name}-is-not-counted", _given([ann, vote], two))
        denial = vote if isinstance(vote, str) else vote.but(verdict="deny")
        case = f"{name}-cannot-refuse", _given([denial, ann, bob], two)
        # These two keep their released ids, though such a denial does refuse.
        is_authentic = name in ("expired", "not-yet-valid")
        yield _unmet(*case, "not_approved") if is_authentic else _met(*case, "ann", "bob")
    early = [ann, cy.but(issued_at=NOW + 61)]
    yield _met("leeway", _given(early, two, leeway=61), "ann", "cy")
    refusals: dict[str, list[CaseDraft | str]] = {
        "denial-after-a-quorum": [ann, bob, cy.but(verdict="deny")],
        "abort-before-a-quorum": [ann.but(verdict="abort"), bob, cy],
        "denial-alone": [cy.but(verdict="deny")],
        "denial-after-own-approval": [ann, bob, bob.but(verdict="deny")],
        "denial-before-own-approval": [bob.but(verdict="deny", issued_at=NOW - 9), bob, ann],
        "expired-abort": [ann, bob, cy.but(verdict="abort", issued_at=NOW - 300)],
        "expired-denial-by-passkey": [bob, cy, ann.but(verdict="deny", issued_at=NOW - 90_000)],
    }
    for name, votes in refusals.items():
        yield _unmet(name, _given(votes, two), "not_approved")
    yield _unmet("bad-policy", _given([ann, bob], policy(*roster, threshold=0)), INVALID)


def _largest(edge: CaseDraft) -> Iterator[Json]:
    names = [f"{i:02}" for i in range(100)]
    people = [responder(external_id=name, display_name="") for name in names]
    roster = (approver(who["external_id"], vouched=[vouched(edge.key.jwk, who)]) for who in people)
    votes = [edge.but(responder=who) for who in people]
    yield _met("100-of-100", _given(votes, policy(*roster, threshold=100)), *names)
