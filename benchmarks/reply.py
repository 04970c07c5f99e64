"""Where the time of one `respond` goes."""

import contextlib
import time
from collections import Counter
from statistics import median
from unittest.mock import patch

from answerseal.service import _replying, _settling, _tokens
from answerseal.service._parts import Parts
from answerseal.service._store import rows
from benchmarks.report import duration, table
from benchmarks.service import BATCH, ROUNDS, each, respond
from benchmarks.stores import Bench, databases

TIMED = (
    (Parts, "read"),
    (rows, "decode"),
    (_tokens, "check"),
    (_replying, "sign"),
    (_settling, "commit"),
)


def timed(function, spent):
    def wrapper(*args, **kwargs):
        start = time.perf_counter()
        result = function(*args, **kwargs)
        spent[function.__name__] += (time.perf_counter() - start) / BATCH
        return result

    return wrapper


def one_round(bench):
    parked, spent = bench.parked(BATCH), Counter()
    with contextlib.ExitStack() as stack:
        for owner, name in TIMED:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name), spent)))
        total = each(respond(bench), parked)
    return {
        "reading the request": spent["read"] - spent["decode"],
        "decoding and checking it": spent["decode"],
        "verifying the token": spent["check"],
        "signing": spent["sign"],
        "the transaction": spent["commit"],
        "everything else": total - spent.total() + spent["decode"],
    }


def main():
    measured = {}
    with databases() as kinds:
        for store, new_url in kinds.items():
            with contextlib.closing(Bench(new_url())) as bench:
                measured[store] = [one_round(bench) for _ in range(ROUNDS)]
    lines = [
        [step, *(duration(median(r[step] for r in rounds) * 1e6) for rounds in measured.values())]
        for step in measured["SQLite"][0]
    ]
    table(["step", *measured], lines)
    return lines


if __name__ == "__main__":
    main()
