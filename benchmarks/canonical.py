"""`canonical_json` against the `rfc8785` package: on real calls, and as arguments grow."""

import json
import os
import random
from pathlib import Path

import rfc8785

from answerseal import canonical_json
from benchmarks import report
from benchmarks.timing import Job, Ratio, interleave

ROUNDS = 31
SMALL, LARGE = "8 KB of arguments", "1 MB of arguments"


def arguments(size):
    """An order of about `size` bytes, with every JSON type and some text beyond ASCII."""
    draw, items = random.Random(size), []
    while size > 0:
        items.append(
            {
                "sku": f"SKU-{draw.randrange(10**8)}",
                "name": draw.choice(["Desk lamp", "Café table", 'Monitor, 27"', "Office chair"]),
                "quantity": draw.randrange(1, 50),
                "price": draw.randrange(100, 99_999) / 100,
                "gift": draw.random() < 0.5,
                "tags": draw.sample(["new", "sale", "bulky", "fragile"], 2),
                "ship_to": {"city": "Lisbon", "floor": None},
            }
        )
        size -= len(canonical_json(items[-1])) + 1
    return {"order": "W2378156", "items": items}


def real_calls():
    folder = os.environ.get("ANSWERSEAL_TEST_DATA")
    path = Path(folder or "", "tau-bench", "tool-calls.jsonl")
    if not (folder and path.is_file()):
        print("The real calls were not measured: pass --data DIR or set ANSWERSEAL_TEST_DATA to a")
        print("folder that holds `tau-bench/tool-calls.jsonl`.\n")
        return {}
    lines = path.read_text("utf-8").splitlines()
    calls = [json.loads(json.loads(line)["arguments"]) for line in lines]
    return {f"{len(calls):,} real calls, each": calls}


def main():
    report.machine("rfc8785")
    inputs = real_calls() | {SMALL: [arguments(8_000)] * 16, LARGE: [arguments(1_000_000)]}
    jobs = {}
    for name, values in inputs.items():
        if any(canonical_json(value) != rfc8785.dumps(value) for value in values):
            raise AssertionError(f"the two disagree on {name}")
        for encode in (canonical_json, rfc8785.dumps):
            jobs[name, encode] = Job(encode, [(value,) for value in values], len(values))
    timings = interleave(jobs, ROUNDS)

    rows = []
    for name in inputs:
        ours = name, canonical_json
        ratio = timings.ratio((name, rfc8785.dumps), ours)
        rows.append(
            report.Row(name, timings.micros(ours), "`rfc8785` / ours", ratio, "at least", 2)
        )

    def per_byte(name):
        size = len(canonical_json(inputs[name][0]))
        return [seconds / size for seconds in timings.samples[name, canonical_json]]

    growth = Ratio.of(per_byte(LARGE), per_byte(SMALL))
    micros = timings.micros((LARGE, canonical_json))
    rows.append(report.Row("growth", micros, "time a byte at 1 MB / at 8 KB", growth))
    report.ratios(rows)
    return [report.line("`rfc8785`, over `canonical_json`", rows[:-1])]
