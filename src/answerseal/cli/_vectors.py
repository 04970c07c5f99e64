"""`vectors generate` and `vectors check`."""

from dataclasses import asdict

import click

import answerseal.vectors
from answerseal.cli._output import REJECTED, emit, json_option
from answerseal.vectors._check import TIMEOUT
from answerseal.vectors._generate import COUNT, SEED


@click.group()
def vectors() -> None:
    """Write test vectors, and check implementations against them."""


@vectors.command()
@click.option("--out", required=True, metavar="DIR", help="The folder to write into.")
@click.option("--seed", default=SEED, show_default=True, help="Decides the keys and the samples.")
@click.option("--count", default=COUNT, show_default=True, help="Samples for each operation.")
@json_option
def generate(out: str, seed: str, count: int) -> None:
    """Write the vector files. The same seed and count give the same bytes."""
    paths = answerseal.vectors.generate(out, seed=seed, count=count)
    emit({"ok": True, "files": list(map(str, paths))}, f"Wrote {len(paths)} files to {out}")


@vectors.command()
@click.argument("path", metavar="DIR")
@click.option(
    "--command",
    metavar="CMD",
    help="An implementation that speaks the JSON Lines protocol. It runs without a shell.",
)
@click.option("--timeout", default=TIMEOUT, show_default=True, help="Seconds for each reply.")
@json_option
def check(path: str, command: str | None, timeout: float) -> None:
    """Run the vectors in DIR, or in one file, against CMD or else this library."""
    report = answerseal.vectors.check(path, command=command, timeout=timeout)
    summary = f"{report.passed:,} passed, {len(report.failures):,} failed"
    if report.not_run:
        summary += f", {report.not_run:,} not run because the command does not reply"
    lines = (f"{failure.id}: {failure.problem}" for failure in report.failures)
    emit({"ok": bool(report), **asdict(report)}, *lines, summary)
    if not report:
        click.get_current_context().exit(REJECTED)
