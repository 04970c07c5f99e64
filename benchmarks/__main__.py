"""Run benchmark suites.

Each is a module of this package. Its `main()` prints all that it measures, and returns the lines
that docs/performance.md shows.
"""

import argparse
import importlib
import os
import re
import shutil
import sys
from pathlib import Path

from benchmarks.report import OUTPUT

SUITES = [
    *("tokens", "accel", "steps", "quorum", "canonical", "scaling", "records", "javascript"),
    *("service", "reply", "load", "log", "server", "remote", "web", "guards", "rules", "grants"),
]
PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"


def update_page(lines):
    """Put each line in place of the table's row that has the same first cell."""
    page = PAGE.read_text("utf-8")
    for label, *cells in lines:
        found = re.findall(rf"(?m)^\| {re.escape(label)} \|.*$", page)
        if len(found) != 1 or found[0].count("|") != len(cells) + 2:
            sys.exit(f"{PAGE.name} must have one row for {label!r}, with {len(cells)} more cells")
        row = "".join(f"| {cell} " if cell else "| " for cell in (label, *cells))
        page = page.replace(found[0], row + "|")
    PAGE.write_text(page, "utf-8")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run benchmarks.")
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; default: all"
    )
    parser.add_argument("--data", metavar="DIR", help="the folder of the public data")
    parser.add_argument("--update-docs", action="store_true", help=f"rewrite {PAGE.name}'s figures")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is named {', '.join(sorted(unknown))}; choose from {SUITES}")
    if options.data:
        os.environ["ANSWERSEAL_TEST_DATA"] = options.data
    del sys.argv[1:]  # a suite may have options of its own, for when it is run alone
    for suite in options.suites or SUITES:
        print(f"\n## {suite}\n", flush=True)
        lines = importlib.import_module(f"benchmarks.{suite}").main()
        if options.update_docs:
            update_page(lines)
            if suite == "tokens":
                shutil.copy(OUTPUT / "performance.svg", PAGE.parent)


if __name__ == "__main__":
    main()
