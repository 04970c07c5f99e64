"""`answerseal verify --records`: a file of any length, in line order and in flat memory."""

import os
import sys
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, count, islice
from typing import BinaryIO

import click

from answerseal import InvalidInputError
from answerseal.cli._findings import INVALID, counted, exit_code
from answerseal.cli._input import open_input
from answerseal.cli._json_lines import Line, read_lines
from answerseal.cli._output import emit
from answerseal.cli._record_check import RecordChecker, Result

BATCH_LINES = 250
_BATCH_CHARS = 1024 * 1024
# Checking this many takes about as long as starting workers does, so a small file starts none.
BATCHES_BEFORE_POOL = 8
# The limit of a process pool on Windows. By default there are fewer, as each costs memory.
MAX_JOBS = 61
_MAX_DEFAULT_JOBS = 8


def verify_records(path: str, checker: RecordChecker, jobs: int | None) -> int:
    """Print each finding and a summary, and return the exit code."""
    records = 0
    codes: Counter[str | None] = Counter()
    with open_input(path, "records") as file:
        results = _results(checker, _batches(read_lines(file)), jobs or _default_jobs())
        with closing(results), closing(_with_progress(results, file)) as shown:
            for checked, findings in shown:
                records += checked
                for finding in findings:
                    finding.report()
                    codes[finding.code] += 1
    if not records:
        raise InvalidInputError("records", "the file holds no records")

    notes, invalid = codes.pop(None, 0), codes.pop(INVALID, 0)
    rejected = codes.total()
    counts = {"verified": records - rejected - invalid, "rejected": rejected, "invalid": invalid}
    summary = ", ".join(f"{number:,} {name}" for name, number in counts.items())
    emit(
        {"ok": not (rejected or invalid), "records": records, **counts, "notes": notes},
        f"{counted(records, 'record')}: {summary}" + (f"; {counted(notes, 'note')}" * bool(notes)),
    )
    return exit_code(rejected, invalid)


def _batches(lines: Iterable[Line]) -> Iterator[list[Line]]:
    batch: list[Line] = []
    size = 0
    for line in lines:
        batch.append(line)
        size += len(line.text or "")
        if len(batch) >= BATCH_LINES or size >= _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _results(
    checker: RecordChecker, batches: Iterator[list[Line]], jobs: int
) -> Generator[Result, None, None]:
    yield from map(checker, islice(batches, BATCHES_BEFORE_POOL if jobs > 1 else None))
    if following := next(batches, None):
        # Processes, not threads: reading a line holds the GIL for as long as its signature takes.
        from answerseal.cli._pool import ordered_map

        yield from ordered_map(checker, chain([following], batches), jobs)


def _default_jobs() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MAX_DEFAULT_JOBS)


def _with_progress(results: Iterable[Result], file: BinaryIO) -> Generator[Result, None, None]:
    """`results`, with a bar on a terminal: by bytes read, or by records where there is no size."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield from results
        return
    size = (os.fstat(file.fileno()).st_size if file.seekable() else 0) or None
    with click.progressbar(
        count(), length=size, label="Verifying", show_pos=not size, file=sys.stderr
    ) as bar:
        for checked, findings in results:
            if findings:
                click.echo("\r\x1b[K", nl=False, err=True)  # findings take the bar's line
            yield checked, findings
            bar.update(file.tell() - bar.pos if size else checked)
