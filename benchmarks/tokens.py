"""Verifying, minting and refusing, interleaved with the peers; token sizes; and the chart."""

from statistics import mean

from benchmarks import chart, own, peers, report
from benchmarks.workload import IDS, TTL, Answerseal

COMPACT = "`verify_compact_token`"
TENUO = "tenuo, hashing the call too"
TARGETS = {"PyJWT": ("at least", 2.0), "itsdangerous": ("at least", 2.8)}


def main():
    packages = "PyJWT joserfc pyseto cwt biscuit-python itsdangerous tenuo"
    report.machine("PyNaCl", "cbor2", "cryptography", *packages.split())
    ours, contenders = Answerseal(), {}
    for name, make in (peers.SIGNED | peers.MACS | {TENUO: peers.tenuo}).items():
        peers.prove_it_checks(name, make, IDS[0])
        contenders[name] = make(TTL)
    jobs = {name: contender.verifying() for name, contender in contenders.items()}
    timings = own.measure(ours, jobs | {COMPACT: ours.compact.verifying()})

    # The slower of our two token verifications stands for both.
    token = max(own.ANSWER_TOKEN, own.APPROVAL_TOKEN, key=timings.micros)
    rows = [(COMPACT, report.duration(timings.micros(COMPACT)), "", "", "")]
    for name in peers.SIGNED | peers.MACS:
        rival, target = (token, ("above", 1.0)) if name in peers.SIGNED else (COMPACT, ())
        figures = timings.micros(name), f"peer / {rival}", timings.ratio(name, rival)
        rows.append(report.row(name, *figures, *TARGETS.get(name, target)))
    for rival in (own.FROM_ARGUMENTS, own.VERIFY):
        rows.append(
            report.row(TENUO, timings.micros(TENUO), f"peer / {rival}", timings.ratio(TENUO, rival))
        )
    report.ratios(rows)

    sized = {
        "answer token": ours.answer_token,
        "approval token": ours.approval_token,
        "answer, with a responder": ours.answer,
        "approval, with a responder": ours.approval,
        "compact token": ours.compact,
    }
    report.table(
        ("token or record", "mean characters"),
        [
            (name, f"{mean(len(contender.mint(*ids)) for ids in IDS[:100]):.0f}")
            for name, contender in (sized | contenders).items()
            if name != TENUO  # Its approvals are bytes, not text.
        ],
    )

    def bars(ours, others):
        return {"answerseal": timings.micros(ours)} | {n: timings.micros(n) for n in others}

    chart.draw(
        report.OUTPUT / "performance.svg",
        signed=bars(token, peers.SIGNED),
        approvals={
            "answerseal": timings.micros(own.FROM_ARGUMENTS),
            "tenuo": timings.micros(TENUO),
        },
        floor=timings.micros(own.VERIFY),
        macs=bars(COMPACT, peers.MACS),
    )
