import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from answerseal import InvalidInputError
from answerseal.vectors import _runs, check, generate
from tests.vectors.support import VECTORS
from vectors import release


@pytest.mark.parametrize("seed", ["", "Zoë 🔑"])
def test_any_seed_gives_vectors_that_hold(tmp_path, seed):
    generate(tmp_path, seed=seed, count=20)
    assert check(tmp_path).failures == ()
    assert (tmp_path / "valid.json").read_bytes() != (VECTORS / "valid.json").read_bytes()


def test_a_higher_count_only_adds_cases(tmp_path):
    generate(tmp_path, count=5)
    more, default = release.digests(tmp_path), release.digests(VECTORS)
    assert more.items() > default.items()
    assert {name[-1] for name in more.keys() - default.keys()} == {"4"}


def test_the_bytes_do_not_depend_on_hashing_or_locale(tmp_path):
    command = [sys.executable, "-m", "answerseal", "vectors", "generate", "--out", tmp_path]
    settings = {"PYTHONHASHSEED": "1", "LC_ALL": "C", "PYTHONUTF8": "0"}
    subprocess.run(command, env=os.environ | settings, check=True, capture_output=True)
    assert release.digests(tmp_path) == release.digests(VECTORS)


def test_the_generator_does_not_ask_the_verifier_or_the_signer(tmp_path):
    called = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_globals.get("__name__", "")))
    try:
        generate(tmp_path, count=1)
    finally:
        sys.setprofile(None)
    outside = {name for name in called if name.startswith("answerseal.")}
    outside -= {name for name in outside if name.startswith("answerseal.vectors")}
    assert outside == {"answerseal._model.fields"}  # which checks the seed and the count


def test_earlier_vector_files_are_replaced(tmp_path):
    (tmp_path / "time.json").write_bytes((VECTORS / "keys.json").read_bytes())
    assert tmp_path / "time.json" in generate(tmp_path, count=0)
    assert (tmp_path / "time.json").read_bytes() == (VECTORS / "time.json").read_bytes()


def test_someones_own_file_is_never_replaced(tmp_path):
    (tmp_path / "keys.json").write_text('{"keys": []}')
    with pytest.raises(InvalidInputError, match=r"keys\.json exists and is no vector file"):
        generate(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"keys": []}']


@pytest.mark.parametrize(
    "bad",
    [
        {"count": -1},
        {"count": 1001},
        {"count": True},
        {"seed": 7},
        {"seed": "\ud800"},
        {"out": None},
        {"out": ""},
        {"out": "a\0b"},
        {"out": __file__},
    ],
)
def test_a_bad_argument_is_named(tmp_path, bad):
    with pytest.raises(InvalidInputError) as caught:
        generate(**{"out": tmp_path} | bad)
    assert [caught.value.field] == list(bad)


@given(st.lists(st.tuples(st.text("abé", max_size=9), st.integers(1, 5000)), max_size=3))
def test_runs_lose_nothing(runs):
    value = {"a": ["".join(text * times for text, times in runs)]}
    assert _runs.unpack(_runs.pack(value), "case") == value
