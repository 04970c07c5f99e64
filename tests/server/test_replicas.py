"""Two `answerseal serve` processes on one PostgreSQL, one of them killed under load."""

import asyncio
import subprocess
import sys
from collections import Counter

import pytest

from answerseal import Decision, Verifier
from answerseal.dialer import AsyncApprovalDialer, CallError
from answerseal.server import Edges
from answerseal.service import Worker, export_records, open_store
from tests.service.helpers import place
from tests.support import ROOT, need
from tests.support.postgres import find_binaries
from tests.support.servers import serving

pytestmark = pytest.mark.slow

RUNS = 120


def test_a_replica_killed_under_load_loses_and_doubles_nothing(postgres, keyring, call, tmp_path):
    url, verifier = postgres.new_store_url(), Verifier(keyring.public_keys())
    keyring.save(tmp_path / "shared.json")
    flags = "--store", url, "--keyring", "shared.json"
    with (
        open_store(url) as store,
        serving(tmp_path, *flags) as doomed,
        serving(tmp_path, *flags) as survivor,
    ):
        worker, bearer = Worker(store, verifier), Edges(store).add("bot")
        for n in range(RUNS):
            for name in "ab":
                worker.request_approval(place(f"{n}{name}"), call, run_id=str(n))
            worker.park(run_id=str(n))
        outcomes, failures, settled = [], [], []

        async def click(dialers, prompt, limit):
            """One person's click. The edge falls over to the other replica if it must."""
            async with limit:
                for dialer in dialers:
                    try:
                        decision = Decision.approve(reason=repr(dialer))
                        outcome = await dialer.respond(prompt.occurrence, decision, prompt.token)
                    except CallError as error:
                        failures.append(error.connect_code)
                    else:
                        outcomes.append((prompt.occurrence.call_id, outcome))
                        if len(outcomes) == RUNS:
                            doomed.kill()
                        return

        async def main():
            options = {"bearer": bearer, "verifier": verifier, "retries": 0, "timeout": 60}
            async with (
                AsyncApprovalDialer(doomed.url, **options) as one,
                AsyncApprovalDialer(survivor.url, **options) as two,
            ):
                prompts, limit = await one.list_pending(conversation_id="c1"), asyncio.Semaphore(16)
                stream = two.watch(conversation_id="c1")
                await anext(stream)
                await asyncio.gather(
                    *[click(order, p, limit) for p in prompts for order in ([one, two], [two])]
                )
                async for event in stream:
                    settled.extend([] if event.is_open else [event.occurrence.call_id])
                    if len(settled) == 2 * RUNS:
                        break

        asyncio.run(asyncio.wait_for(main(), 240))
        stored = {line["occurrence"]["call_id"]: line["artifact"] for line in export_records(store)}
        assert set(failures) == {"unavailable"}
        assert len(outcomes) == 4 * RUNS
        assert all(outcome.record == stored[name] for name, outcome in outcomes)
        assert max(Counter(name for name, outcome in outcomes if outcome.persisted).values()) == 1
        assert sorted(settled) == sorted(stored)
        resumes = list(iter(lambda: worker.next_resume(timeout=0), None))
        assert sorted(int(resume.run_id) for resume in resumes) == list(range(RUNS))
        assert all(resume.id.endswith("-1") for resume in resumes)


def test_each_approved_call_runs_once_though_every_server_is_killed():
    need(find_binaries(), "PostgreSQL")
    options = "--calls", "60", "--kills", "2", "--longest", "4"
    result = subprocess.run(
        [sys.executable, "-m", "tools.chaos", *options], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "ran exactly once: 45 of 45" in result.stdout
