"""Run benchmark suites. Each is a module of this package whose `main()` prints Markdown."""

import argparse
import contextlib
import importlib
import io
import os
import re
import shutil
import sys
from pathlib import Path

from benchmarks.report import OUTPUT

SUITES = [
    *("tokens", "steps", "quorum", "canonical", "scaling", "records"),
    *("service", "reply", "load", "log", "server", "remote", "web", "guards"),
]
PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"


class Tee(io.StringIO):
    def write(self, text):
        print(text, end="", file=sys.__stdout__, flush=True)
        return super().write(text)


def update_page(suite, figures):
    """Replace what stands between `<!-- SUITE -->` and `<!-- /SUITE -->`."""
    start, end = f"<!-- {suite} -->", f"<!-- /{suite} -->"
    if suite != SUITES[0]:  # The page names the machine once.
        figures = re.sub(r"(?m)^.* cores, load average .*\n", "", figures)
    before, _, rest = PAGE.read_text("utf-8").partition(start)
    if end not in rest:
        sys.exit(f"{PAGE.name} has no {start} and {end} to put the figures between")
    PAGE.write_text(f"{before}{start}\n{figures.strip()}\n\n{rest[rest.index(end) :]}", "utf-8")
    if suite == "tokens":
        shutil.copy(OUTPUT / "performance.svg", PAGE.parent)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; default: all"
    )
    parser.add_argument("--data", metavar="DIR", help="the folder with tau-bench/tool-calls.jsonl")
    parser.add_argument("--update-docs", action="store_true", help=f"rewrite {PAGE.name}'s figures")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is named {', '.join(sorted(unknown))}; choose from {SUITES}")
    if options.data:
        os.environ["ANSWERSEAL_TEST_DATA"] = options.data
    del sys.argv[1:]  # a suite may have options of its own, for when it is run alone
    for suite in options.suites or SUITES:
        print(f"\n## {suite}\n", flush=True)
        with contextlib.redirect_stdout(Tee()) as figures:
            importlib.import_module(f"benchmarks.{suite}").main()
        if options.update_docs:
            update_page(suite, figures.getvalue())


if __name__ == "__main__":
    main()
