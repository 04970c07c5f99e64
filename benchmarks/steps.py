"""Where a verification's time goes, found by adding one step at a time to bare libsodium."""

from statistics import median

from nacl.bindings import crypto_sign_open

from answerseal import Decision, Occurrence, ToolCall, Verifier
from answerseal._encoding import base64url
from answerseal._format import envelope, payloads
from answerseal._format.domains import ANSWER_TOKEN
from answerseal.signing import Keyring, Signer
from benchmarks import report
from benchmarks.timing import Job, interleave
from benchmarks.workload import ARGUMENTS, CALL, IDS, QUESTION, RESPONDER


def main():
    report.machine("PyNaCl")
    keyring = Keyring.generate()
    signer, verifier = Signer(keyring), Verifier(keyring.public_keys())
    public = base64url.decode(keyring.public_keys().to_dict()["keys"][0]["x"])
    cases, records = [], []
    for a, b, c, d in IDS:
        at = Occurrence(tenant_id=a, conversation_id=b, turn_id=c, call_id=d)
        token = signer.mint_answer_token(at, QUESTION)
        cases.append((token, envelope.unseal(ANSWER_TOKEN, token)[1], a, b, c, d))
        record = signer.sign_approval(at, CALL, Decision.approve(), responder=RESPONDER)
        records.append((record, a, b, c, d))

    def signature(token, signed, a, b, c, d):
        crypto_sign_open(signed, public)

    def occurrence(token, signed, a, b, c, d):
        Occurrence(tenant_id=a, conversation_id=b, turn_id=c, call_id=d)
        crypto_sign_open(signed, public)

    def text(token, signed, a, b, c, d):
        Occurrence(tenant_id=a, conversation_id=b, turn_id=c, call_id=d)
        base64url.decode(token)
        crypto_sign_open(signed, public)

    def layout(token, signed, a, b, c, d):
        Occurrence(tenant_id=a, conversation_id=b, turn_id=c, call_id=d)
        crypto_sign_open(envelope.unseal(ANSWER_TOKEN, token)[1], public)

    def payload(token, signed, a, b, c, d):
        Occurrence(tenant_id=a, conversation_id=b, turn_id=c, call_id=d)
        _, signed, body = envelope.unseal(ANSWER_TOKEN, token)
        crypto_sign_open(signed, public)
        payloads.read_token(body)

    def whole(token, signed, a, b, c, d):
        at = Occurrence(tenant_id=a, conversation_id=b, turn_id=c, call_id=d)
        verifier.verify_answer_token(token, at, QUESTION)

    def outcome(record, a, b, c, d):
        at = Occurrence(tenant_id=a, conversation_id=b, turn_id=c, call_id=d)
        verifier.verify_approval(record, at, CALL)

    def from_arguments(record, a, b, c, d):
        at = Occurrence(tenant_id=a, conversation_id=b, turn_id=c, call_id=d)
        verifier.verify_approval(record, at, ToolCall("refund", ARGUMENTS))

    steps = {
        "libsodium": signature,
        "the ids": occurrence,
        "strict base64url": text,
        "the envelope": layout,
        "the payload": payload,
        "the key, binding, clock and result": whole,
    }
    jobs = {name: Job(run, cases, 64) for name, run in steps.items()}
    jobs["an approval's verdict and responder"] = Job(outcome, records, 64)
    jobs["a three-argument `ToolCall`"] = Job(from_arguments, records, 64)
    timings = interleave(jobs, 400)
    rows, before = [], None
    for name, seconds in timings.samples.items():
        added = median(map(float.__sub__, seconds, before) if before else seconds)
        total = timings.ratio(name, next(iter(steps))).value
        rows.append((name, report.duration(added * 1e6), f"{total:.2f}"))
        before = seconds
    report.table(("step", "adds", "total so far / libsodium"), rows)
    return [(name, added) for name, added, _ in rows]
