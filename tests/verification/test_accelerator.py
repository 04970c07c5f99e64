"""The accelerator gives libsodium's verdict on every input, in threads and after a fork."""

import os
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nacl.signing import SigningKey

from answerseal import __version__
from answerseal._verification import ed25519
from tests.support import ROOT, accelerator, public_data

Table = accelerator().Table

from tools.fuzz import signatures  # noqa: E402
from tools.fuzz.signatures import HONEST, MIXED, NON_CANONICAL, SMALL  # noqa: E402

KEY = SigningKey(bytes(range(32)))
PUBLIC = bytes(KEY.verify_key)


def python(code, **environment):
    command = [sys.executable, "-c", code]
    run = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout


def test_the_reference_signatures_hold_and_their_neighbours_do_not():
    lines = public_data("ed25519/sign.input").read_text().split()
    assert len(lines) == 128
    for line in lines:
        _, public, _, signed = map(bytes.fromhex, line.split(":")[:4])
        verdicts = map(Table(public).holds, (signed, signed + b"\0", signed[:-1]))
        assert list(verdicts) == [True, False, False]


@settings(max_examples=max(1500, settings().max_examples))
@given(st.binary(min_size=8, max_size=300))
def test_the_verdict_is_pynacls(data):
    signatures.run(data)


def test_every_pair_of_odd_points_gets_pynacls_verdict():
    points = [(HONEST, 0), *product((MIXED,), range(1, 8)), *product((SMALL,), range(8))]
    points += product((NON_CANONICAL,), range(40))
    held = Counter()
    for key, r, attempt in product(points, points, range(6)):
        held[key[0], r[0]] += signatures.run(bytes([*key, *r, 0, 0, 0, 0, attempt]))
    # Under a key of mixed order the small parts cancel one time in eight, and libsodium accepts.
    assert set(+held) == {(HONEST, HONEST), (MIXED, HONEST), (MIXED, MIXED)}


def test_no_changed_bit_and_no_other_s_holds():
    for bit in range((32 + 64 + 8) * 8):
        assert not signatures.run(bytes([HONEST, 0, HONEST, 0, 6, *divmod(bit, 256), 0]) + bytes(8))
    for change, which in product((3, 4, 5), range(256)):
        assert not signatures.run(bytes([HONEST, 0, HONEST, 0, change, 0, which, 0]))


def digits(scalar):
    """Each of the first 31 rows, with its byte and the carry that comes into it."""
    carry = 0
    for row, byte in enumerate(scalar[:31]):
        yield row, byte, carry
        carry = int(byte + carry > 128)


def test_valid_signatures_hold_until_both_scalars_have_had_every_digit_and_carry():
    table, seen = Table(PUBLIC), (set(), set())
    for number in range(10_000):
        signed = bytes(KEY.sign(message := number.to_bytes(4)))
        assert table.holds(signed)
        k = signatures.little(signatures.hashed(signed[:32], PUBLIC, message))
        for each, scalar in zip(seen, (signed[32:64], k), strict=True):
            each.update(digits(scalar))
    assert [len(each) for each in seen] == [256 + 30 * 512] * 2


def test_input_of_any_length_gets_a_verdict():
    signed, table = bytes(KEY.sign(bytes(200))), Table(PUBLIC)
    assert not any(table.holds(signed[:size]) for size in range(len(signed)))
    assert not any(Table((PUBLIC * 3)[:size]).holds(signed) for size in range(70) if size != 32)
    for size in (*range(260), 20_000_000):  # across the hash's blocks
        assert table.holds(bytes(KEY.sign(bytes(size))))


def test_threads_get_right_verdicts_while_tables_come_and_go():
    keys = [SigningKey(bytes([number]) * 32) for number in range(50)]
    cases = [(bytes(key.sign(b"m")), bytes(key.verify_key)) for key in keys]
    tables = ed25519.Tables(Table, earned_at=3, period=400)

    def work(seed):
        draw = random.Random(seed)
        for _ in range(1000):
            (signed, signer), other = draw.choice(cases), draw.choice(cases)[1]
            assert tables.holds(signed, signer)
            assert tables.holds(signed, other) == (other == signer)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_process_forks_and_exits_while_its_threads_build_and_use_tables():
    code = """
import os, threading, warnings
from nacl.signing import SigningKey
from answerseal._verification import ed25519

def check():
    key = SigningKey.generate()
    signed, public = bytes(key.sign(b"m")), bytes(key.verify_key)
    return ed25519.holds(signed, public) and not ed25519.holds(signed + b"!", public)

def busy():
    while True:
        assert check()

warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
for _ in range(3):
    threading.Thread(target=busy, daemon=True).start()
for _ in range(40):
    if not (child := os.fork()):
        os._exit(7 if check() else 1)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), end="")
"""
    assert python(code, ANSWERSEAL_ACCEL="eager") == "7" * 40


def test_when_eager_no_vector_reaches_libsodium_and_all_pass():
    code = f"""
import sys
from answerseal._verification import ed25519
from answerseal.cli import main
ed25519.crypto_sign_open = None
sys.argv[1:] = "vectors", "check", {str(ROOT / "vectors" / "v1")!r}
main()
"""
    assert python(code, ANSWERSEAL_ACCEL="eager").endswith(" passed, 0 failed\n")


def test_installing_it_turns_it_on():
    code = "from answerseal.cli import main; import sys; sys.argv[1:] = ['--version']; main()"
    assert f"with answerseal-accel {__version__}\n" in python(code, ANSWERSEAL_ACCEL="")
