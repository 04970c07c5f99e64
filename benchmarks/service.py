"""The service: `respond` beside a bare transaction, its cost as the store grows, and waking."""

import contextlib
import multiprocessing
import os
import sqlite3
import time
from statistics import median

from answerseal import Decision, Verifier
from answerseal._format.log import decision_entry
from answerseal.service import Worker, open_store
from answerseal.service._store import keys, rows
from answerseal.signing import Keyring
from benchmarks.report import Row, by_store, machine, ratios, table, waking_line
from benchmarks.stores import CALL, Bench, databases
from benchmarks.timing import Ratio

ROUNDS, BATCH = 30, 20
SMALL, LARGE = 10_000, 1_000_000
YES = Decision.approve()


def connect(url):
    """A plain driver connection that commits as durably as the store does, and its placeholder."""
    if url.startswith("sqlite"):
        connection = sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
        connection.execute("PRAGMA synchronous = FULL")
        return connection, "?"
    import psycopg

    return psycopg.connect(url, autocommit=True), "%s"


def each(work, items):
    start = time.perf_counter()
    for item in items:
        work(*item)
    return (time.perf_counter() - start) / len(items)


def respond(bench):
    def work(at, token):
        assert bench.server.approvals.respond(at, YES, token).resumed

    return work


def against_bare(url):
    """By round: seconds for `respond`, and for its writes with every value worked out already."""
    connection, mark = connect(url)
    statements = [
        """UPDATE answerseal_requests SET settlement = ?, size = size + ?, decided_at = ?,
        changed = ?, log_index = ?, resumed = 1 WHERE occurrence_id = ? AND kind = 'approval'""",
        "INSERT INTO answerseal_log VALUES (?, ?, ?)",
        "UPDATE answerseal_runs SET state = 'queued', generation = 1, due_at = ? WHERE run_key = ?",
    ]
    statements = [statement.replace("?", mark) for statement in statements]
    commit = "COMMIT" if mark == "?" else "NOTIFY answerseal; COMMIT"

    def bare(*values):
        connection.execute("BEGIN")
        for statement, row in zip(statements, values, strict=True):
            connection.execute(statement, row)
        connection.execute(commit)

    def writes(bench):
        parked, now, tenant = bench.parked(BATCH), int(time.time()), keys.tenant("")
        head, size = bench.store.requests.head(""), bench.store.log.size(tenant)
        for n, (at, _) in enumerate(parked):
            record, occurrence_id = bench.signer.sign_approval(at, CALL, YES), keys.occurrence(at)
            text = rows.Settlement(record, approves=True).encode()
            yield (
                (text, len(text), now, head + n + 1, size + n, occurrence_id),
                (
                    tenant,
                    size + n,
                    decision_entry("approval", now, occurrence_id, record, None, ()),
                ),
                (now, keys.run("", at.conversation_id)),
            )

    ours, theirs = [], []
    with contextlib.closing(Bench(url)) as bench, contextlib.closing(connection):
        for _ in range(ROUNDS):
            ours.append(each(respond(bench), bench.parked(BATCH)))
            theirs.append(each(bare, list(writes(bench))))
    return ours, theirs


def fill(bench, count):
    """Copies of one real request and its run under random keys, 1 in 100 of them open."""
    [(at, token)] = bench.parked(1)
    bench.server.approvals.respond(at, YES, token)
    connection, mark = connect(bench.url)
    request, settlement = connection.execute(
        "SELECT request, settlement FROM answerseal_requests"
    ).fetchone()
    [entry] = connection.execute("SELECT entry FROM answerseal_log").fetchone()
    tenant, run_keys = keys.tenant(""), [os.urandom(32) for _ in range(count - 1)]

    def copies():
        for n, run in enumerate(run_keys, 3):
            ids = os.urandom(32), tenant, os.urandom(32), os.urandom(32), run
            decided = (1, settlement) if n % 100 else (None, None)
            yield *ids, "approval", n, n, len(request), request, *decided

    tables = {
        """requests (occurrence_id, tenant_key, conversation_key, turn_key, run_key, kind, opened,
        changed, size, request, decided_at, settlement)""": copies(),
        "runs (run_key, tenant_key, names, state, generation, due_at, cancelled)": (
            (run, tenant, '["","r","n"]', "ended", 1, 1, 0) for run in run_keys
        ),
        "log (tenant_key, position, entry)": ((tenant, n, entry) for n in range(1, count)),
    }
    with contextlib.closing(connection):
        for name, values in tables.items():
            width = name.count(",") + 1
            if mark == "?":
                connection.execute("PRAGMA cache_size = -1000000")
                connection.execute("BEGIN")
                connection.executemany(
                    f"INSERT INTO answerseal_{name} VALUES ({','.join('?' * width)})", values
                )
                connection.execute("COMMIT")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            else:
                with connection.cursor().copy(f"COPY answerseal_{name} FROM STDIN") as copy:
                    for row in values:
                        copy.write_row(row)
                connection.execute(f"VACUUM ANALYZE answerseal_{name.split()[0]}")
        if mark != "?":
            connection.execute("CHECKPOINT")
    os.sync()


def as_it_grows(new_url):
    """For each size, by round: seconds for `respond` and for `list_pending`."""
    benches = {size: Bench(new_url()) for size in (SMALL, LARGE)}
    times = {size: ([], []) for size in benches}
    for size, bench in benches.items():
        fill(bench, size)
    for _ in range(ROUNDS):
        for size, bench in benches.items():

            def listing(at, _, approvals=bench.server.approvals):
                assert len(approvals.list_pending(conversation_id=at.conversation_id)) == 1

            parked = bench.parked(BATCH)
            times[size][1].append(each(listing, parked))
            times[size][0].append(each(respond(bench), parked))
    for bench in benches.values():
        bench.close()
    return times


def wait_for_resumes(url, pipe, count):
    with open_store(url) as store:
        worker = Worker(store, Verifier(Keyring.generate()))
        pipe.send(None)
        for _ in range(count):
            assert worker.next_resume(timeout=30)
            pipe.send(time.monotonic())


def waking(url, count=60):
    """Seconds from the start of `respond` until a worker in another process holds the run."""
    context, delays = multiprocessing.get_context("spawn"), []
    ours, theirs = context.Pipe()
    with contextlib.closing(Bench(url)) as bench:
        parked = bench.parked(count)
        waiter = context.Process(target=wait_for_resumes, args=(url, theirs, count))
        waiter.start()
        ours.recv()
        for n, (at, token) in enumerate(parked):
            time.sleep(0.05 + n % 10 / 1000)  # out of step with SQLite's 10 ms poll
            start = time.monotonic()
            respond(bench)(at, token)
            delays.append(ours.recv() - start)
        waiter.join()
    return median(delays)


def main():
    machine("psycopg")
    shares, growth, wakes = [], [], {}
    with databases() as kinds:
        for store, new_url in kinds.items():
            ours, bare = against_bare(new_url())
            figures = median(ours) * 1e6, "a bare transaction / ours", Ratio.of(bare, ours)
            shares.append(Row(f"{store}: `respond`", *figures, "at least", 0.5))
            wakes[store] = waking(new_url()) * 1e3
            grown = as_it_grows(new_url)
            names = "`respond`", "`list_pending`"
            for name, small, large in zip(names, grown[SMALL], grown[LARGE], strict=True):
                figures = (
                    median(large) * 1e6,
                    f"{LARGE:,} / {SMALL:,}",
                    Ratio.of(large, small),
                )
                growth.append(Row(f"{store}: {name}", *figures, "at most", 1.5))
    ratios(shares + growth)
    table(("store", "waking a worker"), [(store, f"{ms:.1f} ms") for store, ms in wakes.items()])
    return [
        by_store("`respond`'s rate, over a bare transaction's", shares),
        by_store("`respond` and `list_pending`, large store over small", growth),
        waking_line("waking a `Worker`, ms", wakes.values()),
    ]


if __name__ == "__main__":
    main()
