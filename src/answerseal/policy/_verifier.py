"""Verification of votes and quorums. Step numbers are those of docs/format.md.

A vote counts only if one of the policy's credentials signed it, for exactly the expected call at
the expected occurrence. An approval must be unexpired too. A quorum counts people, never keys or
signatures. One authentic denial defeats any number of approvals, whatever its date.

    PolicyVerifier(policy).verify_quorum([from_ann, from_bob], occurrence, call)
"""

import time
from collections.abc import Callable, Sequence

from answerseal import _limits
from answerseal._encoding.display import quoted
from answerseal._errors import VerificationError
from answerseal._format import domains, passkey_vote
from answerseal._format.votes import PasskeyVotePayload, VotePayload, read_passkey_vote, read_vote
from answerseal._model import Occurrence, ToolCall, fields
from answerseal._model.responder import identity
from answerseal._verification.steps import check_binding, check_envelope, check_time
from answerseal.policy._policy import Index, Policy, current_policy
from answerseal.policy._results import VerifiedQuorum, VerifiedVote
from answerseal.policy._webauthn import check_assertion

# A test for `list` is several times quicker than one for `Sequence`.
_SEQUENCES, _STRINGS = (list, Sequence), (str, bytes)


class PolicyVerifier:
    """Checks votes against the caller's own policy. It keeps no state and is thread-safe.

    `clock` and `leeway` are as for `Verifier`. Every method returns a frozen value, or raises
    `VerificationError` for bad votes and `InvalidInputError` for a bad argument.
    """

    def __init__(
        self,
        policy: Policy,
        *,
        clock: Callable[[], float] = time.time,
        leeway: int = _limits.DEFAULT_LEEWAY,
    ) -> None:
        self._policy = fields.instance("policy", policy, Policy)
        self._clock = fields.clock(clock)
        self._leeway = fields.integer("leeway", leeway, 0, _limits.LEEWAY)

    def verify_vote(self, vote: str, occurrence: Occurrence, call: ToolCall) -> VerifiedVote:
        """Read one approver's unexpired vote on exactly this call. Its verdict may be a refusal."""
        fields.instance("occurrence", occurrence, Occurrence)
        fields.instance("call", call, ToolCall)
        if not isinstance(vote, str):
            raise fields.wrong_type("vote", "a string", vote)
        read = authentic_vote(current_policy(self._policy), vote, occurrence, call)
        check_time(fields.now(self._clock), self._leeway, read.issued_at, read.expires_at)
        return read

    def verify_quorum(
        self, votes: Sequence[str], occurrence: Occurrence, call: ToolCall
    ) -> VerifiedQuorum:
        """The gate: raise unless enough people approve exactly `call`, and none of them refuses.

        It takes at most 100 votes, and a vote that fails a check is not counted. A refusal counts
        whatever its date. This passes as often as it is called. `Worker.claim` with `policy=` is
        the gate that passes once.
        """
        fields.instance("occurrence", occurrence, Occurrence)
        fields.instance("call", call, ToolCall)
        _check_votes(votes)
        policy, now = current_policy(self._policy), fields.now(self._clock)
        counted: dict[str, VerifiedVote] = {}
        left_out = []
        for i, text in enumerate(votes):
            try:
                vote = authentic_vote(policy, text, occurrence, call)
                check_counts(vote, now, self._leeway)
            except VerificationError as error:
                left_out.append(f"votes[{i}] is left out as {error.code} ({error.detail})")
                continue
            if vote.verdict != "approve":
                problem = f"the verdict of {quoted(vote.approver)} is {vote.verdict}"
                raise VerificationError("not_approved", problem)
            if vote.approver in counted:
                left_out.append(f"votes[{i}] is left out as a repeat by {quoted(vote.approver)}")
            else:
                counted[vote.approver] = vote
        if len(counted) < policy.threshold:
            tally = f"{len(counted)} of the {policy.threshold} people needed approve"
            raise VerificationError("quorum_not_met", "; ".join([tally, *left_out]))
        names = tuple(sorted(counted))
        return VerifiedQuorum(occurrence, call, names, tuple(map(counted.__getitem__, names)))


def check_counts(vote: VerifiedVote, now: int, leeway: int) -> None:
    """Only an approval has to be in date. To pass over a refusal would let its call run."""
    if vote.verdict == "approve":
        check_time(now, leeway, vote.issued_at, vote.expires_at)


def authentic_vote(
    policy: Policy, vote: str, occurrence: Occurrence, call: ToolCall
) -> VerifiedVote:
    """Every step but that of time."""
    signed: VotePayload | PasskeyVotePayload
    if passkey_vote.is_passkey_vote(vote):
        kid, name, signed = _read_passkey_vote(policy._index, vote)
        responder = None
    else:
        kid, name, signed = _read_edge_vote(policy._index, vote)
        responder = signed.responder
    check_binding(signed.occurrence_id, occurrence._digest, signed.call_digest, call._digest)
    return VerifiedVote(
        occurrence,
        call,
        name,
        signed.verdict,
        signed.reason,
        responder,
        signed.issued_at,
        signed.expires_at,
        kid,
    )


def _read_edge_vote(index: Index, vote: str) -> tuple[str, str, VotePayload]:
    """Steps 1 to 6: the edge's kid, the approver's name and the payload."""
    kid, payload = check_envelope(domains.VOTE, vote, index.edges.get, history=False)
    signed = read_vote(payload)
    approver = index.vouched.get((kid, identity(signed.responder)))
    if approver is None:
        problem = f"the responder is not an approver for whom edge {kid} may vouch"
        raise VerificationError("wrong_approver", problem)
    return kid, approver.name, signed


def _read_passkey_vote(index: Index, vote: str) -> tuple[str, str, PasskeyVotePayload]:
    """Steps 1 to 6: the passkey's id, the approver's name and the payload."""
    passkey_id, payload, assertion = passkey_vote.unseal(vote)  # steps 1 to 3
    found = index.passkeys.get(passkey_id)  # step 4
    if found is None:
        raise VerificationError("unknown_key", "the passkey is not in the policy")
    passkey, approver = found
    check_assertion(passkey, passkey_vote.challenge(payload), assertion)  # step 5
    return passkey.id, approver.name, read_passkey_vote(payload)  # step 6


def _check_votes(votes: object) -> None:
    if not isinstance(votes, _SEQUENCES) or isinstance(votes, _STRINGS):
        raise fields.wrong_type("votes", "a list of strings", votes)
    if len(votes) > _limits.VOTES:
        problem = f"there are more than {_limits.VOTES} votes, the limit"
        raise VerificationError("too_large", problem)
    for i, vote in enumerate(votes):
        if not isinstance(vote, str):
            raise fields.wrong_type(f"votes[{i}]", "a string", vote)
