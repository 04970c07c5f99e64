"""A person's vote on a call that has a policy: read, check, count, and perhaps sign and commit.

The server counts by the request's copy of the policy, only to know when to settle it. The worker
counts again by its own. Votes are verified with no lock held, so a vote is stored only if the
request has not changed since it was read. Otherwise it is counted again.
"""

from answerseal import _limits
from answerseal._encoding.digest import digest
from answerseal._model import Decision, Occurrence, fields
from answerseal._wire.values import Outcome
from answerseal._worker.errors import NotAllowedError
from answerseal.policy._verifier import authentic_vote, check_counts
from answerseal.service import _replying, _settling, _tokens, _votes
from answerseal.service._parts import Parts
from answerseal.service._rules import requests as request_rules
from answerseal.service._rules import votes as rules
from answerseal.service._rules.votes import Vote
from answerseal.service._store import rows
from answerseal.service._store.rows import Row, Settlement
from answerseal.service._store.settling import Signed


def vote(plane: Parts, at: Occurrence, text: str, token: str) -> Outcome:
    fields.instance("occurrence", at, Occurrence)
    _tokens.require(token)
    if not isinstance(text, str):
        raise fields.wrong_type("vote", "a string", text)
    submission = digest("submission", text.encode(errors="replace")).hex()

    for _ in range(_settling.ROUNDS):
        row = plane.read(at, "approval")
        if not isinstance(row, Row) or row.settlement:
            return _replying.too_late(plane, row, token, submission)

        _tokens.check(plane, token, row)
        if request_rules.phase(row.standing, now := plane.now()) != "open":
            return _replying.lost(plane, row, token, submission)
        if (policy := row.request.policy) is None:
            raise NotAllowedError("not_allowed", "the request has no policy, so it takes no votes")
        verified = authentic_vote(policy, text, at, _replying.call_of(row.request))
        check_counts(verified, now, _limits.DEFAULT_LEEWAY)
        new = _votes.summary(text, verified)
        _replying.authorise(plane, row.request, verified.responder, _decision(new))
        # The hook may have been slow, and a record must not rest on a vote that expired meanwhile.
        check_counts(verified, now := plane.now(), _limits.DEFAULT_LEEWAY)
        earlier = _votes.cast(row)
        kept = rules.kept([*earlier, new], now)
        if deciding := rules.deciding(rules.live(kept, now), policy.threshold):
            signed = _sign(plane, row, kept, _decision(deciding), submission, now)
            if outcome := _replying.conclude(plane, signed, _settling.commit(plane, signed)):
                return outcome
        elif kept == earlier or plane.store.settling.put_votes(
            row, [each.text for each in kept], plane.now
        ):
            return Outcome(status="counted")
    raise _settling.keeps_changing()


def recount(plane: Parts) -> int:
    """Settle each request whose votes meet a policy that came after them. Gives their number."""
    count = 0
    for columns in plane.store.requests.to_recount():
        for row in rows.decode_sound([columns]):
            votes, policy, now = _votes.cast(row), row.request.policy, plane.now()
            if policy is None or request_rules.phase(row.standing, now) != "open":
                continue
            if deciding := rules.deciding(rules.live(votes, now), policy.threshold):
                signed = _sign(plane, row, votes, _decision(deciding), None, now)
                count += bool(_replying.conclude(plane, signed, _settling.commit(plane, signed)))
        plane.store.requests.recounted(columns)
    return count


def _decision(vote: Vote) -> Decision:
    """Approvers may each give a reason, so only a denial's or an abort's speaks for the request."""
    return Decision(vote.verdict, reason="" if vote.verdict == "approve" else vote.reason)


def _sign(
    plane: Parts, row: Row, votes: list[Vote], decision: Decision, submission: str | None, now: int
) -> Signed:
    """An approval holds just the votes that it rests on, and ends with the first to lapse."""
    at, call, ttl = row.request.occurrence, _replying.call_of(row.request), plane.approval_ttl
    if approves := decision.verdict == "approve":
        votes = rules.live(votes, now)
        ttl = min(ttl, *(each.expires_at - now for each in votes))
    record = plane.sign(now, plane.signer.sign_approval, at, call, decision, ttl=ttl)
    settlement = Settlement(record, submission=submission, approves=approves)
    return _settling.prepare(
        plane, row, "reply", decision.verdict, _votes.with_votes(settlement, votes), now
    )
