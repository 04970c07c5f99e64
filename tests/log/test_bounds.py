"""The edges of what the log's verification takes, shown without any public test data."""

from hashlib import sha256

import pytest

from answerseal._format import checkpoint, log, merkle
from answerseal.log import KeptCheckpoint, LogVerifier
from tests.format.forge import invalid, refused
from tests.log.logs import ORIGIN, at_number, checkpoint_of, entry_number, proof_of, root_of

ENTRIES = [entry_number(number) for number in range(3)]
LEAF, ROOT = log.leaf_hash(ENTRIES[0]), root_of(ENTRIES)


def test_only_a_whole_hash_at_an_index_within_the_tree_is_included():
    assert [i for i in (-1, 0, 1, 2) if merkle.includes(LEAF, i, 1, LEAF, [])] == [0]
    assert not merkle.includes(b"short", 0, 1, b"short", [])
    assert not merkle.includes(LEAF, 0, 2, merkle.node_hash(LEAF, b"short"), [b"short"])


def test_a_tree_extends_neither_an_empty_tree_nor_a_larger_one():
    assert [old for old in (0, 1, 2) if merkle.extends(old, LEAF, 1, LEAF, [])] == [1]
    assert not merkle.extends(0, LEAF, 0, LEAF, [])


def test_a_frontier_starts_as_the_empty_tree_and_counts_its_leaves():
    tree = merkle.Frontier()
    assert tree.root() == sha256().digest()
    tree.grow(map(log.leaf_hash, ENTRIES))
    assert (tree.size, tree.root()) == (3, ROOT)


def test_an_entry_is_read_as_its_own_kind_and_a_purge_needs_its_opening():
    assert log.read_entry(ENTRIES[0]).kind == "approval"
    with refused("malformed"):
        log.read_entry(log.purge_entry(1, [0]).removeprefix(log.PURGE_OPENING))


def test_a_proof_may_name_the_largest_index_and_no_longer_text_than_the_limit():
    assert (
        checkpoint.read_proof(checkpoint.write_proof(b"e", log.MAX_SIZE, [], ""))[1] == log.MAX_SIZE
    )
    with refused("too_large", "262,144"):
        checkpoint.read_proof(" " * 262_145)


def test_a_bad_kept_checkpoint_is_refused_by_name(tmp_path):
    for origin in ("another log", None):
        with invalid("origin"):
            KeptCheckpoint(origin, 3, ROOT)
    with invalid("root"):
        KeptCheckpoint(ORIGIN, 3, "r" * 32)
    with invalid("kept", "cannot read"):
        KeptCheckpoint.load(tmp_path / "absent.txt")
    with invalid("kept", "must be text"):
        KeptCheckpoint.parse(None)


def test_an_inclusion_names_its_occurrence(keyring):
    verifier, at = LogVerifier(keyring, origin=ORIGIN), at_number(1)
    assert verifier.verify_inclusion(proof_of(keyring, ENTRIES, 1), at, "record 1").occurrence == at


def test_a_refusal_says_that_the_log_shrank_or_is_none_of_ours(keyring):
    verifier = LogVerifier(keyring, origin=ORIGIN)
    with refused("not_consistent", "is 3, and the kept checkpoint's is 4"):
        verifier.verify_consistency(
            checkpoint_of(keyring, ENTRIES), KeptCheckpoint(ORIGIN, 4, ROOT), []
        )
    with refused("wrong_log", "not of an answerseal log"):
        verifier.verify_checkpoint(checkpoint_of(keyring, ENTRIES).replace(ORIGIN, "other/log"))


def test_a_key_source_gets_no_hint_and_must_give_a_key_set(keyring):
    class Source:
        def keys_for(self, kid):
            return {} if kid == "" else pytest.fail("a checkpoint names no kid")

    with invalid("keys.keys_for()", "KeySet"):
        LogVerifier(Source(), origin=ORIGIN).verify_checkpoint(checkpoint_of(keyring, ENTRIES))
