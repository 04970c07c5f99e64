"""`answerseal verify --records`, and the progress bar of any audit."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from itertools import count
from typing import BinaryIO, TypeVar

import click

from answerseal import InvalidInputError, KeySet, _limits
from answerseal._audit.batches import MAX_JOBS, check_each, in_batches
from answerseal._audit.findings import INVALID
from answerseal._audit.lines import ExportLine, read_lines
from answerseal._audit.records import RecordChecker
from answerseal._verification.key_set import current_keys
from answerseal.cli._input import open_input
from answerseal.cli._key_options import load_keys
from answerseal.cli._output import counted, emit, exit_code, report_finding

R = TypeVar("R")

jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, MAX_JOBS),
    metavar="N",
    help="Processes for a large file. Default: one a core, up to 8.",
)
leeway_option = click.option(
    "--leeway",
    type=click.IntRange(0, _limits.LEEWAY),
    default=_limits.DEFAULT_LEEWAY,
    metavar="SECONDS",
    show_default=True,
    help="How far ahead the signer's clock may run.",
)


def load_fixed_keys(keys_source: str | None) -> KeySet:
    """The keys as they stand now, so that every process judges a file by the same ones."""
    return current_keys(load_keys(keys_source))


def verify_records(path: str, checker: RecordChecker, jobs: int | None) -> int:
    """Print each finding and a summary, and return the exit code."""
    records = 0
    codes: Counter[str | None] = Counter()
    with (
        open_input(path, "records") as file,
        closing(check_lines(checker, read_lines(file), jobs, file)) as results,
    ):
        for checked, findings in results:
            records += checked
            if findings and shows_progress():
                click.echo("\r\x1b[K", nl=False, err=True)  # findings take the bar's line
            for finding in findings:
                report_finding(finding)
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


def check_lines(
    check: Callable[[list[ExportLine]], R],
    lines: Iterable[ExportLine],
    jobs: int | None,
    file: BinaryIO,
) -> Generator[R, None, None]:
    with closing(_with_progress(in_batches(lines), file)) as batches:
        yield from check_each(check, batches, jobs)


def shows_progress() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _with_progress(
    batches: Iterable[list[ExportLine]], file: BinaryIO
) -> Generator[list[ExportLine], None, None]:
    """`batches`, with a bar on a terminal: by bytes read, or by lines where there is no size."""
    if not shows_progress():
        yield from batches
        return
    size = (os.fstat(file.fileno()).st_size if file.seekable() else 0) or None
    with click.progressbar(
        count(), length=size, label="Verifying", show_pos=not size, file=sys.stderr
    ) as bar:
        for batch in batches:
            yield batch
            bar.update(file.tell() - bar.pos if size else len(batch))
