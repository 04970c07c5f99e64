"""Fuzz one target with atheris for a bounded time, or replay the inputs given."""

import argparse
import importlib
import logging
import sys
from hashlib import sha256
from pathlib import Path

import atheris

from tools.fuzz import TARGETS


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("replay", nargs="*", type=Path, help="inputs to run once each")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--work", type=Path, default=Path("build/fuzz"))
    args = parser.parse_args()
    if args.seconds < 1:
        parser.error("--seconds must be 1 or more")  # libFuzzer takes 0 to mean for ever

    logging.disable()
    # Seeds are made and run in here too, because the library imports some parsers on first use.
    with atheris.instrument_imports(include=["answerseal"]):
        target = importlib.import_module(f"tools.fuzz.{args.target}")
        seeds = list(target.seeds())
        for data in [path.read_bytes() for path in args.replay] or seeds:
            target.run(data)
    if args.replay:
        print("No oracle was broken.")
        return

    corpus = args.work / args.target
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (corpus / f"seed-{sha256(seed).hexdigest()[:16]}").write_bytes(seed)
    flags = [
        f"-max_total_time={args.seconds}",
        f"-artifact_prefix={corpus}-",
        "-max_len=8192",
        "-timeout=10",
        "-print_final_stats=1",
        "-verbosity=0",
    ]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], target.run)
    atheris.Fuzz()


main()
