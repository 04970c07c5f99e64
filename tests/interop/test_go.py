"""Go's sumdb/note and sumdb/tlog accept the checkpoints and proofs that the service makes."""

import json
import os
import shutil
import subprocess
from base64 import b64encode
from pathlib import Path

import pytest

from answerseal._encoding import base64url
from answerseal.service import ControlPlane, Worker, open_store, purge
from answerseal.signing import Keyring
from tests.log.stores import decide
from tests.support import need

# Where Debian's golang-golang-x-mod-dev puts its source.
GOPATH = Path("/usr/share/gocode")
SIZE = 21

pytestmark = pytest.mark.slow


def as_json_bytes(data):
    return b64encode(data).decode()


def public_key(keyring):
    return as_json_bytes(base64url.decode(keyring.public_keys().to_dict()["keys"][0]["x"]))


def verdicts_of_go(cases):
    need(shutil.which("go") and (GOPATH / "src/golang.org/x/mod").is_dir(), "Go with x/mod")
    settings = {"GO111MODULE": "off", "GOPATH": str(GOPATH), "GOFLAGS": "", "CGO_ENABLED": "0"}
    return subprocess.check_output(
        ["go", "run", Path(__file__).parent / "go" / "main.go"],
        input="".join(json.dumps(case) + "\n" for case in cases),
        env=os.environ | settings,
        text=True,
        timeout=600,
    ).splitlines()


def test_go_accepts_every_proof_at_every_size_and_refuses_spoiled_ones(
    tmp_path, keyring, signer, verifier, clock
):
    proofs, extensions, earlier = [], [], []
    with open_store(f"sqlite:///{tmp_path / 'store.db'}") as store:
        worker = Worker(store, verifier, clock=clock)
        server = ControlPlane(store, signer, clock=clock)
        for size in range(1, SIZE + 1):
            if size == 10:
                clock.now += 86_400  # A purge keeps approvals until they expire.
                assert purge(store, older_than=0, clock=clock) == 9
            else:
                decide(worker, server, [size])
            server.checkpoint()
            earlier.append(server.log.latest())
            proofs += ({"Proof": server.log.prove_entry(index)} for index in range(size))
            for old_size, old in enumerate(earlier, 1):
                new, hashes = server.log.prove_consistency(old_size)
                extensions.append({"Old": old, "New": new, "Hashes": [*map(as_json_bytes, hashes)]})

    proof, extension = proofs[-2]["Proof"], extensions[-2]
    spoiled = [
        {"Proof": proof.replace("index 19", "index 18")},
        {"Proof": proof.replace(f"\n{SIZE}\n", f"\n{SIZE + 1}\n")},
        {"Proof": proof, "Key": public_key(Keyring.generate())},
        extension | {"Hashes": extension["Hashes"][::-1]},
    ]
    told = {"Origin": earlier[0].split("\n")[0], "Key": public_key(keyring)}
    verdicts = verdicts_of_go(told | case for case in proofs + extensions + spoiled)
    accepted = [verdict == "ok" for verdict in verdicts]
    assert accepted == [True] * (SIZE * (SIZE + 1)) + [False] * len(spoiled), set(verdicts)
