import json
from base64 import b64decode

from answerseal._format import merkle
from answerseal._format.log import MAX_SIZE, leaf_hash
from tests.log.logs import consistency_of, path_of, root_of
from tests.support import public_data

ENTRIES = [b"%d" % number for number in range(35)]


def published(name):
    return json.loads(public_data(f"merkle/{name}.json").read_text())


def hashes(case):
    return [b64decode(node) for node in case["proof"] or ()]


def test_the_published_roots_are_ours():
    data, tree = published("roots"), merkle.Frontier()
    roots = [tree.root().hex()]
    for leaf in data["leaves"]:
        tree.grow([leaf_hash(bytes.fromhex(leaf))])
        roots.append(tree.root().hex())
    assert roots == data["roots_by_size"]


def test_each_published_inclusion_case_has_its_verdict():
    cases = published("inclusion")
    assert {case["wantErr"] for case in cases.values()} == {True, False}
    for name, case in cases.items():
        leaf, root = b64decode(case["leafHash"]), b64decode(case["root"])
        passed = merkle.includes(leaf, case["leafIdx"], case["treeSize"], root, hashes(case))
        assert passed != case["wantErr"], name


def test_each_published_consistency_case_has_its_verdict():
    cases = published("consistency")
    assert {case["wantErr"] for case in cases.values()} == {True, False}
    for name, case in cases.items():
        old, new = b64decode(case["root1"]), b64decode(case["root2"])
        passed = merkle.extends(case["size1"], old, case["size2"], new, hashes(case))
        assert passed != case["wantErr"], name


def test_proofs_from_complete_spans_are_those_that_the_rfc_defines():
    complete = dict(merkle.Frontier().grow(map(leaf_hash, ENTRIES)))
    for size in range(1, len(ENTRIES) + 1):
        entries = ENTRIES[:size]
        root = merkle.span_hash((0, size), complete)
        assert root == root_of(entries)
        for index in range(size):
            path = [merkle.span_hash(s, complete) for s in merkle.inclusion_spans(index, size)]
            assert path == path_of(index, entries)
            assert merkle.includes(leaf_hash(entries[index]), index, size, root, path)

            old = index + 1
            proof = [merkle.span_hash(s, complete) for s in merkle.consistency_spans(old, size)]
            assert proof == consistency_of(old, entries)
            assert merkle.extends(old, root_of(entries[:old]), size, root, proof)


def test_every_hash_of_a_proof_and_both_roots_matter():
    entries, junk = ENTRIES[:13], bytes(32)
    root = root_of(entries)
    for old in range(1, 14):
        old_root, proof = root_of(entries[:old]), consistency_of(old, entries)
        assert not merkle.extends(old, junk, 13, root, proof)
        assert not merkle.extends(old, old_root, 13, junk, proof)
        for i in range(len(proof)):
            assert not merkle.extends(old, old_root, 13, root, [*proof[:i], junk, *proof[i + 1 :]])


def test_a_tree_grows_on_from_its_right_edge_alone():
    leaves = [leaf_hash(entry) for entry in ENTRIES]
    complete = dict(merkle.Frontier().grow(leaves))
    for size in range(len(leaves)):
        tree = merkle.Frontier(size, (complete[s] for s in merkle.complete_spans((0, size))))
        added = dict(tree.grow(leaves[size:]))
        assert added == {span: node for span, node in complete.items() if span[1] > size}
        assert tree.root() == root_of(ENTRIES)


def test_a_proof_in_the_largest_log_is_short():
    assert len(merkle.inclusion_spans(0, MAX_SIZE)) == 53
    assert len(merkle.consistency_spans(3, MAX_SIZE)) == 54
