"""A loop with no framework, for the tests that hold the public gate and the adapters alike."""

from answerseal import Occurrence
from answerseal.integrations import AsyncGate, Gate
from tests.integrations.harness import BaseApp, Turn


class App(BaseApp):
    def __init__(self, folder, script, mode, worker, **options):
        super().__init__(folder, script, mode)
        self.gates = Gate(worker, **options), AsyncGate(worker, **options)

    def refund(self, amount: int = 1, currency: str = "EUR"):
        return self.effect(amount)

    def start(self, conversation="c1", wait=0):
        told = []
        while step := self.next_step(list(told)):
            turn_id, waiting = f"t{len(told)}", []
            for name, args, call_id in step:
                at = Occurrence(conversation_id=conversation, turn_id=turn_id, call_id=call_id)
                run = *(gate.run for gate in self.gates), at, (name, args), self.refund
                result = self.either(*run, wait=wait)
                told.append(result.message)
                waiting += result.waiting
            if waiting:
                return Turn(conversation, waiting, None)
        return Turn(conversation, [], "finished")

    def resume(self, saved):
        return self.start(saved)

    def run(self, wait):
        return self.start(wait=wait)
