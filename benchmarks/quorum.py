"""`verify_quorum` on two votes: against its bare signature checks, a large roster, and tenuo."""

from hashlib import sha256

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, utils
from nacl.bindings import crypto_sign_open

from answerseal import Decision, Occurrence, Responder
from answerseal._encoding import base64url
from answerseal._format import domains, envelope, passkey_vote
from answerseal.policy import Approver, Ballot, Policy, PolicyVerifier
from answerseal.signing import EdgeKey, EdgeSigner
from benchmarks import peers, report
from benchmarks.timing import Job, interleave
from benchmarks.workload import CALL, IDS
from tests.support.authenticator import ALGORITHMS, Authenticator

ROUNDS = 200
SMALL, LARGE = 3, 1000
EDGES = "edges"
OCCURRENCES = [
    Occurrence(tenant_id=a, conversation_id=b, turn_id=c, call_id=d) for a, b, c, d in IDS[:128]
]


class AtAnEdge:
    """A person for whom an edge vouches."""

    def __init__(self, name):
        key, self._who = EdgeKey.generate(), Responder("slack", "T024BE7LD", name, "Ada Lovelace")
        self._signer = EdgeSigner(key)
        self._public = base64url.decode(key.public_key().to_dict()["edge_key"]["x"])
        self.approver = Approver(name, vouched=[(key.public_key(), self._who)])

    def vote(self, at):
        return self._signer.sign_vote(at, CALL, Decision.approve(), self._who)

    def bare(self, vote):
        """The thinnest call that checks this vote's signature, and its arguments."""
        return crypto_sign_open, (envelope.unseal(domains.VOTE, vote)[1], self._public)


class WithAPasskey:
    """A person with a passkey, whose browser adds the members `extra` to its client data."""

    def __init__(self, name, algorithm="ES256", **extra):
        self._device, self._extra = Authenticator(algorithm), extra
        self._public = self._device.key.public_key()
        self.approver = Approver(name, passkeys=[self._device.passkey])

    def vote(self, at):
        ballot, passkeys = Ballot(at, CALL, Decision.approve()), self.approver.passkeys
        reply = self._device.get(ballot.request_options(passkeys), **self._extra)
        return ballot.vote(reply, passkeys)

    def bare(self, vote):
        data, client_data, signature = passkey_vote.unseal(vote)[2]
        message, verify = data + sha256(client_data).digest(), self._public.verify
        if self._device.algorithm == "EdDSA":
            return crypto_sign_open, (signature + message, self._public.public_bytes_raw())
        if self._device.algorithm == "RS256":
            return verify, (signature, message, padding.PKCS1v15(), hashes.SHA256())
        r, s = int.from_bytes(signature[:32]), int.from_bytes(signature[32:])
        return verify, (utils.encode_dss_signature(r, s), message, ec.ECDSA(hashes.SHA256()))


def both(first, second):
    first[0](*first[1])
    second[0](*second[1])


def our_jobs(kind, voters, bystanders):
    """The voters stand last in the roster, where a search through it would take the longest."""
    cases = [([voter.vote(at) for voter in voters], at, CALL) for at in OCCURRENCES]
    checks = [[v.bare(vote) for v, vote in zip(voters, case[0], strict=True)] for case in cases]
    jobs = {(kind, "bare"): Job(both, checks)}
    for size in (SMALL, LARGE):
        roster = [person.approver for person in (*bystanders[: size - 2], *voters)]
        jobs[kind, size] = Job(PolicyVerifier(Policy(roster, threshold=2)).verify_quorum, cases)
    return jobs


def tenuo_jobs():
    """From the bytes of two approvals to a met threshold, with the call already hashed."""
    import tenuo_core as tenuo

    keys = [tenuo.SigningKey.generate() for _ in range(LARGE)]
    hashed = [tenuo.py_compute_request_hash(at.id, CALL.name, CALL.args) for at in OCCURRENCES]
    cases = [
        (each, [peers.tenuo_approval(each, key, 3600) for key in keys[-2:]]) for each in hashed
    ]

    def job(trusted):
        def check(request_hash, approvals):
            read = [tenuo.SignedApproval.from_bytes(approval) for approval in approvals]
            tenuo.verify_approvals(request_hash, read, trusted, 2)

        request_hash, [first, _] = cases[0]
        for wrong in [(request_hash, [first, first]), (request_hash, cases[1][1])]:
            peers.must_refuse("tenuo", check, *wrong)
        return Job(check, cases)

    return {
        ("tenuo", size): job([key.public_key for key in keys[-size:]]) for size in (SMALL, LARGE)
    }


def main():
    report.machine("PyNaCl", "cryptography", "tenuo")
    bystanders = [(AtAnEdge, WithAPasskey)[i % 2](f"person {i}") for i in range(LARGE - 2)]
    kinds = {EDGES: [AtAnEdge("ann"), AtAnEdge("bob")]}
    for name in ALGORITHMS:
        kinds[f"{name} passkeys"] = [WithAPasskey(n, name) for n in ("ann", "bob")]
    kinds["ES256, with extra client data to parse"] = [
        WithAPasskey(name, other_keys_can_be_added_here="x" * 64) for name in ("ann", "bob")
    ]
    jobs = tenuo_jobs()
    for kind, voters in kinds.items():
        jobs |= our_jobs(kind, voters, bystanders)
    timings = interleave(jobs, ROUNDS)

    def row(work, measure, top, bottom, *target):
        return report.Row(work, timings.micros(top), measure, timings.ratio(top, bottom), *target)

    own = [
        row(kind, "ours / the bare signature checks", (kind, SMALL), (kind, "bare"), "at most", 1.4)
        for kind in kinds
    ]
    growth = f"with {LARGE:,} approvers / with {SMALL}"
    large = [row(kind, growth, (kind, LARGE), (kind, SMALL), "at most", 1.1) for kind in kinds]
    theirs = "tenuo", SMALL
    peer = row("tenuo", f"peer / {EDGES}", theirs, (EDGES, SMALL))
    report.ratios([*own, *large, peer, row("tenuo", growth, ("tenuo", LARGE), theirs)])
    return [
        *(report.line(each.work, [each]) for each in own),
        report.line("tenuo, a quorum of two", [peer]),
        report.line(f"a quorum with {LARGE:,} approvers, over {SMALL}", large),
    ]
