"""Markdown tables, and ratios held against their targets."""

import operator
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import Ratio

OUTPUT = Path(__file__).resolve().parents[1] / "build" / "bench"
_HOLDS = {
    "at most": operator.le,
    "at least": operator.ge,
    "above": operator.gt,
    "below": operator.lt,
}
WAKE_MS = 50
_SIGNS = {"at most": "≤", "at least": "≥", "above": ">", "below": "<"}


def table(heading, rows):
    lines = ["| " + " | ".join(row) + " |" for row in (heading, *rows)]
    print(lines[0], "|" + "---|" * len(heading), *lines[1:], "", sep="\n", flush=True)


def duration(micros):
    return f"{micros / 1000:,.1f} ms" if micros >= 2000 else f"{micros:,.1f} µs"


class Row(NamedTuple):
    """One ratio. `rule` is "at most", "at least", "above" or "below"."""

    work: str
    micros: float
    measure: str
    ratio: Ratio
    rule: str | None = None
    bound: float | None = None

    @property
    def met(self):
        return not self.rule or _HOLDS[self.rule](self.ratio.value, self.bound)


def ratios(rows):
    def cells(row):
        low, value, high = row.ratio.low, row.ratio.value, row.ratio.high
        target = f"{row.rule} {row.bound:.2f}{'' if row.met else ': missed'}" if row.rule else ""
        figure = f"{value:.2f} ({low:.2f} to {high:.2f})"
        return row.work, duration(row.micros), row.measure, figure, target

    table(("work", "time", "compared as", "ratio (quartiles)", "target"), map(cells, rows))


def marked(figure, met):
    return figure if met else f"**{figure}**"


def worst(rows):
    """The figure of the row that is least in our favour."""
    pick = min if rows[0].rule in ("at least", "above") else max
    row = pick(rows, key=lambda row: row.ratio.value)
    return marked(f"{row.ratio.value:.2f}", row.met)


def line(label, *columns):
    """A line of docs/performance.md: the worst row of each column, and then their target."""
    first = columns[0][0]
    target = f"{_SIGNS[first.rule]}{first.bound:g}" if first.rule else ""
    return label, *map(worst, columns), target


def waking_line(label, milliseconds):
    """A line with each store's time to wake a worker."""
    return label, *(marked(f"{ms:.0f}", ms <= WAKE_MS) for ms in milliseconds), f"≤{WAKE_MS}"


def named(rows, *words):
    return [row for row in rows if any(word in row.work for word in words)]


def by_store(label, rows):
    """A line with a column for each store that the rows name."""
    return line(label, *filter(None, (named(rows, store) for store in ("SQLite", "PostgreSQL"))))


def machine(*packages):
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    cpu = f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    setting = f"Python {platform.python_version()}, {versions}"
    print(f"{cpu}, load average {os.getloadavg()[0]:.1f} at the start; {setting}.\n", flush=True)
    return f"{cpu}; {setting}"
