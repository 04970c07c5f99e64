"""The votes that a stored request holds, read under the request's copy of the policy."""

from collections.abc import Sequence
from contextlib import suppress

from answerseal._errors import VerificationError
from answerseal.policy import VerifiedVote
from answerseal.policy._verifier import authentic_vote
from answerseal.service._rules.votes import Vote
from answerseal.service._store.rows import Row, Settlement


def cast(row: Row) -> list[Vote]:
    """An unsettled request's votes, lapsed ones too, by those who are on today's roster."""
    request, votes = row.request, []
    if request.policy is not None and request.call is not None:
        for text in row.votes:
            with suppress(VerificationError):
                read = authentic_vote(request.policy, text, request.occurrence, request.call)
                votes.append(summary(text, read))
    return votes


def summary(text: str, vote: VerifiedVote) -> Vote:
    return Vote(text, vote.approver, vote.verdict, vote.reason, vote.issued_at, vote.expires_at)


def with_votes(settlement: Settlement, votes: Sequence[Vote]) -> Settlement:
    texts, names = [vote.text for vote in votes], [vote.approver for vote in votes]
    return settlement._replace(votes=texts, voted=names)
