"""A replica that decides, purges and signs checkpoints as fast as it can.

It appends each record that was acknowledged, and each text that its key signed as a checkpoint, to
a shared file. A checkpoint is noted before it is stored, so one that loses a race is noted too.
Usage: python -m tests.log.replica STORE_URL FOLDER
"""

import json
import os
import sys
import time

from answerseal import Verifier
from answerseal.service import ControlPlane, Worker, _checkpointing, open_store, purge
from answerseal.signing import Keyring, Signer
from tests.log.stores import decide

TENANTS = "a", "b"


def main(url, folder):
    journal = os.open(f"{folder}/journal", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    keyring, store = Keyring.load(f"{folder}/keyring.json"), open_store(url)
    worker, server = Worker(store, Verifier(keyring)), ControlPlane(store, Signer(keyring))
    sign = _checkpointing.sign_checkpoint

    def note(*event):
        os.write(journal, (json.dumps(event) + "\n").encode())

    def sign_and_note(*arguments):
        signed = sign(*arguments)
        note("checkpoint", signed[0])
        return signed

    _checkpointing.sign_checkpoint = sign_and_note
    deadline, rounds = time.monotonic() + 120, 0
    while time.monotonic() < deadline:
        for tenant_id in TENANTS:
            call_id = os.urandom(8).hex()
            note("record", tenant_id, call_id, *decide(worker, server, [call_id], tenant_id))
        if rounds % 3 == 1:
            purge(store, older_than=0, tenant_id="b")
        server.checkpoint()
        if (rounds := rounds + 1) == 2:
            print("working", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
