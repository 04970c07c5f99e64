"""answerseal against bare libsodium: the first table of the suite `tokens`."""

import os
from base64 import urlsafe_b64encode

from benchmarks import report
from benchmarks.timing import interleave
from benchmarks.workload import Answerseal, bare_libsodium

ROUNDS = 200
VERIFY, SIGN = "libsodium verification", "libsodium signature"
ANSWER_TOKEN, APPROVAL_TOKEN = "`verify_answer_token`", "`verify_approval_token`"
APPROVAL = "`verify_approval`, given the `ToolCall`"
FROM_ARGUMENTS = "`verify_approval`, building the `ToolCall` too"
# Each line of the page, with the rows that it stands for.
SHOWN = {
    "verifying a token": [ANSWER_TOKEN, APPROVAL_TOKEN],
    "verifying an answer": ["`verify_answer`"],
    "verifying an approval": [APPROVAL],
    "the same, building the `ToolCall` too": [FROM_ARGUMENTS],
    "refusing a malformed or foreign token": ["refusing"],
    "minting a token": ["mint_answer_token", "mint_approval_token"],
    "minting a compact token": ["mint_compact_token"],
    "signing a record": ["`sign_"],
}


def plan(ours):
    """Each row's name, job, baseline, and the most that it may cost against that baseline."""

    def refusing(what, make_token, code):
        return f"refusing {what}", ours.refusing(make_token, code), VERIFY, 0.2

    def random_base64(*ids):
        return urlsafe_b64encode(os.urandom(252)).decode()

    return [
        (ANSWER_TOKEN, ours.answer_token.verifying(), VERIFY, 1.2),
        (APPROVAL_TOKEN, ours.approval_token.verifying(), VERIFY, 1.2),
        ("`verify_answer`", ours.answer.verifying(), VERIFY, 1.3),
        (APPROVAL, ours.approval.verifying(), VERIFY, 1.3),
        (FROM_ARGUMENTS, ours.approval_from_arguments.verifying(), VERIFY, 1.45),
        ("`mint_answer_token`", ours.answer_token.minting(), SIGN, 1.5),
        ("`mint_approval_token`", ours.approval_token.minting(), SIGN, 1.5),
        ("`mint_compact_token`", ours.compact.minting(), SIGN, 1.5),
        ("`sign_answer`", ours.answer.minting(), SIGN, None),
        ("`sign_approval`", ours.approval.minting(), SIGN, None),
        refusing("text that is not base64url", lambda *ids: f"{ids}!" * 4, "malformed"),
        refusing("random base64url", random_base64, "malformed"),
        refusing("a wrong domain", ours.approval_token.mint, "wrong_domain"),
        refusing("an unknown key", Answerseal().answer_token.mint, "unknown_key"),
    ]


def measure(ours, others):
    """Time our rows, both baselines and `others` in one interleaved run, and print our rows.

    Gives the timings, and the lines for the page.
    """
    rows = plan(ours)
    jobs = dict(zip((VERIFY, SIGN), bare_libsodium(ours), strict=True))
    timings = interleave(jobs | {name: job for name, job, *_ in rows} | others, ROUNDS)
    measured = []
    for name, _, baseline, most in rows:
        figures = timings.micros(name), f"ours / {baseline}", timings.ratio(name, baseline)
        measured.append(report.Row(name, *figures, most and "at most", most))
    report.table(("baseline", "time"), [(n, report.duration(timings.micros(n))) for n in jobs])
    report.ratios(measured)
    return timings, [
        report.line(label, report.named(measured, *words)) for label, words in SHOWN.items()
    ]
