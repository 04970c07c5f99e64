"""Many keys, two threads, and the time to import."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks import report
from benchmarks.timing import Ratio, interleave
from benchmarks.workload import Answerseal, bare_libsodium


def many_keys():
    jobs = {keys: Answerseal(keys - 1).answer_token.verifying() for keys in (1, 1000)}
    timings = interleave(jobs, 500)
    figures = timings.micros(1000), "1,000 keys / 1 key", timings.ratio(1000, 1)
    return report.Row("`verify_answer_token`", *figures, "at most", 1.05)


def two_threads(rounds=41):
    """As the scheduler places them, and one to a core. Bare libsodium shows the machine's limit."""
    ours = Answerseal()
    token, bare = ours.answer_token.verifying(), bare_libsodium(ours)[0]
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    trials = {"libsodium verification": (bare, False), "`verify_answer_token`": (token, False)}
    if len(cores) > 1:
        trials["`verify_answer_token`, a thread pinned to each core"] = token, True

    def seconds_each(pool, threads, job, pinned):
        def work(number):
            if cores:
                os.sched_setaffinity(0, [cores[number]] if pinned else cores)
            for case in job.cases:
                job.run(*case)

        began = time.perf_counter()
        list(pool.map(work, range(threads)))
        return (time.perf_counter() - began) / (threads * len(job.cases))

    pairs = {name: [] for name in trials}
    with ThreadPoolExecutor(2) as pool:
        for _ in range(rounds):
            for name, trial in trials.items():
                pairs[name].append([seconds_each(pool, threads, *trial) for threads in (1, 2)])
    for name, (job, _) in trials.items():
        one, two = zip(*pairs[name], strict=True)
        figures = median(two) * 1e6, "throughput of 2 threads / 1", Ratio.of(one, two)
        yield report.Row(name, *figures, *(("at least", 1.7) if job is token else ()))


def importing(rounds=25):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}

    def seconds(module):
        code = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return float(subprocess.check_output([sys.executable, "-c", code], env=environment))

    # The first pair warms the bytecode and file caches.
    pairs = [(seconds("answerseal"), seconds("jwt")) for _ in range(rounds + 1)][1:]
    ours, theirs = zip(*pairs, strict=True)
    figures = median(ours) * 1e6, "`import jwt` / ours", Ratio.of(theirs, ours)
    return report.Row("`import answerseal`", *figures, "above", 1)


def main():
    report.machine("PyNaCl", "PyJWT")
    keys, [bare, *threads], start = many_keys(), two_threads(), importing()
    report.ratios([keys, bare, *threads, start])
    return [
        report.line("verifying with 1,000 keys, over one", [keys]),
        report.line("two threads' throughput, over one's", threads),
        report.line("the same for libsodium", [bare]),
        report.line("`import jwt`, over `import answerseal`", [start]),
    ]
