"""`vectors generate` and `vectors check`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby

import click

import answerseal.vectors
from answerseal.cli._output import REJECTED, emit, json_option
from answerseal.vectors import Report
from answerseal.vectors._check import TIMEOUT, find_case, run
from answerseal.vectors._generate import COUNT, SEED
from answerseal.vectors._schema import OPERATIONS, PROFILES

# Every wrongly accepted case is named. Of any other cause, a few stand for the rest.
_EXAMPLES = 3


@click.group()
def vectors() -> None:
    """Write test vectors, and check implementations against them."""


@vectors.command()
@click.option("--out", required=True, metavar="DIR", help="The folder to write into.")
@click.option("--seed", default=SEED, show_default=True, help="Decides the keys and the samples.")
@click.option("--count", default=COUNT, show_default=True, help="Samples for each operation.")
@json_option
def generate(out: str, seed: str, count: int) -> None:
    """Write the vector files. The same seed and count give the same bytes.

    Earlier vector files in the folder are replaced, and no other file.
    """
    paths = answerseal.vectors.generate(out, seed=seed, count=count)
    emit({"ok": True, "files": list(map(str, paths))}, f"Wrote {len(paths)} files to {out}")


@vectors.command()
@click.argument("path", metavar="DIR")
@click.option(
    "--command",
    metavar="CMD",
    help="An implementation that speaks the JSON Lines protocol. It runs without a shell.",
)
@click.option(
    "--profile",
    "profiles",
    multiple=True,
    type=click.Choice(list(PROFILES)),
    help="Run only this profile's operations. It may be repeated.",
)
@click.option(
    "--operation",
    "operations",
    multiple=True,
    type=click.Choice(list(OPERATIONS)),
    metavar="NAME",
    help="Run only this operation, beside any profile. It may be repeated.",
)
@click.option("--case", "case_id", metavar="ID", help="Run one case, and show its input and trace.")
@click.option("--timeout", default=TIMEOUT, show_default=True, help="Seconds for each reply.")
@json_option
def check(
    path: str,
    command: str | None,
    profiles: tuple[str, ...],
    operations: tuple[str, ...],
    case_id: str | None,
    timeout: float,
) -> None:
    """Run the vectors in DIR, or in one file, against CMD or else this library.

    It exits 0 if all passed, 1 if not, and 2 for a bad file or a command that cannot start.
    Failures are grouped by cause, and --json lists every one.
    """
    if case_id is None:
        report = answerseal.vectors.check(
            path, command=command, timeout=timeout, profiles=profiles, operations=operations
        )
        ok = bool(report)
        emit({"ok": ok, **asdict(report)}, *_failures(report), *_summary(report))
    else:
        ok = _show_case(path, case_id, command, timeout)
    if not ok:
        click.get_current_context().exit(REJECTED)


def _failures(report: Report) -> Iterator[str]:
    for (accepted, cause), group in groupby(report.failures, lambda f: (f.accepted, f.cause)):
        failures = list(group)
        shown = failures if accepted else failures[:_EXAMPLES]
        yield f"{'WRONGLY ACCEPTED' if accepted else 'Failed'} ({len(failures):,}): {cause}"
        for failure in shown:
            yield f"  {failure.id}" + ("" if accepted else f": {failure.problem}")
        if more := len(failures) - len(shown):
            yield f"  and {more:,} more"
        yield ""
    if report.failures:
        yield "--case ID shows a case's input and trace, and --json lists every failure."
        if not report.left_out:
            yield "If you implement only some operations, choose them: --profile or --operation."


def _summary(report: Report) -> Iterator[str]:
    summary = f"{report.passed:,} passed, {len(report.failures):,} failed"
    if report.not_run:
        summary += f", {report.not_run:,} not run because the command does not reply"
    if report.left_out:
        summary += f", {sum(report.left_out.values()):,} left out"
    for profile, operations in PROFILES.items():
        counts = [f"{op} ({report.left_out[op]:,})" for op in operations if op in report.left_out]
        if counts:
            yield f"Left out of {profile}: {', '.join(counts)}"
    yield summary


def _show_case(path: str, case_id: str, command: str | None, timeout: float) -> bool:
    case = find_case(path, case_id)
    _, failures = run([case], command, timeout)
    lines = [case_id, f"operation: {case['operation']}"]
    for part in ("input", "expect", "trace"):
        if part in case:
            lines.append(f"{part}:")
            lines += [f"  {name}: {json.dumps(value)}" for name, value in case[part].items()]
    outcome = f"failed: {failures[0].problem}" if failures else "passed"
    data = {"ok": not failures, "case": case, "failures": list(map(asdict, failures))}
    emit(data, *lines, outcome)
    return not failures
