"""`answerseal verify --records` as a user runs it: cores used, speed-up, and peak memory.

Run it alone, on an idle machine, with `python -m benchmarks.records`. It needs a POSIX `ps`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from answerseal import Answer, Decision, Occurrence, Question, Responder, ToolCall
from answerseal.signing import Keyring, Signer

SIZES = (10_000, 100_000)


class Figures(NamedTuple):
    """Times are medians of whole runs, start-up included."""

    records: int
    one_job_seconds: float
    seconds: float
    speed_up: float
    cpu_over_wall: float
    peak_mib: float


def write_records(path, signer, count):
    """Distinct records as an export holds them: answers and decisions in turn."""
    who = Responder("slack", "T01", "U42", "Ada")
    with path.open("w", encoding="utf-8") as file:
        for n in range(count):
            at = Occurrence(
                conversation_id=f"c{n // 10}", turn_id=f"t{n % 10}", call_id=f"call_{n}"
            )
            if n % 2:
                question = Question(f"Deploy build {n} where?", options=["staging", "production"])
                record = signer.sign_answer(at, question, Answer.select(1), responder=who)
                line = {"operation": "verify_answer", "question": question.to_dict()}
            else:
                call = ToolCall("refund", {"order": f"A-{n}", "amount": n, "currency": "EUR"})
                record = signer.sign_approval(at, call, Decision.approve(), responder=who)
                line = {"operation": "audit_decision", "call": call.to_dict()}
            print(json.dumps(line | {"artifact": record, "occurrence": at.to_dict()}), file=file)


def _start(arguments, output):
    command = [sys.executable, "-m", "answerseal", *map(str, arguments), "--json"]
    return subprocess.Popen(command, stdout=output)


def _check(process, output, count):
    output.seek(0)
    if process.wait() or json.load(output)["verified"] != count:
        raise RuntimeError("not every record verified, so the run measures nothing")


def timed(arguments, count):
    """Wall and CPU seconds. The command waits for its workers, so their CPU time is in its own."""
    with tempfile.TemporaryFile() as output:
        before, start = os.times(), time.perf_counter()
        process = _start(arguments, output)
        process.wait()
        wall, after = time.perf_counter() - start, os.times()
        _check(process, output, count)
    user = after.children_user - before.children_user
    return wall, user + after.children_system - before.children_system


def peak_mib(arguments, count):
    """The most resident memory of the command and its children together.

    It is sampled in a run of its own, because sampling takes CPU time from the workers.
    """
    peak = 0
    with tempfile.TemporaryFile() as output:
        process = _start(arguments, output)
        while process.poll() is None:
            table = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "rss="])
            rows = [list(map(int, row.split())) for row in table.splitlines()]
            peak = max(peak, sum(kib for *ids, kib in rows if process.pid in ids))
            time.sleep(0.05)
        _check(process, output, count)
    return peak / 1024


def measure(sizes=SIZES, rounds=3):
    """`Figures` for each size. One job and the default take turns, so both meet the same noise."""
    keyring = Keyring.generate()
    results = []
    with tempfile.TemporaryDirectory() as folder:
        keys, records = Path(folder, "keys.json"), Path(folder, "records.jsonl")
        keys.write_text(keyring.public_keys().to_json())
        arguments = ["verify", "--keys", keys, "--records", records]
        for count in sizes:
            write_records(records, Signer(keyring), count)
            runs = [
                (timed([*arguments, "--jobs", 1], count)[0], *timed(arguments, count))
                for _ in range(rounds)
            ]
            rows = [(alone, wall, alone / wall, cpu / wall) for alone, wall, cpu in runs]
            medians = map(statistics.median, zip(*rows, strict=True))
            results.append(Figures(count, *medians, peak_mib(arguments, count)))
    return results


def report(results):
    """The figures as a Markdown table."""
    lines = [
        "| records | one job | default jobs | speed-up | CPU over wall time | peak memory |",
        "|---|---|---|---|---|---|",
    ]
    row = "| {:,} | {:.2f} s | {:.2f} s | {:.2f} | {:.2f} | {:.1f} MiB |"
    return "\n".join(lines + [row.format(*figures) for figures in results])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, metavar="N")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f} at the start\n")
    print(report(results := measure(options.sizes, options.rounds)))
    memory = ", ".join(f"{figures.peak_mib:.0f}" for figures in results)
    return [
        ("`verify --records`, speed-up on all cores", f"{results[-1].speed_up:.2f}", ""),
        ("`verify --records`, MiB", memory, "flat"),
    ]


if __name__ == "__main__":
    main()
