"""Which check a process takes, and which keys get a table. None of this needs Rust."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from nacl.signing import SigningKey

from answerseal import __version__
from answerseal._verification import ed25519
from answerseal._verification.ed25519 import EARNED_AT, MOST_TABLES, PERIOD

KEY = SigningKey(bytes(32))
SIGNED, PUBLIC = bytes(KEY.sign(b"message")), bytes(KEY.verify_key)
REMEDY = "reinstall both packages together, or uninstall answerseal-accel"


@pytest.fixture
def built():
    return []


@pytest.fixture
def build(built, monkeypatch):
    """Tables whose verdict, like libsodium's here, says who was asked about what."""
    monkeypatch.setattr(ed25519, "by_libsodium", lambda *given: ("libsodium", *given))

    def build(public):
        built.append(public)
        return SimpleNamespace(holds=lambda signed: ("table", signed, public))

    return build


def test_a_key_gets_its_table_once_it_has_earned_it_and_keeps_it(build, built):
    tables = ed25519.Tables(build)
    for public in (b"a", b"b"):
        served = [tables.holds(b"s", public) for _ in range(2 * PERIOD)]
        assert served[: EARNED_AT - 1] == [("libsodium", b"s", public)] * (EARNED_AT - 1)
        assert set(served[EARNED_AT - 1 :]) == {("table", b"s", public)}
    assert built == [b"a", b"b"]


def test_cold_keys_get_no_table_and_bounded_memory(build, built):
    tables, sizes = ed25519.Tables(build), []
    for number in range(3 * PERIOD):
        tables.holds(b"s", number.to_bytes(32))
        sizes.append(len(tables._uses))
    assert sizes == [*range(1, PERIOD + 1)] * 3
    assert built == []


def test_more_busy_keys_than_tables_do_not_push_each_other_out(build, built):
    tables = ed25519.Tables(build)
    for _ in range(500):
        served = [tables.holds(b"s", bytes([key]))[0] for key in range(MOST_TABLES + 8)]
    assert served == ["table"] * MOST_TABLES + ["libsodium"] * 8
    assert len(built) == MOST_TABLES


def test_a_new_key_takes_the_room_of_keys_that_are_no_longer_used(build):
    tables = ed25519.Tables(build)
    for key in [*range(MOST_TABLES)] * EARNED_AT:
        tables.holds(b"s", bytes([key]))
    assert [tables.holds(b"s", b"new") for _ in range(PERIOD)][-1][0] == "table"
    assert list(tables._tables) == [b"new"]


def test_threads_that_build_at_once_keep_no_more_tables_than_the_limit(build):
    count = MOST_TABLES + 8
    all_building = threading.Barrier(count, timeout=60)
    tables = ed25519.Tables(lambda public: (all_building.wait(), build(public))[1], earned_at=1)
    with ThreadPoolExecutor(count) as pool:
        served = list(pool.map(lambda key: tables.holds(b"s", bytes([key])), range(count)))
    assert served == [("table", b"s", bytes([key])) for key in range(count)]
    assert len(tables._tables) == MOST_TABLES


@pytest.fixture
def installed(build, monkeypatch):
    package = SimpleNamespace(__version__=__version__, Table=build)
    monkeypatch.setitem(sys.modules, "answerseal_accel", package)
    return package


@pytest.mark.parametrize("setting", ["", "1"])
def test_installing_the_accelerator_turns_it_on(installed, setting):
    holds, in_use = ed25519._choose(setting)
    served = [holds(b"s", b"k")[0] for _ in range(EARNED_AT)]
    assert served[-2:] == ["libsodium", "table"]
    assert in_use == f"answerseal-accel {__version__}"


def test_when_eager_every_check_goes_through_a_table(installed):
    holds, in_use = ed25519._choose("eager")
    assert in_use == f"answerseal-accel {__version__} (eager)"
    assert {holds(b"s", bytes([key]))[0] for key in [*range(100)] * 3} == {"table"}


def test_zero_turns_it_off_quietly(installed, caplog):
    assert ed25519._choose("0") == (ed25519.by_libsodium, "libsodium (ANSWERSEAL_ACCEL is 0)")
    assert not caplog.records


def test_without_it_libsodium_serves_quietly(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "answerseal_accel", None)
    in_use = "libsodium (answerseal-accel is not installed)"
    assert ed25519._choose("") == (ed25519.by_libsodium, in_use)
    assert not caplog.records


def assert_falls_back(caplog, setting, cause, remedy):
    assert ed25519._choose(setting) == (ed25519.by_libsodium, f"libsodium ({cause})")
    message = f"answerseal verifies with libsodium, because {cause}: {remedy}"
    assert caplog.record_tuples == [("answerseal.accel", 30, message)]


@pytest.mark.parametrize("setting", ["off", "false", "true", "00"])
def test_an_unknown_setting_falls_back_and_says_so(installed, caplog, setting):
    cause = "ANSWERSEAL_ACCEL is not 0, 1 or eager"
    assert_falls_back(caplog, setting, cause, "set it to one of those")


def test_another_version_is_not_used(installed, caplog):
    installed.__version__ = "0.1.9"
    assert_falls_back(caplog, "", f"answerseal-accel is version 0.1.9, not {__version__}", REMEDY)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("import its_own_part", """ModuleNotFoundError("No module named 'its_own_part'")"""),
        ("raise OSError('wrong ELF class')", "OSError('wrong ELF class')"),
        ("", """AttributeError("module 'answerseal_accel' has no attribute '__version__'")"""),
    ],
)
def test_one_that_fails_to_load_is_not_used(tmp_path, monkeypatch, caplog, source, error):
    (tmp_path / "answerseal_accel.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "answerseal_accel", None)  # so that it is put back
    del sys.modules["answerseal_accel"]
    assert_falls_back(caplog, "", "answerseal-accel failed to load", f"{error}; {REMEDY}")


def test_the_version_and_the_log_say_when_a_damaged_library_is_passed_over(tmp_path):
    (tmp_path / "answerseal_accel.abi3.so").write_bytes(b"\x7fELF, cut short")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "ANSWERSEAL_ACCEL": " 1\r"}
    command = [sys.executable, "-m", "answerseal", "--version"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert run.stdout.splitlines() == [
        f"answerseal, version {__version__}",
        "Verifies Ed25519 with libsodium (answerseal-accel failed to load)",
    ]
    assert REMEDY in run.stderr


def test_libsodium_gives_a_verdict_and_never_raises():
    verdicts = [ed25519.by_libsodium(each, PUBLIC) for each in (SIGNED, SIGNED[:-1], b"")]
    assert verdicts == [True, False, False]
