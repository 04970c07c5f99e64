"""Rules such as "two managers must approve", checked on people's own signed votes.

A policy names the approvers and says how many must agree. It belongs to whoever runs the tool, as
the server's public keys do: it comes from code or a file, and never from the store or the server.

    policy = Policy.load("managers.json").without("cy")
    PolicyVerifier(policy).verify_quorum(votes, occurrence, call).approvers    # ("ann", "bob")

An edge makes a vote with `EdgeSigner.sign_vote`, and a person's passkey makes one through `Ballot`.
"""

from answerseal.policy._approver import Approver
from answerseal.policy._ballot import Ballot
from answerseal.policy._passkey import Passkey
from answerseal.policy._policy import Policy
from answerseal.policy._results import VerifiedQuorum, VerifiedVote
from answerseal.policy._verifier import PolicyVerifier

__all__ = [
    "Approver",
    "Ballot",
    "Passkey",
    "Policy",
    "PolicyVerifier",
    "VerifiedQuorum",
    "VerifiedVote",
]
