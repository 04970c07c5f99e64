"""`Respond` at 64 connections, beside an empty Connect handler on the same server."""

import asyncio
import contextlib
import logging
import multiprocessing
import os
import re
import socket
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from prometheus_client import CollectorRegistry

from answerseal import Decision
from answerseal._wire.generated import control_plane_connect as connect
from answerseal._wire.generated import control_plane_pb as pb
from answerseal.dialer._requests import decision as decision_request
from answerseal.server import App, Edges, _uvicorn
from answerseal.service import ControlPlane, open_store
from answerseal.signing import Keyring, Signer
from benchmarks.report import machine, marked, table
from benchmarks.stores import Bench, databases

CONNECTIONS, ROUNDS, CALLS = 64, 10, 8_000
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


def measure(url, folder, calls=CALLS):
    with contextlib.closing(Bench(url)) as bench:
        bench.keyring.save(folder / "keyring.json", overwrite=True)
        bearer = Edges(bench.store).add("bench")
        bodies = [
            decision_request(at, Decision.approve(), token, None, None, None).to_binary()
            for at, token in bench.parked(calls)
        ]
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    server = context.Process(target=serve, args=(url, folder / "keyring.json", theirs))
    server.start()
    try:
        port, rates, latencies, memory = ours.recv(), ([], []), ([], []), []
        for n in range(ROUNDS):
            for side, path in enumerate((RPC, "/empty" + RPC)):
                rate, seconds = asyncio.run(load(port, path, bearer, bodies[n::ROUNDS]))
                rates[side].append(rate)
                latencies[side].extend(seconds)
            memory.append(resident_mib(server.pid))
    finally:
        server.terminate()
        server.join()
    p99 = [quantiles(seconds, n=100)[98] * 1e3 for seconds in latencies]
    return list(map(median, rates)), p99, memory


def main(calls=CALLS):
    machine("connectrpc", "uvicorn")
    lines, page = [], []
    with databases() as kinds, tempfile.TemporaryDirectory() as folder:
        for store, new_url in kinds.items():
            (ours, empty), p99, memory = measure(new_url(), Path(folder), calls)
            share = marked(f"{ours / empty:.2f}", ours / empty >= 1 / 3)
            rates = f"{ours:,.0f}/s, p99 {p99[0]:.0f} ms", f"{empty:,.0f}/s, p99 {p99[1]:.0f} ms"
            first = f"{memory[0]:.1f} MiB after {calls // ROUNDS:,} calls"
            lines.append((store, *rates, share, f"{first}, {memory[-1]:.1f} after {calls:,}"))
            page.append((f"{ours:,.0f}", share, f"{memory[0]:.0f}, {memory[-1]:.0f}"))
    heading = "store", "`Respond`", "empty handler", "share (target: a third)", "server memory"
    table(heading, lines)
    rates, shares, memories = zip(*page, strict=True)
    return [
        ("`Respond` calls a second", *rates, ""),
        ("that rate, over an empty handler's", *shares, "≥1/3"),
        (f"the server's MiB after {calls // ROUNDS:,} and {calls:,} calls", *memories, ""),
    ]


if __name__ == "__main__":
    main()
