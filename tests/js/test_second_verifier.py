"""A verifier in JavaScript, written from docs/format.md alone, agrees with every vector."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from answerseal import vectors
from tests.support import ROOT, need
from tests.support.npm import install_packages

HERE = Path(__file__).resolve().parent
RELEASED = ROOT / "vectors" / "v1"
OLDEST_NODE = (20, 19)  # what @noble/curves asks for


def node_version():
    if not shutil.which("node"):
        return ()
    version = subprocess.check_output(["node", "--print", "process.versions.node"], text=True)
    return tuple(int(part) for part in version.split(".")[:2])


@pytest.fixture(scope="module")
def command():
    need(node_version() >= OLDEST_NODE, "Node {}.{} or later".format(*OLDEST_NODE))
    install_packages(HERE)
    return shlex.join(["node", str(HERE / "main.js")])


def assert_passes_every_case(folder, command):
    cases = sum(len(json.loads(path.read_bytes())["cases"]) for path in folder.glob("*.json"))
    report = vectors.check(folder, command=command)
    assert not report.failures
    assert report.passed == cases > 0


def test_passes_every_released_vector(command):
    assert_passes_every_case(RELEASED, command)


@pytest.mark.slow
def test_passes_vectors_from_another_seed(command, tmp_path):
    vectors.generate(tmp_path, seed="second verifier", count=25)
    assert (tmp_path / "valid.json").read_bytes() != (RELEASED / "valid.json").read_bytes()
    assert_passes_every_case(tmp_path, command)


@pytest.mark.slow
@pytest.mark.usefixtures("command")
@pytest.mark.parametrize(
    ("vector_file", "module", "sound", "broken"),
    [
        ("signatures", "ed25519", "largeOrderPoint(r) !== undefined", "true"),
        ("votes", "votes", "checkUnexpired(vote, expected);", ""),
        ("passkeys", "passkey-keys", "ORDER / 2n", "ORDER"),
        ("policies", "policy", 'checkUnshared(passkeys, "publicKey");', ""),
        ("quorums", "votes", "each.kid === vote.kid", "true"),
        ("quorums", "votes", "...new Set(", "...Array.from("),
        ("log", "tree", "sameBytes(roots.earlier, kept.root)", "true"),
    ],
)
def test_a_verifier_without_one_check_fails(tmp_path, vector_file, module, sound, broken):
    copy = shutil.copytree(HERE, tmp_path / "js", ignore=shutil.ignore_patterns("node_modules"))
    (copy / "node_modules").symlink_to(HERE / "node_modules")
    path = copy / "verifier" / f"{module}.js"
    source = path.read_text(encoding="utf-8")
    assert source.count(sound) == 1
    path.write_text(source.replace(sound, broken), encoding="utf-8")

    weakened = shlex.join(["node", str(copy / "main.js")])
    report = vectors.check(RELEASED / f"{vector_file}.json", command=weakened)

    # A copy that cannot start would fail too, but it would pass nothing.
    assert report.passed > len(report.failures) > 0


def test_lock_file_pins_contents_and_names_no_registry():
    packages = json.loads((HERE / "package-lock.json").read_bytes())["packages"]
    del packages[""]
    assert packages
    for name, package in packages.items():
        assert "integrity" in package, name
        assert "resolved" not in package, name
