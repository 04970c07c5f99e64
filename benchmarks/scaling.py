"""Many keys, two threads, and the time to import."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks import report
from benchmarks.timing import Ratio, interleave
from benchmarks.workload import Answerseal


def many_keys():
    jobs = {keys: Answerseal(keys - 1).answer_token.verifying() for keys in (1, 1000)}
    timings = interleave(jobs, 500)
    figures = timings.micros(1000), "1,000 keys / 1 key", timings.ratio(1000, 1)
    return report.row("`verify_answer_token`", *figures, "at most", 1.05)


def two_threads(rounds=25):
    job = Answerseal().answer_token.verifying()

    def work(_):
        for case in job.cases:
            job.run(*case)

    def seconds_each(pool, threads):
        began = time.perf_counter()
        list(pool.map(work, range(threads)))
        return (time.perf_counter() - began) / (threads * len(job.cases))

    with ThreadPoolExecutor(2) as pool:
        pairs = [(seconds_each(pool, 1), seconds_each(pool, 2)) for _ in range(rounds)]
    one, two = zip(*pairs, strict=True)
    figures = median(two) * 1e6, "throughput of 2 threads / 1", Ratio.of(one, two)
    return report.row("`verify_answer_token`", *figures, "at least", 1.7)


def importing(rounds=25):
    def seconds(module):
        code = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return float(subprocess.check_output([sys.executable, "-c", code]))

    # The first pair warms the bytecode and file caches.
    pairs = [(seconds("answerseal"), seconds("jwt")) for _ in range(rounds + 1)][1:]
    ours, theirs = zip(*pairs, strict=True)
    figures = median(ours) * 1e6, "`import jwt` / ours", Ratio.of(theirs, ours)
    return report.row("`import answerseal`", *figures, "above", 1)


def main():
    report.machine("PyNaCl", "cbor2", "PyJWT")
    report.ratios([many_keys(), two_threads(), importing()])
