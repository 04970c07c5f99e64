"""The npm package, written from docs/format.md alone, agrees with every vector in each runtime."""

import shutil

import pytest

from answerseal import vectors
from answerseal.vectors import _check, _storage
from tests.vectors.support import VECTORS


def test_every_released_vector_passes(runtime):
    cases = _storage.read(VECTORS)
    assert _check._run(cases, runtime, lambda: False) == (len(cases), [])


@pytest.mark.slow
def test_the_command_passes_vectors_from_another_seed(project, tmp_path):
    vectors.generate(tmp_path, seed="second verifier", count=25)
    assert (tmp_path / "valid.json").read_bytes() != (VECTORS / "valid.json").read_bytes()
    report = vectors.check(tmp_path, command=[project / "node_modules/.bin/answerseal-vectors"])
    assert report == vectors.Report(len(_storage.read(tmp_path)), (), 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("vector_file", "module", "sound", "broken"),
    [
        ("signatures", "keys/ed25519.js", "!SMALL_ORDER_YS.includes(y)", "true"),
        ("binding", "verification/verifier.js", 'approval.verdict === "approve"', "true"),
        ("time", "verification/steps.js", "late < 0", "true"),
        ("passkeys", "policy/passkey-vote.js", "challenge === expected", "true"),
        ("quorums", "policy/quorum-verifier.js", "approvers.size >= this.#threshold", "true"),
        ("log", "log/tree.js", "sameBytes(roots.earlier, earlier.root)", "true"),
        ("grants", "grants/grant-verifier.js", "digestOfScope(scope)", "signed.scope_digest"),
    ],
)
def test_a_verifier_without_one_check_fails(project, tmp_path, vector_file, module, sound, broken):
    modules = shutil.copytree(project / "node_modules", tmp_path / "node_modules", symlinks=True)
    path = modules / "answerseal" / "dist" / module
    source = path.read_text("utf-8")
    assert source.count(sound) == 1
    path.write_text(source.replace(sound, broken), "utf-8")

    command = [modules / ".bin" / "answerseal-vectors"]
    report = vectors.check(VECTORS / f"{vector_file}.json", command=command)

    # A copy that cannot start would fail too, but it would pass nothing.
    assert report.passed > len(report.failures) > 0
