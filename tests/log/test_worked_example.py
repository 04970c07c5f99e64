"""Every line of the log's worked example in docs/format.md, from the package's own code."""

import re

from nacl.signing import SigningKey

from answerseal import Occurrence
from answerseal._format import checkpoint, log
from answerseal.log import LogVerifier
from tests.format.forge import keyring_of
from tests.log.logs import checkpoint_of, root_of
from tests.support import ROOT


def computed():
    key, origin = SigningKey(bytes(range(32))), log.origin("00112233445566778899aabbccddeeff", "")
    at = Occurrence(conversation_id="c1", turn_id="t3", call_id="call_9")
    entries = [
        log.decision_entry("answer", 1_800_000_000, bytes.fromhex(at.id), "record", None, ()),
        log.purge_entry(1_800_086_400, [0]),
    ]
    signed = checkpoint_of(keyring_of(key), entries, origin)
    proof = checkpoint.write_proof(entries[0], 0, [log.leaf_hash(entries[1])], signed)
    logged = LogVerifier(keyring_of(key), origin=origin).verify_inclusion(proof, at, "record")
    values = {
        "tenant digest": bytes.fromhex(log.tenant_digest("")),
        "record_digest": log.record_digest("record"),
        "evidence_digest": log.evidence_digest(None, ()),
        "entry 0": entries[0],
        "leaf hash 0": log.leaf_hash(entries[0]),
        "entry 1": entries[1],
        "leaf hash 1": log.leaf_hash(entries[1]),
        "root": logged.checkpoint.root,
        "key_hash": checkpoint.key_hash(origin, bytes(key.verify_key)),
        "signature": key.sign(f"{signed.split(chr(10) * 2)[0]}\n".encode()).signature,
    }
    assert values["root"] == root_of(entries)
    return {name: value.hex() for name, value in values.items()}, proof


def test_the_worked_example_is_what_the_package_computes():
    page = (ROOT / "docs" / "format.md").read_text("utf-8").partition("### A worked log")[2]
    values, proof = re.findall(r"```text\n(.*?)```", page, re.DOTALL)[:2]
    rows = re.findall(r"^(\S.{20})(.*\n(?: +.*\n)*)", values, re.MULTILINE)
    assert ({name.strip(): "".join(value.split()) for name, value in rows}, proof) == computed()
