"""Regenerate the default vectors, unless that would change or drop a released case."""

import json
import sys
import tempfile
from hashlib import sha256
from pathlib import Path

from answerseal.vectors import generate

HERE = Path(__file__).parent


def digests(folder):
    """A digest of each case in a folder of vector files, by id."""
    files = sorted(folder.glob("*.json"))
    cases = (case for file in files for case in json.loads(file.read_bytes())["cases"])
    return {case["id"]: sha256(json.dumps(case).encode()).hexdigest()[:16] for case in cases}


def released(home):
    lines = (home / "released.txt").read_text(encoding="ascii").splitlines()
    return {name: digest for digest, name in map(str.split, lines)}


def release(home):
    before = released(home)
    with tempfile.TemporaryDirectory() as scratch:
        generate(scratch)
        now = digests(Path(scratch))
        if broken := [name for name, digest in before.items() if now.get(name) != digest]:
            sys.exit("These released cases would change or go:\n  " + "\n  ".join(broken))
    generate(home / "v1")
    added = [f"{digest} {name}\n" for name, digest in now.items() if name not in before]
    with open(home / "released.txt", "a", encoding="ascii", newline="\n") as file:
        file.writelines(added)
    print(f"{len(added):,} cases added; {len(now):,} in all")


if __name__ == "__main__":
    release(HERE)
