"""What the three test agents share: a person who decides, a script, and a record of effects."""

import asyncio
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

from answerseal import Decision, KeySet, Verifier
from answerseal.service import ControlPlane, Worker, open_store
from answerseal.signing import Signer

FRAMEWORKS = ["langgraph", "pydantic_ai", "openai_agents"]
SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string"}},
    "required": ["path"],
    "additionalProperties": False,
}


def refund(amount, call_id="call_1"):
    return ("refund", {"amount": amount}, call_id)


def ask(*questions, call_id="call_q"):
    return ("ask_question", {"questions": list(questions)}, call_id)


def app_class(framework):
    return import_module(f"tests.integrations.app_{framework}").App


def open_worker(folder, **clock):
    store = open_store(f"sqlite:///{folder}/answerseal.db")
    return store, Worker(store, Verifier(KeySet.load(folder / "jwks.json"), **clock), **clock)


class Person:
    """The control plane, and someone at an edge."""

    def __init__(self, folder, keyring, **clock):
        (folder / "jwks.json").write_text(keyring.public_keys().to_json())
        self.store = open_store(f"sqlite:///{folder}/answerseal.db")
        self.plane = ControlPlane(self.store, Signer(keyring, **clock))

    def calls(self, tenant_id=""):
        return self.plane.approvals.list_pending(conversation_id=None, tenant_id=tenant_id)

    def questions(self):
        return self.plane.questions.list_pending(conversation_id=None)

    def amounts(self):
        return sorted(prompt.call.args["amount"] for prompt in self.calls())

    def decide(self, decision, amount=None, *, tenant_id="", **more):
        [prompt] = [p for p in self.calls(tenant_id) if amount in (None, p.call.args.get("amount"))]
        self.plane.approvals.respond(prompt.occurrence, decision, prompt.token, **more)
        return prompt.occurrence

    def approve(self, amount=None, **more):
        return self.decide(Decision.approve(), amount, **more)

    def answer(self, prompt_text, answer):
        [prompt] = [p for p in self.questions() if p.question.prompt == prompt_text]
        self.plane.questions.respond(prompt.occurrence, answer, prompt.token)

    @contextmanager
    def at_the_inbox(self, answer=None, decision=None):
        """Reply to everything while the body waits. Gives the occurrences of the calls decided."""
        decided = []

        def reply():
            for prompt in self.calls():
                decided.append(prompt.occurrence)
                choice = decision or Decision.approve()
                self.plane.approvals.respond(prompt.occurrence, choice, prompt.token)
            for prompt in self.questions():
                self.plane.questions.respond(prompt.occurrence, answer, prompt.token)

        with self.meanwhile(reply):
            yield decided

    @contextmanager
    def meanwhile(self, act):
        """Call `act` over and over from another thread, until the body ends."""
        done = threading.Event()

        def repeat():
            while not done.wait(0.01):
                act()

        thread = threading.Thread(target=repeat)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


@dataclass
class Turn:
    """How a run ended. `saved` is text, and is all that a resume is given."""

    saved: str
    waiting: list
    output: object


class BaseApp:
    """An agent whose model plays `script`: steps, each a list of (tool, arguments, call id).

    `mode` is "sync" or "async". `told` holds the tool results that the model last saw.
    """

    def __init__(self, folder, script, mode):
        self.folder, self.script, self.mode = folder, script, mode
        self.told = None

    def next_step(self, results):
        """The model's next calls. It keeps no count, so a fresh process goes on where it was."""
        self.told, answered = results, 0
        for step in self.script:
            if answered >= len(results):
                return step
            answered += len(step)
        return []

    def effect(self, value):
        with (self.folder / "effects").open("a") as file:
            print(json.dumps(value), file=file)
        if value == 13:
            raise ConnectionError("the bank hung up")
        return f"done: {value}"

    @property
    def effects(self):
        path = self.folder / "effects"
        return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []

    def either(self, blocking, awaitable, *args, **kwargs):
        if self.mode == "async":
            return asyncio.run(awaitable(*args, **kwargs))
        return blocking(*args, **kwargs)

    def replay(self, saved):
        """Resume once more from the same pause."""
        return self.resume(saved)
