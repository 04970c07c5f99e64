"""`Respond` at 64 connections, beside an empty handler, in this tree and in the first release."""

import asyncio
import contextlib
import logging
import os
import pickle
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from prometheus_client import CollectorRegistry

from answerseal._wire.generated import control_plane_connect as connect
from answerseal._wire.generated import control_plane_pb as pb
from answerseal.dialer._requests import decision as decision_request
from answerseal.server import App, _uvicorn
from answerseal.service import ControlPlane, open_store
from answerseal.signing import Keyring, Signer
from benchmarks.report import machine, marked, table
from benchmarks.stores import databases
from tests.support import ROOT

__all__ = ["decision_request"]  # for `HOST`, as the two trees keep it in different places

CONNECTIONS, ROUNDS, CALLS = 64, 10, 8_000
FIRST_RELEASE = "66ff988"
# It runs in either tree, on that tree's own code. It hands over its calls, and then serves.
HOST = """
import pickle, sys, types
from answerseal import Decision
from answerseal.server import Edges
from benchmarks import server
from benchmarks.stores import Bench

url, path, calls = sys.argv[1:]
bench = Bench(url)
bench.keyring.save(path)
bearer, yes = Edges(bench.store).add("bench"), Decision.approve()
parked = bench.parked(int(calls))
bodies = [server.decision_request(at, yes, token, *[None] * 3).to_binary() for at, token in parked]
bench.close()
def ready(port):
    sys.stdout.buffer.write(pickle.dumps((port, bearer, bodies)))
    sys.stdout.flush()
server.serve(url, path, types.SimpleNamespace(send=ready))
"""
RPC = "/answerseal.v1.ApprovalService/Respond"


class Empty(connect.ApprovalService):
    async def respond(self, request, ctx):
        return pb.RespondToApprovalResponse(status=pb.Status.RECORDED, resumed=True)


class WithEmptyHandler(App):
    """The app as `serve` runs it, with a handler that does nothing under /empty."""

    empty = connect.ApprovalServiceASGIApplication(Empty())

    async def __call__(self, scope, receive, send):
        if scope.get("path", "").startswith("/empty"):
            return await self.empty(scope | {"root_path": "/empty"}, receive, send)
        return await super().__call__(scope, receive, send)


def serve(url, keyring_path, pipe):
    logging.basicConfig(filename=os.devnull, level=logging.INFO, format="%(asctime)s %(message)s")
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with open_store(url) as store:
        plane = ControlPlane(store, Signer(Keyring.load(keyring_path)))
        app = WithEmptyHandler(plane, max_calls_per_second=1_000_000, metrics=CollectorRegistry())
        port = listener.getsockname()[1]
        _uvicorn.run(
            app, listener, tls=(None, None), on_ready=lambda: pipe.send(port), each_second=None
        )


async def load(port, path, bearer, bodies):
    """Calls a second, and each call's seconds. A minimal client keeps the server the limit."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {bearer}\r\n"
    head += "Content-Type: application/proto\r\nContent-Length: %d\r\n\r\n"
    work, latencies = iter([(head % len(body)).encode() + body for body in bodies]), []

    async def connection(reader, writer):
        for request in work:
            start = time.perf_counter()
            writer.write(request)
            reply = await reader.readuntil(b"\r\n0\r\n\r\n")
            latencies.append(time.perf_counter() - start)
            # Status 200, then STATUS_RECORDED and resumed in protobuf.
            assert reply.startswith(b"HTTP/1.1 200") and b"\r\n\x08\x01\x10\x01" in reply, reply  # noqa: PT018
        writer.close()

    streams = [await asyncio.open_connection("127.0.0.1", port) for _ in range(CONNECTIONS)]
    start = time.perf_counter()
    async with asyncio.timeout(600):
        await asyncio.gather(*[connection(*stream) for stream in streams])
    return len(bodies) / (time.perf_counter() - start), latencies


def resident_mib(pid):
    status = Path(f"/proc/{pid}/status")
    return (
        int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1]) / 1024
        if status.exists()
        else float("nan")
    )


class Server:
    """One tree's server, with what has been measured of it and of its empty handler."""

    def __init__(self, stack, tree, url, calls):
        keyring = Path(stack.enter_context(tempfile.TemporaryDirectory()), "keyring.json")
        self.process = subprocess.Popen(
            [sys.executable, "-c", HOST, url, keyring, str(calls)],
            cwd=tree,
            env=os.environ | {"PYTHONPATH": str(tree / "src")},
            stdout=subprocess.PIPE,
        )
        stack.enter_context(self.process)
        stack.callback(self.process.terminate)
        self.port, self.bearer, self.bodies = pickle.load(self.process.stdout)
        self.rates, self.latencies, self.memory = ([], []), ([], []), []

    def run_round(self, n):
        for side, path in enumerate((RPC, "/empty" + RPC)):
            rate, seconds = asyncio.run(load(self.port, path, self.bearer, self.bodies[n::ROUNDS]))
            self.rates[side].append(rate)
            self.latencies[side].extend(seconds)
        self.memory.append(resident_mib(self.process.pid))

    @property
    def share(self):
        return median(self.rates[0]) / median(self.rates[1])

    def speed(self, side):
        p99 = quantiles(self.latencies[side], n=100)[98] * 1e3
        return f"{median(self.rates[side]):,.0f}/s, p99 {p99:.0f} ms"


def measure(trees, new_url, calls):
    """The servers take turns, round by round."""
    with contextlib.ExitStack() as stack:
        servers = [Server(stack, tree, new_url(), calls) for tree in trees]
        for n in range(ROUNDS):
            for server in servers:
                server.run_round(n)
    return servers


def main(calls=CALLS):
    machine("connectrpc", "uvicorn")
    lines, page = [], []
    with databases() as kinds, tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for store, new_url in kinds.items():
            ours, first = measure([ROOT, Path(folder)], new_url, calls)
            share = marked(f"{ours.share:.2f}", ours.share >= 0.3)
            memory = f"{ours.memory[0]:.0f}, {ours.memory[-1]:.0f}"
            lines.append((store, ours.speed(0), ours.speed(1), share, memory))
            name = f"{store}, first release"
            lines.append((name, first.speed(0), first.speed(1), f"{first.share:.2f}", ""))
            page.append((f"{median(ours.rates[0]):,.0f}", share, f"{first.share:.2f}", memory))
    memory = f"the server's MiB after {calls // ROUNDS:,} and {calls:,} calls"
    table(("store", "`Respond`", "empty handler", "share (target: 0.3)", memory), lines)
    rates, shares, firsts, memories = zip(*page, strict=True)
    return [
        ("`Respond` calls a second", *rates, ""),
        ("that rate, over an empty handler's", *shares, "≥0.3"),
        ("the same in the first release, which kept no log", *firsts, ""),
        (memory, *memories, ""),
    ]


if __name__ == "__main__":
    main()
