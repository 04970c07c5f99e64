"""Checking a file of any length in batches: in line order, in flat memory, on several cores."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from answerseal._audit.lines import ExportLine

R = TypeVar("R")

BATCH_LINES = 250
_BATCH_CHARS = 1024 * 1024
# Checking this many takes about as long as starting workers does, so a small file starts none.
BATCHES_BEFORE_POOL = 8
# The limit of a process pool on Windows. By default there are fewer, as each costs memory.
MAX_JOBS = 61
_MAX_DEFAULT_JOBS = 8


def check_each(
    check: Callable[[list[ExportLine]], R], batches: Iterator[list[ExportLine]], jobs: int | None
) -> Generator[R, None, None]:
    """What `check` gives for each batch, in order. It must be picklable."""
    jobs = jobs or _default_jobs()
    yield from map(check, islice(batches, BATCHES_BEFORE_POOL if jobs > 1 else None))
    if following := next(batches, None):
        # Not threads, because reading a line holds the GIL as long as its signature takes.
        from answerseal._audit.pool import ordered_map

        yield from ordered_map(check, chain([following], batches), jobs)


def in_batches(lines: Iterable[ExportLine]) -> Iterator[list[ExportLine]]:
    batch: list[ExportLine] = []
    size = 0
    for line in lines:
        batch.append(line)
        size += len(line.text or "")
        if len(batch) >= BATCH_LINES or size >= _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _default_jobs() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MAX_DEFAULT_JOBS)
