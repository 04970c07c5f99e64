"""Verifying, minting and refusing, interleaved with the peers; token sizes; and the chart."""

from statistics import mean

from benchmarks import accel, chart, own, peers, report
from benchmarks.workload import IDS, TTL, Answerseal

COMPACT = "`verify_compact_token`"
TENUO = "tenuo, hashing the call too"
TARGETS = {"PyJWT": ("at least", 2.0), "itsdangerous": ("at least", 2.8)}


def main():
    packages = "PyJWT joserfc pyseto cwt biscuit-python itsdangerous tenuo"
    machine = report.machine("PyNaCl", "cryptography", *packages.split())
    ours, contenders = Answerseal(), {}
    for name, make in (peers.SIGNED | peers.MACS | {TENUO: peers.tenuo}).items():
        peers.prove_it_checks(name, make, IDS[0])
        contenders[name] = make(TTL)
    jobs = {name: contender.verifying() for name, contender in contenders.items()}
    # These two are for the chart. The suite `accel` has the accelerator's figures.
    drawn = {"signed": ours.approval_token, "approvals": ours.approval_from_arguments}
    if accel.INSTALLED:
        jobs |= {panel: accel.Accelerated(each.verifying()) for panel, each in drawn.items()}
    timings, lines = own.measure(ours, jobs | {COMPACT: ours.compact.verifying()})

    # The slower of our two token verifications stands for both.
    token = max(own.ANSWER_TOKEN, own.APPROVAL_TOKEN, key=timings.micros)
    rows = []
    for name in peers.SIGNED | peers.MACS:
        rival, target = (token, ("above", 1.0)) if name in peers.SIGNED else (COMPACT, ())
        figures = timings.micros(name), f"peer / {rival}", timings.ratio(name, rival)
        rows.append(report.Row(name, *figures, *TARGETS.get(name, target)))
    lines += [report.line(row.work, [row]) for row in rows]
    for rival in (own.FROM_ARGUMENTS, own.VERIFY):
        figures = timings.micros(TENUO), f"peer / {rival}", timings.ratio(TENUO, rival)
        rows.append(report.Row(TENUO, *figures))
    report.ratios(rows)

    sized = {
        "answer token": ours.answer_token,
        "approval token": ours.approval_token,
        "answer, with a responder": ours.answer,
        "approval, with a responder": ours.approval,
        "compact token": ours.compact,
    }
    sizes = {
        name: f"{mean(len(contender.mint(*ids)) for ids in IDS[:100]):.0f}"
        for name, contender in (sized | contenders).items()
        if name != TENUO  # Its approvals are bytes, not text.
    }
    report.table(("token or record", "mean characters"), sizes.items())
    lines.append(("characters in a token", sizes["approval token"], ""))
    lines.append(("characters in an approval", sizes["approval, with a responder"], ""))

    def bars(ours, others):
        return {"answerseal": timings.micros(ours)} | {n: timings.micros(n) for n in others}

    def accelerated(panel):
        return {"answerseal, accelerated": timings.micros(panel)} if accel.INSTALLED else {}

    chart.draw(
        report.OUTPUT / "performance.svg",
        signed=bars(token, peers.SIGNED) | accelerated("signed"),
        approvals=bars(own.FROM_ARGUMENTS, [])
        | {"tenuo": timings.micros(TENUO)}
        | accelerated("approvals"),
        floor=timings.micros(own.VERIFY),
        macs=bars(COMPACT, peers.MACS),
    )
    return [("measured on", machine), *lines, report.line("tenuo", [rows[-2]])]
