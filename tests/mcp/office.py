"""A control plane on loopback, and the people who decide there. The Claude tests use it too."""

import contextlib
import os

from answerseal import Decision, Verifier
from answerseal.service import ControlPlane, Worker, open_store
from answerseal.signing import Keyring, Signer
from tests.support.servers import hosted, until


class Office:
    def __init__(self, store, folder):
        keyring = Keyring.generate()
        self.store, self.folder = store, folder
        self.verifier = Verifier(keyring.public_keys())
        self.worker = Worker(store, self.verifier)
        self.plane = ControlPlane(store, Signer(keyring))
        self.keys = folder / "jwks.json"
        self.keys.write_text(keyring.public_keys().to_json())

    def environment(self, **more):
        """What a command needs in order to ask here."""
        return os.environ | {
            "ANSWERSEAL_SERVER": self.url,
            "ANSWERSEAL_WORKER_BEARER": self.bearer,
            "ANSWERSEAL_KEYS": str(self.keys),
            **more,
        }

    def open(self, mark=""):
        """The open requests whose arguments hold `mark`."""
        return [
            p
            for p in self.plane.approvals.list_pending(conversation_id=None)
            if mark in p.call.args_json
        ]

    def prompt(self, mark=""):
        [prompt] = until(lambda: self.open(mark), 60)
        return prompt

    def decide(self, mark="", decision=None, **options):
        prompt = self.prompt(mark)
        decision = decision or Decision.approve()
        self.plane.approvals.respond(prompt.occurrence, decision, prompt.token, **options)
        return prompt


@contextlib.contextmanager
def opened(folder):
    from answerseal.server import App, Workers

    with open_store(f"sqlite:///{folder / 'office.db'}") as store:
        office = Office(store, folder)
        office.bearer = Workers(store).add("laptop")
        with hosted(App(office.plane), lifespan="on") as office.url:
            yield office
