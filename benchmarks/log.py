"""The log: what it adds to a reply, its cost as it grows, and `log verify`."""

import contextlib
import json
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

from answerseal import Occurrence
from answerseal._format import log, merkle
from answerseal._format.checkpoint import Head, encode_base64
from answerseal.service import _settling
from answerseal.service._store import keys, tenants, tree
from answerseal.service._store import log as log_table
from answerseal.signing import Keyring, Signer
from answerseal.signing._checkpoint import sign_checkpoint
from benchmarks import records
from benchmarks.report import Row, by_store, line, machine, named, ratios, table
from benchmarks.service import connect, each, respond
from benchmarks.stores import Bench, databases
from benchmarks.timing import Timings

ROUNDS, REPLIES, NEW_ENTRIES, PROOFS = 40, 20, 100, 50
SMALL, LARGE, IDLE_TENANTS = 10_000, 1_000_000, 10_000
FEW_RECORDS, RECORDS, VERIFY_ROUNDS = 10_000, 100_000, 3
TENANT, ORIGIN = keys.tenant(""), log.origin("ab" * 16, "")
ENTRY = log.decision_entry("approval", 1_800_000_000, bytes(32), "record", None, ())


def take_turns(jobs, rounds=ROUNDS):
    """Each job gives its own seconds, by the wall clock, because a database works elsewhere."""
    samples = {name: [] for name in jobs}
    for number in range(rounds):
        for name in list(jobs)[:: 1 if number % 2 else -1]:
            samples[name].append(jobs[name]())
    return Timings(samples)


def replies(url):
    """`respond` as it is, and with the entry neither built, numbered nor stored."""

    def logged():
        return each(respond(bench), bench.parked(REPLIES))

    def unlogged():
        with (
            patch.object(_settling, "decision_entry", lambda *_: b""),
            patch.object(log_table, "append", lambda *_: None),
            patch.object(log_table, "SIZE", "length(?)"),
        ):
            return logged()

    with contextlib.closing(Bench(url)) as bench:
        return take_turns({"logged": logged, "unlogged": unlogged})


def entry(number):
    return ENTRY[:-8] + number.to_bytes(8)


def insert(url, name, width, rows):
    connection, mark = connect(url)
    with contextlib.closing(connection):
        if mark == "?":
            connection.execute("BEGIN")
            connection.executemany(f"INSERT INTO {name} VALUES ({','.join('?' * width)})", rows)
            connection.execute("COMMIT")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for values in rows:
                    copy.write_row(values)
            connection.execute(f"ANALYZE {name}")


class Grown:
    """A store whose log has `size` entries, put there in bulk, and some tenants that are idle."""

    def __init__(self, url, size, idle):
        self.bench, self.size, frontier = Bench(url), size, merkle.Frontier()
        leaves = (
            [log.leaf_hash(entry(n)) for n in range(at, at + 1000)] for at in range(0, size, 1000)
        )
        nodes = (each for batch in leaves for each in tree.rows_of(TENANT, frontier.grow(batch)))
        kid = self.bench.keyring.active_kid
        insert(url, "answerseal_log", 3, ((TENANT, n, entry(n)) for n in range(size)))
        insert(url, "answerseal_tree", 3, nodes)
        insert(
            url, "answerseal_checkpoints", 4, ((os.urandom(32), 1, kid, "") for _ in range(idle))
        )
        self.bench.store.database.write(TENANT, lambda sql: tenants.note(sql, ""))
        self.checkpoint()

    def checkpoint(self):
        new = [entry(self.size + n) for n in range(NEW_ENTRIES)]
        write = self.bench.store.database.write
        write(TENANT, lambda sql: log_table.append(sql, TENANT, self.size, new))
        self.size += NEW_ENTRIES
        return each(self._sign, [()])

    def _sign(self):
        assert self.bench.server.checkpoint() == 1

    def _anywhere(self):
        return [(int.from_bytes(os.urandom(8)) % (self.size - 1) + 1,) for _ in range(PROOFS)]

    def inclusion(self):
        return each(self.bench.server.log.prove_entry, self._anywhere())

    def consistency(self):
        return each(self.bench.server.log.prove_consistency, self._anywhere())

    def close(self):
        self.bench.close()


def growth(store, new_url):
    with (
        contextlib.closing(Grown(new_url(), SMALL, 0)) as small,
        contextlib.closing(Grown(new_url(), LARGE, IDLE_TENANTS)) as large,
    ):
        os.sync()
        for name, work in {
            "checkpoint": f"a checkpoint after {NEW_ENTRIES} new entries",
            "inclusion": "an inclusion proof",
            "consistency": "a consistency proof",
        }.items():
            timed = take_turns({"small": getattr(small, name), "large": getattr(large, name)})
            measure, ratio = f"at {LARGE:,} over at {SMALL:,}", timed.ratio("large", "small")
            yield Row(f"{work}, {store}", timed.micros("large"), measure, ratio, "at most", 2)


def write_export(path, records_path, keyring):
    """The log of exactly the records in a file that `verify --records` reads."""
    frontier = merkle.Frontier()
    with records_path.open() as lines, tempfile.TemporaryFile("w+") as body:
        for index, record in enumerate(map(json.loads, lines)):
            kind = "answer" if "question" in record else "approval"
            at = bytes.fromhex(Occurrence(**record["occurrence"]).id)
            raw = log.decision_entry(kind, 1_800_000_000, at, record["artifact"], None, ())
            frontier.grow([log.leaf_hash(raw)])
            line = {"index": index, "entry": encode_base64(raw), "record": record}
            print(json.dumps(line), file=body)
        checkpoint, _ = sign_checkpoint(keyring, Head(ORIGIN, frontier.size, frontier.root()))
        body.seek(0)
        with path.open("w") as file:
            print(json.dumps({"checkpoint": checkpoint}), file=file)
            file.writelines(body)


def verifying():
    """Whole runs of both commands, and the peak memory of `log verify` at two sizes."""
    keyring, memory = Keyring.generate(), []
    with tempfile.TemporaryDirectory() as folder:
        jwks, plain, export = (Path(folder, name) for name in ("keys", "records", "log"))
        jwks.write_text(keyring.public_keys().to_json())
        ours = ["log", "verify", export, "--keys", jwks, "--origin", ORIGIN]
        theirs = ["verify", "--records", plain, "--keys", jwks]
        for count in FEW_RECORDS, RECORDS:
            records.write_records(plain, Signer(keyring), count)
            write_export(export, plain, keyring)
            memory.append((f"{count:,}", f"{records.peak_mib(ours, count):.0f}"))
        jobs = {
            "log": lambda: records.timed(ours, RECORDS)[0],
            "records": lambda: records.timed(theirs, RECORDS)[0],
        }
        return take_turns(jobs, VERIFY_ROUNDS), memory


def main():
    machine("pynacl")
    rows = []
    with databases() as kinds:
        for store, new_url in kinds.items():
            timed = replies(new_url())
            ratio, measure = timed.ratio("logged", "unlogged"), "over the same without the log"
            rows.append(
                Row(f"`respond`, {store}", timed.micros("logged"), measure, ratio, "at most", 1.1)
            )
            rows += growth(store, new_url)
    ratios(rows)
    print(f"The larger store also has {IDLE_TENANTS:,} idle tenants.\n")
    timed, memory = verifying()
    work, ratio = f"`log verify` on {RECORDS:,} records", timed.ratio("log", "records")
    whole = [Row(work, timed.micros("log"), "over `verify --records`", ratio, "at most", 1.15)]
    ratios(whole)
    table(("records", "peak MiB of `log verify` and its workers"), memory)
    return [
        by_store("with the log, over without", named(rows, "`respond`")),
        by_store("a checkpoint, large log over small", named(rows, "checkpoint")),
        by_store("a proof, large log over small", named(rows, "proof")),
        line("`log verify`, over `verify --records`", whole),
        ("`log verify`, MiB", ", ".join(peak for _, peak in memory), "flat"),
    ]


if __name__ == "__main__":
    main()
