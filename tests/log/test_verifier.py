import re
import subprocess
import sys
from base64 import b64decode, b64encode

import pytest

from answerseal import InvalidInputError, KeySet, VerificationError
from answerseal._format import checkpoint as texts
from answerseal._format import log
from answerseal.log import KeptCheckpoint, LogVerifier
from answerseal.signing import Keyring
from answerseal.signing._checkpoint import sign_checkpoint
from tests.log.logs import (
    ORIGIN,
    STORE,
    at_number,
    checkpoint_of,
    consistency_of,
    entry_number,
    proof_of,
    root_of,
)

ENTRIES = [entry_number(number) for number in range(7)]
WITNESS = "\u2014 witness.example/w " + b64encode(bytes(76)).decode() + "\n"


def refused(code, detail=""):
    return pytest.raises(VerificationError, match=f"^{code}: .*{detail}")


def invalid(field):
    return pytest.raises(InvalidInputError, match=f"^{field}: ")


@pytest.fixture
def verifier(keyring):
    return LogVerifier(keyring, origin=ORIGIN)


@pytest.fixture
def latest(keyring):
    return checkpoint_of(keyring, ENTRIES)


def with_signature(text, change):
    start, _, encoded = text.rpartition(" ")
    return f"{start} {b64encode(change(b64decode(encoded))).decode()}\n"


def test_a_checkpoint_gives_its_size_root_and_key(keyring, latest):
    verified = LogVerifier(keyring.public_keys(), origin=ORIGIN).verify_checkpoint(latest)
    assert (verified.origin, verified.size, verified.root) == (ORIGIN, 7, root_of(ENTRIES))
    assert (verified.kid, verified.text) == (keyring.active_kid, latest)


def test_a_retired_key_vouches_for_a_checkpoint_and_a_revoked_one_does_not(
    keyring, verifier, latest
):
    old = keyring.active_kid
    keyring.activate(keyring.stage())
    keyring.retire(old, force=True)
    assert verifier.verify_checkpoint(latest).kid == old
    listed_twice = {"keys": [], "retired_keys": keyring.public_keys().to_dict()["retired_keys"]}
    keys = KeySet.from_dict(listed_twice | {"revoked_kids": [old]})
    with refused("unknown_key"):
        LogVerifier(keys, origin=ORIGIN).verify_checkpoint(latest)


def test_the_log_of_another_tenant_or_store_is_named_as_that(keyring, verifier):
    for origin, whose in (log.origin(STORE, "b"), "tenant"), (log.origin("cd" * 16, ""), "store"):
        with refused("wrong_log", f"another {whose}'s"):
            verifier.verify_checkpoint(checkpoint_of(keyring, ENTRIES, origin))


def test_other_signatures_are_passed_over_up_to_sixteen_lines(verifier, latest):
    stranger = checkpoint_of(Keyring.generate(), ENTRIES)
    ours = latest.splitlines(keepends=True)[-1]
    assert verifier.verify_checkpoint(stranger + WITNESS * 14 + ours).size == 7
    with refused("too_large"):
        verifier.verify_checkpoint(stranger + WITNESS * 15 + ours)
    with refused("unknown_key"):
        verifier.verify_checkpoint(stranger + ours.replace(ORIGIN, "other.example"))


@pytest.mark.parametrize(
    "change", [lambda raw: raw[:9] + bytes(59), lambda raw: raw[:-1], lambda raw: raw + b"a"]
)
def test_one_bad_signature_by_a_known_key_refuses_the_checkpoint(verifier, latest, change):
    bad = with_signature(latest, change)
    for text in bad, latest + bad.splitlines(keepends=True)[-1]:
        with refused("bad_signature"):
            verifier.verify_checkpoint(text)


def test_no_character_of_a_checkpoint_can_be_changed_dropped_or_added(verifier, latest):
    for i, character in enumerate(latest):
        for other in ("", "1" if character == "0" else "0", character * 2, "\ud800"):
            with pytest.raises(VerificationError):
                verifier.verify_checkpoint(latest[:i] + other + latest[i + 1 :])


def test_a_long_text_is_refused_before_it_is_read(verifier):
    with refused("too_large"):
        verifier.verify_checkpoint("a" * 262_145)
    with refused("too_large"):
        verifier.verify_inclusion("a" * 262_145, at_number(0), "record 0")


def test_a_checkpoint_extends_each_earlier_one(keyring, verifier, latest):
    for size in range(1, 8):
        text = checkpoint_of(keyring, ENTRIES[:size])
        for kept in KeptCheckpoint.parse(text), verifier.verify_checkpoint(text):
            proof = consistency_of(size, ENTRIES)
            assert verifier.verify_consistency(latest, kept, proof).text == latest


def test_a_log_that_went_back_or_forked_is_not_consistent(keyring, verifier, latest):
    with refused("not_consistent", "went back"):
        verifier.verify_consistency(
            checkpoint_of(keyring, ENTRIES[:6]), KeptCheckpoint.parse(latest), []
        )
    for size in (3, 7):
        fork = KeptCheckpoint(ORIGIN, size, root_of([*ENTRIES[: size - 1], b"other"]))
        with refused("not_consistent"):
            verifier.verify_consistency(latest, fork, consistency_of(size, ENTRIES))


def test_consistency_still_needs_the_signature(verifier, latest):
    forged = checkpoint_of(Keyring.generate(), ENTRIES)
    with refused("unknown_key"):
        verifier.verify_consistency(forged, KeptCheckpoint.parse(latest), [])


def test_a_proof_shows_its_own_record_and_no_other(keyring, verifier):
    for index in range(7):
        proof = proof_of(keyring, ENTRIES, index)
        logged = verifier.verify_inclusion(proof, at_number(index), f"record {index}")
        assert (logged.index, logged.time, logged.checkpoint.size) == (index, 100 + index, 7)
        with refused("wrong_occurrence"):
            verifier.verify_inclusion(proof, at_number(9), f"record {index}")
        with refused("wrong_request"):
            verifier.verify_inclusion(proof, at_number(index), "record 9")


def test_no_character_of_a_proof_can_be_changed(keyring, verifier):
    proof = proof_of(keyring, ENTRIES, 2)
    for i, character in enumerate(proof):
        changed = proof[:i] + ("1" if character == "0" else "0") + proof[i + 1 :]
        with pytest.raises(VerificationError):
            verifier.verify_inclusion(changed, at_number(2), "record 2")
    with refused("not_included"):
        verifier.verify_inclusion(proof.replace("index 2", "index 3"), at_number(2), "record 2")


def test_a_purge_or_an_unknown_entry_proves_no_record(keyring, verifier):
    entries = [log.purge_entry(5, [0]), ENTRIES[0] + b"\0"]
    for index, code in enumerate(["wrong_occurrence", "malformed"]):
        with refused(code):
            verifier.verify_inclusion(proof_of(keyring, entries, index), at_number(0), "record 0")


def test_each_bad_argument_is_refused_by_name(keyring, verifier, latest):
    kept, at = KeptCheckpoint.parse(latest), at_number(0)
    elsewhere = KeptCheckpoint(log.origin(STORE, "b"), 1, bytes(32))
    for field, attempt in [
        ("keys", lambda: LogVerifier("jwks.json", origin=ORIGIN)),
        ("origin", lambda: LogVerifier(keyring, origin=ORIGIN + "\n")),
        ("checkpoint", lambda: verifier.verify_checkpoint(latest.encode())),
        ("kept", lambda: verifier.verify_consistency(latest, latest, [])),
        ("kept", lambda: verifier.verify_consistency(latest, elsewhere, [])),
        ("proof", lambda: verifier.verify_consistency(latest, kept, ["text"])),
        ("proof", lambda: verifier.verify_consistency(latest, kept, bytes(32))),
        ("proof", lambda: verifier.verify_inclusion(None, at, "r")),
        ("occurrence", lambda: verifier.verify_inclusion("", at.id, "r")),
        ("occurrence", lambda: verifier.verify_inclusion("", at_number(0, "b"), "r")),
        ("record", lambda: verifier.verify_inclusion("", at, "\ud800")),
        ("size", lambda: KeptCheckpoint(ORIGIN, 0, bytes(32))),
        ("root", lambda: KeptCheckpoint(ORIGIN, 1, bytes(31))),
        ("origin", lambda: sign_checkpoint(keyring, texts.Head("other.example", 1, bytes(32)))),
    ]:
        with invalid(field):
            attempt()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
        lambda text: text.split("\n\n")[0].encode(),
    ],
)
def test_a_kept_checkpoint_reads_as_people_save_it(tmp_path, latest, save):
    (tmp_path / "kept.txt").write_bytes(save(latest))
    assert KeptCheckpoint.load(tmp_path / "kept.txt") == KeptCheckpoint(ORIGIN, 7, root_of(ENTRIES))


def test_a_kept_file_that_is_not_one_checkpoint_is_the_callers_mistake(latest):
    for text in "", "{}", latest * 2, re.sub("answerseal", "other", latest):
        with invalid("kept"):
            KeptCheckpoint.parse(text)


def test_verifying_a_log_loads_no_signing_storage_or_network_code():
    code = "import sys, answerseal.log; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "answerseal.log" in loaded
    assert not loaded & {"answerseal.signing", "answerseal.service", "sqlite3", "socket", "click"}
