"""A person's vote on a call that has a policy: read, check, count, and perhaps sign and commit.

The server counts by the request's copy of the policy, only to know when to settle it. The worker
counts again by its own. Votes are verified with no lock held, so a vote is stored only if the
request has not changed since it was read. Otherwise it is counted again.
"""

from contextlib import suppress

from answerseal import _limits
from answerseal._encoding.digest import digest
from answerseal._errors import VerificationError
from answerseal._model import Decision, Occurrence, fields
from answerseal._wire.values import Outcome
from answerseal._worker.errors import NotAllowedError, StoreError
from answerseal.policy import Policy, PolicyVerifier, VerifiedVote
from answerseal.service import _replying, _settling, _tokens
from answerseal.service._plane import Plane
from answerseal.service._rules import requests as request_rules
from answerseal.service._rules import votes as rules
from answerseal.service._rules.votes import Vote
from answerseal.service._settling import Signed
from answerseal.service._store import keys, requests, rows
from answerseal.service._store.rows import Row, Settlement
from answerseal.service._store.sql import Sql

_ROUNDS = 2 * _limits.VOTES  # A round is lost only to another vote, which was stored.


def vote(plane: Plane, at: Occurrence, text: str, token: str) -> Outcome:
    fields.instance("occurrence", at, Occurrence)
    _tokens.require(token)
    if not isinstance(text, str):
        raise fields.wrong_type("vote", "a string", text)
    submission = digest("submission", text.encode(errors="replace")).hex()

    for _ in range(_ROUNDS):
        row = plane.read(at, "approval")
        if not isinstance(row, Row) or row.settlement:
            return _replying.too_late(plane, row, token, submission)

        _tokens.check(plane, token, row)
        if request_rules.phase(row.standing, now := plane.now()) != "open":
            return _replying.lost(plane, row, token, submission)
        if (policy := row.request.policy) is None:
            raise NotAllowedError("not_allowed", "the request has no policy, so it takes no votes")
        verified = _verify(row, policy, text, now)
        new = _summary(text, verified)
        _replying.authorise(plane, row.request, verified.responder, _decision(new))

        # The hook may have been slow, and a record must not rest on a vote that expired meanwhile.
        if (now := plane.now()) >= new.expires_at:
            continue
        earlier = counted_so_far(row, policy, now)
        counted = rules.count([*earlier, new])
        if deciding := rules.deciding(counted, policy.threshold):
            signed = _sign(plane, row, counted, _decision(deciding), submission, now)
            if outcome := _replying.commit(plane, signed):
                return outcome
        elif counted == earlier or _store(plane, row, counted):
            return Outcome(status="counted")
    raise StoreError("store_unavailable", "the request keeps changing; send the vote again")


def counted_so_far(row: Row, policy: Policy, now: int) -> list[Vote]:
    """The stored votes of an open request that still count: unexpired, and on today's roster."""
    votes = []
    for text in row.votes:
        with suppress(VerificationError):
            votes.append(_summary(text, _verify(row, policy, text, now)))
    return rules.count(votes)


def _verify(row: Row, policy: Policy, text: str, now: int) -> VerifiedVote:
    verifier = PolicyVerifier(policy, clock=lambda: now)
    return verifier.verify_vote(text, row.request.occurrence, _replying.call_of(row.request))


def _summary(text: str, vote: VerifiedVote) -> Vote:
    return Vote(text, vote.approver, vote.verdict, vote.reason, vote.issued_at, vote.expires_at)


def _decision(vote: Vote) -> Decision:
    """Approvers may each give a reason, so only a denial's or an abort's speaks for the request."""
    return Decision(vote.verdict, reason="" if vote.verdict == "approve" else vote.reason)


def _sign(
    plane: Plane, row: Row, counted: list[Vote], decision: Decision, submission: str, now: int
) -> Signed:
    at, call = row.request.occurrence, _replying.call_of(row.request)
    ttl = min(plane.approval_ttl, *(each.expires_at - now for each in counted))
    settlement = Settlement(
        plane.signing.at(now, plane.signer.sign_approval, at, call, decision, ttl=ttl),
        submission=submission,
        approves=decision.verdict == "approve",
        votes=[each.text for each in counted],
        voted=[each.approver for each in counted],
    )
    return _settling.prepare(plane, row, "reply", decision.verdict, settlement, now)


def _store(plane: Plane, row: Row, counted: list[Vote]) -> bool:
    """False if the request has changed since it was read."""
    tenant_id, text = row.request.occurrence.tenant_id, rows.dump([each.text for each in counted])

    def transaction(sql: Sql) -> bool:
        found = requests.snapshot(sql, tenant_id, [row.identity])
        current = found.requests.get(row.identity)
        if current is None or current.changed != row.changed:
            return False
        if not request_rules.apply(current.standing, "vote", plane.now()):
            return False
        requests.put_votes(sql, row.request, text, found.head + 1)
        return True

    return plane.store._write(keys.tenant(tenant_id), transaction)
