"""Markdown tables, and ratios held against their targets."""

import operator
import os
import platform
from importlib.metadata import version
from pathlib import Path

OUTPUT = Path(__file__).resolve().parents[1] / "build" / "bench"
_HOLDS = {"at most": operator.le, "at least": operator.ge, "above": operator.gt}


def table(heading, rows):
    lines = ["| " + " | ".join(row) + " |" for row in (heading, *rows)]
    print(lines[0], "|" + "---|" * len(heading), *lines[1:], "", sep="\n", flush=True)


def duration(micros):
    return f"{micros / 1000:,.1f} ms" if micros >= 2000 else f"{micros:,.1f} µs"


def row(work, micros, measure, ratio, rule=None, bound=None):
    """A row for `ratios`. `rule` is "at most", "at least" or "above"."""
    target = ""
    if rule:
        outcome = "" if _HOLDS[rule](ratio.value, bound) else ": **missed**"
        target = f"{rule} {bound:.2f}{outcome}"
    figure = f"{ratio.value:.2f} ({ratio.low:.2f} to {ratio.high:.2f})"
    return work, duration(micros), measure, figure, target


def ratios(rows):
    table(("work", "time", "compared as", "ratio (quartiles)", "target"), rows)


def machine(*packages):
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    print(
        f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores, load average "
        f"{os.getloadavg()[0]:.1f} at the start; Python {platform.python_version()}; "
        + ", ".join(f"{name} {version(name)}" for name in packages)
        + ".\n",
        flush=True,
    )
