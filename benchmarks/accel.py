"""With the accelerator: against libsodium, against tenuo, and against answerseal without it.

tenuo's time differs between processes, so each figure is the median over several fresh ones.
"""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import median
from unittest.mock import patch

from answerseal import KeySet, Occurrence, Verifier
from answerseal._verification import ed25519
from answerseal.signing import Keyring, Signer
from benchmarks import peers, quorum, records, report
from benchmarks.timing import Job, Ratio, Timings, interleave
from benchmarks.workload import IDS, QUESTION, TTL, Answerseal, bare_libsodium

INSTALLED = find_spec("answerseal_accel") is not None
PROCESSES, ROUNDS, KEYS, RECORDS = 7, 100, 1000, 100_000
SODIUM, TENUO, WITHOUT = "libsodium", "tenuo", "ours without it"
SIGNATURE, TOKEN, ANSWER = "the signature alone", "a token", "an answer"
APPROVAL, FROM_ARGUMENTS = "an approval", "an approval, building the `ToolCall` too"
QUORUM = "a quorum of two edge votes"
ONCE = f"{KEYS:,} keys, each used once"
IN_TURN = f"a token, with {ed25519.MOST_TABLES} busy keys in turn"
WASTED = f"{ed25519.MOST_TABLES} keys, each used just often enough for a table"
THREADS = "two threads verifying tokens"
# Each row's work and baseline, and its target.
ROWS = [
    (SIGNATURE, SODIUM),
    (TOKEN, SODIUM, "at most", 0.65),
    (IN_TURN, SODIUM),
    (ANSWER, SODIUM),
    (APPROVAL, SODIUM),
    (FROM_ARGUMENTS, SODIUM, "at most", 0.8),
    (FROM_ARGUMENTS, TENUO, "below", 1),
    (QUORUM, TENUO, "below", 1),
    (ONCE, WITHOUT, "at most", 1.05),
    (WASTED, WITHOUT),
    (THREADS, WITHOUT, "below", 1),
]


def new_tables():
    """The default check of a process that has the accelerator, before it has met any key."""
    from answerseal_accel import Table

    return ed25519.Tables(Table).holds


class Accelerated(Job):
    """A job that runs with the accelerator. With `cold`, each round meets its keys anew."""

    def __init__(self, job, cold=False):
        super().__init__(job.run, job.cases, job.batch)
        self._holds = None if cold else new_tables()

    def warm_up(self):
        if self._holds:
            with patch.object(ed25519, "holds", self._holds):
                for case in self.cases:
                    self.run(*case)
        super().warm_up()

    def seconds(self, round_number):
        with patch.object(ed25519, "holds", self._holds or new_tables()):
            return super().seconds(round_number)


def of_many_keys(count, each):
    """`each` distinct tokens from each of `count` keys in turn, for a verifier that knows all."""
    keyrings = [Keyring.generate() for _ in range(count)]
    jwks = {"keys": [keyring.public_keys().to_dict()["keys"][0] for keyring in keyrings]}
    verify = Verifier(KeySet.from_dict(jwks)).verify_answer_token

    def at(tenant, conversation, turn, call):
        return Occurrence(
            tenant_id=tenant, conversation_id=conversation, turn_id=turn, call_id=call
        )

    cases = [
        (signer.mint_answer_token(at(*ids), QUESTION), ids)
        for ids, signer in product(IDS[:each], map(Signer, keyrings))
    ]
    return Job(lambda token, ids: verify(token, at(*ids), QUESTION), cases)


def from_cold(name, job, rounds=15):
    """The seconds for all of a job's cases, with no key met before, and without the accelerator."""
    whole = Job(lambda: [job.run(*case) for case in job.cases], [()], batch=1)
    return interleave({name: Accelerated(whole, cold=True), (name, WITHOUT): whole}, rounds).samples


def two_threads(job, rounds=21):
    """Wall-clock seconds for each token, with the accelerator and without."""
    holds, samples = new_tables(), {THREADS: [], (THREADS, WITHOUT): []}

    def work(_):
        for case in job.cases:
            job.run(*case)

    with ThreadPoolExecutor(2) as pool:
        for _ in range(rounds):
            for name, seconds in samples.items():
                with patch.object(ed25519, "holds", holds) if name == THREADS else nullcontext():
                    began = time.perf_counter()
                    list(pool.map(work, range(2)))
                    seconds.append((time.perf_counter() - began) / (2 * len(job.cases)))
    return samples


def in_one_process():
    """For each of `ROWS`, our microseconds and the ratio."""
    ours = Answerseal()
    bare, voters = bare_libsodium(ours)[0], [quorum.AtAnEdge(name) for name in ("ann", "bob")]
    edges = quorum.our_jobs(QUORUM, voters, [quorum.AtAnEdge("cy")])[QUORUM, quorum.SMALL]
    accelerated = {
        SIGNATURE: Job(lambda signed, public: ed25519.holds(signed, public), bare.cases),
        TOKEN: ours.approval_token.verifying(),
        IN_TURN: of_many_keys(ed25519.MOST_TABLES, 128),
        ANSWER: ours.answer.verifying(),
        APPROVAL: ours.approval.verifying(),
        FROM_ARGUMENTS: ours.approval_from_arguments.verifying(),
        QUORUM: edges,
    }
    jobs = {name: Accelerated(job) for name, job in accelerated.items()} | {
        SODIUM: bare,
        (FROM_ARGUMENTS, TENUO): peers.tenuo(TTL).verifying(),
        (QUORUM, TENUO): quorum.tenuo_jobs()["tenuo", quorum.SMALL],
    }
    samples = interleave(jobs, ROUNDS).samples | two_threads(accelerated[TOKEN])
    samples |= from_cold(ONCE, of_many_keys(KEYS, 1))
    samples |= from_cold(WASTED, of_many_keys(ed25519.MOST_TABLES, ed25519.EARNED_AT))
    timings = Timings(samples)
    return [
        (timings.micros(work), timings.ratio(work, base if base == SODIUM else (work, base)).value)
        for work, base, *_ in ROWS
    ]


def whole_command(rounds=5):
    keyring = Keyring.generate()
    with tempfile.TemporaryDirectory() as folder:
        keys, path = Path(folder, "keys.json"), Path(folder, "records.jsonl")
        keys.write_text(keyring.public_keys().to_json())
        records.write_records(path, Signer(keyring), RECORDS)

        def seconds(setting):
            with patch.dict(os.environ, ANSWERSEAL_ACCEL=setting):
                return records.timed(["verify", "--keys", keys, "--records", path], RECORDS)[0]

        pairs = [(seconds("1"), seconds("0")) for _ in range(rounds)]
    fast, slow = zip(*pairs, strict=True)
    figures = median(fast) * 1e6, WITHOUT, Ratio.of(fast, slow)
    return report.Row("`verify --records`", *figures, "at most", round(1 / 1.3, 2))


def main():
    if not INSTALLED:
        print("The accelerator is not installed. Install Rust, and remove .venv-bench.")
        return []
    report.machine("PyNaCl", "answerseal-accel", "tenuo")
    peers.prove_it_checks(TENUO, peers.tenuo, IDS[0])
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        runs = [pool.submit(in_one_process).result() for _ in range(PROCESSES)]
    rows = []
    for (work, base, *target), figures in zip(ROWS, zip(*runs, strict=True), strict=True):
        micros, ratios = zip(*figures, strict=True)
        rows.append(report.Row(work, median(micros), base, Ratio.among(ratios), *target))
    rows.append(whole_command())
    report.ratios(rows)
    return [report.line(f"{row.work}, over {row.measure}", [row]) for row in rows]
