"""A call that waits for votes follows its policy's file."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import Decision
from answerseal._gate import rosters
from answerseal.integrations import AsyncGate, Gate, Rule
from answerseal.policy import Policy
from answerseal.signing import EdgeSigner
from tests.cli.shell import run
from tests.support.servers import until
from tests.web.world import REFUND, World, who


@pytest.mark.parametrize("style", ["blocking", "async"])
def test_a_lowered_threshold_lets_a_waiting_call_run(tmp_path, monkeypatch, style):
    monkeypatch.setattr(rosters, "SECONDS", 0.05)
    with World(tmp_path) as world, ThreadPoolExecutor() as pool:
        world.clock.now, at, path = int(time.time()), world.occurrence(), tmp_path / "policy.json"
        path.write_text(Policy([world.vouched("ann"), world.vouched("bob")], 2).to_json())
        approve = {"refund": Rule(policy=Policy.load(path))}

        def call():
            gate = (Gate if style == "blocking" else AsyncGate)(world.worker, approve=approve)
            result = gate.run(at, REFUND, lambda **_: "ran", wait=60)
            return result if style == "blocking" else asyncio.run(result)

        waiting = pool.submit(call)
        token = until(lambda: world.plane.approvals.get(at)).token
        signer = EdgeSigner(world.edge_key, clock=world.clock)
        vote = signer.sign_vote(at, REFUND, Decision.approve(), who("ann"))
        assert world.plane.approvals.vote(at, vote, token).status == "counted"
        assert run("policy", "threshold", path, 1).exit_code == 0
        until(world.plane.expire)
        assert waiting.result().value == "ran"
