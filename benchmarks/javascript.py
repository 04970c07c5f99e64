"""The npm package, packed and installed: its speed in Node beside jose, and a bundle's size."""

import gzip
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from answerseal import Occurrence, ToolCall
from answerseal.signing import Keyring, Signer
from benchmarks.report import Row, line, marked, ratios, table
from benchmarks.timing import Timings
from tests.support.npm import PACKAGE, bundle, install_ours

BUNDLE_KB = 25
BUNDLES = {
    "a bundle that verifies tokens": "KeySet, Verifier",
    "the same with a remote key set, replies and `printable`": (
        "RemoteKeySet, Verifier, makeReply, printable"
    ),
}


def timings(project):
    keyring = Keyring.generate()
    prompts = [
        Signer(keyring).mint_prompt(
            Occurrence(conversation_id=f"c{n // 10}", turn_id=f"t{n % 10}", call_id=f"call_{n}"),
            ToolCall("refund", {"order": f"A-{n}", "amount": n, "currency": "EUR"}),
        )
        for n in range(1024)
    ]
    keys = keyring.public_keys().to_json()
    work = {"keys": keys, "prompts": [prompt.to_dict() for prompt in prompts], "rounds": 240}
    script = shutil.copy(Path(__file__).with_suffix(".mjs"), project)
    (project / "node_modules" / "jose").symlink_to(PACKAGE / "node_modules" / "jose")
    printed = subprocess.check_output(["node", script], input=json.dumps(work).encode())
    return Timings(json.loads(printed))


def kilobytes(project, names):
    code = bundle(project, f'export {{ {names} }} from "answerseal";', "--minify")
    return len(gzip.compress(code.encode())) / 1000


def main():
    if not shutil.which("npm"):
        print("Skipped: this needs Node and npm.")
        return []
    print("Node", subprocess.check_output(["node", "--version"], text=True))
    with tempfile.TemporaryDirectory() as folder:
        install_ours(Path(folder))
        timed = timings(Path(folder))
        sizes = {label: kilobytes(Path(folder), names) for label, names in BUNDLES.items()}

    def rows(way):
        ours = f"ours, {way}"
        return [
            Row(ours, timed.micros(ours), f"over {peer}", timed.ratio(ours, peer), "at most", 1.1)
            for peer in (f"jose, one key, {way}", f"jose, a key set, {way}")
        ]

    ratios(rows("in turn") + rows("at once"))
    table(("bundle", "KB, gzipped"), [(label, f"{size:.1f}") for label, size in sizes.items()])
    (first, size), *others = sizes.items()
    return [
        line("verifying a token in Node, over jose", rows("in turn")),
        line("the same with 64 at once", rows("at once")),
        (first, marked(f"{size:.1f} KB", size <= BUNDLE_KB), f"≤{BUNDLE_KB}"),
        *((label, f"{size:.1f} KB", "") for label, size in others),
    ]


if __name__ == "__main__":
    main()
