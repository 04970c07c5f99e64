"""A loop of one's own."""

from answerseal import Occurrence
from answerseal.integrations import AsyncGate, Gate
from tests.integrations.ways.scene import REFUND, held


class Loop:
    def __init__(self, scene):
        self.scene = scene
        self.gates = Gate(scene.worker, **scene.options), AsyncGate(scene.worker, **scene.options)

    def by_hand(self, wait=0):
        scene, at = self.scene, Occurrence(conversation_id="c1", turn_id="t1", call_id="call_0")
        [(name, args, _)] = scene.next_calls([REFUND], {})
        run = *(gate.run for gate in self.gates), at, (name, args), scene.refund
        while (result := scene.either(*run, wait=wait)).waiting:
            assert scene.worker.wait(result.waiting, timeout=60)
        scene.next_calls([REFUND], {"call_0": result.message})

    def with_helper(self):
        self.by_hand(wait=60)


@held
def loop(scene):
    return Loop(scene)
