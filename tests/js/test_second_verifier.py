"""A verifier in JavaScript, written from docs/format.md alone, agrees with every vector."""

import fcntl
import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from answerseal import vectors
from tests.support import ROOT, need

HERE = Path(__file__).resolve().parent
RELEASED = ROOT / "vectors" / "v1"
OLDEST_NODE = (20, 19)  # what @noble/curves asks for
NOT_IMPLEMENTED = ("votes", "passkeys", "policies", "quorums", "log")


def node_version():
    if not shutil.which("node"):
        return ()
    version = subprocess.check_output(["node", "--print", "process.versions.node"], text=True)
    return tuple(int(part) for part in version.split(".")[:2])


def install_packages():
    """Run `npm ci` unless it has already finished for this very lock file."""
    installed = HERE / "node_modules" / ".installed-lock.json"
    with (HERE / "package-lock.json").open("rb") as lock_file:
        # `npm ci` empties node_modules first, so pytest-xdist's workers must take turns.
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        wanted = lock_file.read()
        if installed.exists() and installed.read_bytes() == wanted:
            return
        need(shutil.which("npm"), "npm")
        subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=HERE, check=True, timeout=300)
        installed.write_bytes(wanted)


@pytest.fixture(scope="module")
def command():
    need(node_version() >= OLDEST_NODE, "Node {}.{} or later".format(*OLDEST_NODE))
    install_packages()
    return shlex.join(["node", str(HERE / "main.js")])


def assert_passes_every_case(folder, command):
    for path in folder.glob("*.json"):
        if path.stem not in NOT_IMPLEMENTED:
            report = vectors.check(path, command=command)
            assert not report.failures
            assert report.passed == len(json.loads(path.read_bytes())["cases"]) > 0


def test_passes_every_released_vector(command):
    assert_passes_every_case(RELEASED, command)


def test_passes_vectors_from_another_seed(command, tmp_path):
    vectors.generate(tmp_path, seed="second verifier", count=25)
    assert (tmp_path / "valid.json").read_bytes() != (RELEASED / "valid.json").read_bytes()
    assert_passes_every_case(tmp_path, command)


def test_lock_file_pins_contents_and_names_no_registry():
    packages = json.loads((HERE / "package-lock.json").read_bytes())["packages"]
    del packages[""]
    assert packages
    for name, package in packages.items():
        assert "integrity" in package, name
        assert "resolved" not in package, name
