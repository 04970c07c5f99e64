"""Stores and requests for the service and server benchmarks."""

import contextlib
import itertools
import os
import tempfile
from pathlib import Path

from answerseal import Occurrence, ToolCall, Verifier
from answerseal.service import ControlPlane, Worker, open_store
from answerseal.signing import Keyring, Signer
from tests.support.postgres import Postgres, find_binaries

CALL = ToolCall("update_reservation", {"reservation_id": "ZFA04Y", "cabin": "economy", "bags": 2})


@contextlib.contextmanager
def databases():
    """Gives each kind of store's name, with a function that makes an empty one's URL."""
    with contextlib.ExitStack() as stack:
        folder, numbers = stack.enter_context(tempfile.TemporaryDirectory()), itertools.count()
        kinds = {"SQLite": lambda: f"sqlite:///{Path(folder, f'{next(numbers)}.db')}"}
        if find_binaries():
            kinds["PostgreSQL"] = stack.enter_context(contextlib.closing(Postgres())).new_store_url
        else:
            print("PostgreSQL is not installed, so its rows are missing.\n")
        yield kinds


class Bench:
    def __init__(self, url):
        self.url, self.store, self.keyring = url, open_store(url), Keyring.generate()
        self.signer = Signer(self.keyring)
        self.worker = Worker(self.store, Verifier(self.keyring.public_keys()))
        self.server = ControlPlane(self.store, self.signer)

    def parked(self, count):
        """New runs that each wait on one call, so that a reply also resumes a run."""
        made = []
        for _ in range(count):
            name = os.urandom(8).hex()
            at = Occurrence(conversation_id=name, turn_id="step-3", call_id=f"call_{name}")
            self.worker.request_approval(at, CALL, run_id=name)
            self.worker.park(run_id=name)
            made.append((at, self.signer.mint_approval_token(at, CALL, ttl=7200)))
        return made

    def close(self):
        self.store.close()
