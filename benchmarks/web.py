"""The web inbox's pages with 10,000 open requests, beside the same pages with 100.

Each size has its own `answerseal serve` and `answerseal web`. Bob may decide all but the three
newest requests, which are Ann's. Notifications are on: Ann's go to a local stand-in, and
Bob's have a delay that does not end, so each round looks at all of his. A time is that of a whole
HTTP exchange over loopback.
"""

import contextlib
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

import httpx

from answerseal import Occurrence, Verifier
from answerseal.server import Edges
from answerseal.service import RequestContext, Worker, open_store
from answerseal.signing import EdgeKey, Keyring
from answerseal.web import People, Person
from benchmarks import report
from benchmarks.stores import CALL
from benchmarks.timing import Timings
from tests.support.servers import command, hosted, serving, until
from tests.web.test_notifications import Service
from tests.web.world import ORIGIN, Visitor, who

FEW, MANY, ROUNDS = 100, 10_000, 300
CONTEXT = RequestContext("The customer asked for a cheaper cabin.", "Mia Li", "Booking agent")


def fill(folder, size):
    """Make the keys and the requests. Gives Ann's occurrences."""
    keyring, key = Keyring.generate(), EdgeKey.generate()
    keyring.save(folder / "keyring.json")
    key.save(folder / "edge.json")
    made = [Occurrence(conversation_id=f"c{n}", turn_id="t", call_id="call") for n in range(size)]
    with open_store(f"sqlite:///{folder / 'answerseal.db'}") as store:
        bearer = Edges(store).add("web", public_key=key.public_key(), provider="web")
        (folder / "bearer.txt").write_text(bearer)
        worker = Worker(store, Verifier(keyring.public_keys()))
        for number, at in enumerate(made):
            responders = [who("bob" if number < size - 3 else "ann")]
            worker.request_approval(at, CALL, responders=responders, context=CONTEXT)
    return made[-3:]


def start(stack, size, service):
    """Gives each page as a visitor and a path, and the seconds until the lists were whole."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    hers = fill(folder, size)
    server = stack.enter_context(serving(folder))
    flags = ["--server", server.url, "--bearer-file", "bearer.txt", "--edge-key", "edge.json"]
    web = command("web", *flags, "--url", ORIGIN, "--port", 0, "--json")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    inbox = stack.enter_context(
        subprocess.Popen(web, cwd=folder, env=os.environ | {"no_proxy": "127.0.0.1"}, **pipes)
    )
    stack.callback(inbox.kill)
    address = f"http://127.0.0.1:{json.loads(inbox.stdout.readline())['port']}"
    began = time.perf_counter()
    client = stack.enter_context(httpx.Client(base_url=address, trust_env=False, timeout=60))
    ann, bob = Visitor(client), Visitor(client)
    for visitor, name in (ann, "ann"), (bob, "bob"):
        visitor.enrol(People(folder / "answerseal-web.db").invite(Person(name)))
    until(lambda: time.sleep(0.2) or "Still loading" not in ann.read("/").text, 300)
    loading = time.perf_counter() - began
    people, told = People(folder / "answerseal-web.db"), len(service.taken)
    for name, delay in ("ann", 0), ("bob", 86_400):
        people.notify(name, [service.address(name)], delay=delay)
    until(lambda: len(service.taken) == told + 1, 60)
    assert set(ann.read("/").listed) == {at.id for at in hers}
    assert len(bob.read("/").listed) == 25
    pages = {
        "the list, for someone who may decide nearly all": (bob, "/"),
        "the list, for someone whose three are the newest": (ann, "/"),
        "a request's page": (ann, f"/requests/{hers[-1].id}"),
    }
    return pages, loading


def main():
    report.machine("starlette", "jinja2", "uvicorn")
    with contextlib.ExitStack() as stack:
        service = Service()
        service.url = stack.enter_context(hosted(service, interface="asgi3"))
        (few, _), (many, loading) = start(stack, FEW, service), start(stack, MANY, service)
        trials = [(FEW, *each) for each in few.items()] + [(MANY, *each) for each in many.items()]
        samples = {(size, name): [] for size, name, _ in trials}
        shuffle = random.Random(0).shuffle
        for _ in range(ROUNDS):
            shuffle(trials)
            for size, name, (visitor, path) in trials:
                began = time.perf_counter()
                response = visitor.get(path)
                samples[size, name].append(time.perf_counter() - began)
                assert response.status_code == 200
    timings, measure = Timings(samples), f"{MANY:,} open / {FEW}"
    rows = []
    for name in many:
        ratio = timings.ratio((MANY, name), (FEW, name))
        rows.append(report.Row(name, timings.micros((MANY, name)), measure, ratio, "at most", 1.5))
    report.ratios(rows)
    print(f"After a start, the inbox had verified and listed all {MANY:,} in {loading:.1f} s.\n")
    return [
        report.line(f"an inbox page with {MANY:,} open, over {FEW}", rows),
        (f"loading those {MANY:,} at the start", f"{loading:.1f} s", ""),
    ]
