"""What the MCP proxy costs a tool that is not chosen, and what an approved call costs in RPCs."""

import contextlib
import random
import socket
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from answerseal.server import App
from benchmarks import report
from benchmarks.timing import Timings
from tests.mcp.office import opened
from tests.support.servers import hosted

ROUNDS, CALLS, APPROVED_CALLS = 48, 10, 100
SERVER = """
import socket, sys, uvicorn
from mcp.server import MCPServer

server = MCPServer("shop", log_level="ERROR")

@server.tool()
async def look_up(order: str) -> str:
    return order

@server.tool()
async def refund(order: str) -> str:
    return order

if sys.argv[1:]:
    config = uvicorn.Config(server.streamable_http_app(), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
"""
PYTHON = sys.executable
PROXY = [PYTHON, "-m", "answerseal", "mcp-proxy", "--approve", "refund"]


def by_the_clock(jobs, operations, rounds=ROUNDS):
    """Interleaved rounds on the wall clock, because other processes do the work."""
    names, shuffle = list(jobs), random.Random(0).shuffle
    samples = {name: [] for name in names}
    for job in jobs.values():
        job()
    for _ in range(rounds):
        shuffle(names)
        for name in names:
            began = time.perf_counter()
            jobs[name]()
            samples[name].append((time.perf_counter() - began) / operations)
    return Timings(samples)


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


async def call_many(client):
    for _ in range(CALLS):
        result = await client.call_tool("look_up", {"order": "A-1"})
        assert result.content[0].text == "A-1"


def proxy_rows(environment):
    def stdio(program, *args):
        return StdioServerParameters(command=program, args=list(args), env=environment)

    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url, number = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        stack.enter_context(running([PYTHON, "-c", SERVER, str(number)], pass_fds=[number]))
        gateway = stack.enter_context(
            running([*PROXY, "--url", url, "--port", "0"], env=environment)
        )
        targets = {
            "stdio": stdio(PYTHON, "-c", SERVER),
            "stdio to stdio": stdio(*PROXY, "--", PYTHON, "-c", SERVER),
            "HTTP": url,
            "stdio to HTTP": stdio(*PROXY, "--url", url),
            "HTTP to HTTP": gateway.stdout.readline().split()[-1],
        }
        portal = stack.enter_context(start_blocking_portal())
        for mode in ("legacy", "2026-07-28"):
            with contextlib.ExitStack() as clients:
                jobs = {}
                for name, target in targets.items():
                    client = Client(target, mode=mode)
                    clients.enter_context(portal.wrap_async_context_manager(client))
                    jobs[name] = partial(portal.call, call_many, client)
                timings, revision = by_the_clock(jobs, CALLS), client.protocol_version
            for name in (name for name in targets if " to " in name):
                direct = name.split()[-1]
                yield report.Row(
                    f"a call through the proxy, {name}, {revision}",
                    timings.micros(name),
                    f"time / a direct call on {direct}",
                    timings.ratio(name, direct),
                    "at most",
                    1.6,
                )


def rpcs_of_approved_calls(office):
    """How many RPCs each of one caller's identical calls makes, through a proxy on stdio."""
    app, paths, counts = App(office.plane), [], []

    async def counting(scope, receive, send):
        paths.append(scope["path"])
        await app(scope, receive, send)

    with hosted(counting, interface="asgi3") as url, start_blocking_portal() as portal:
        command, *args = *PROXY, "--", PYTHON, "-c", SERVER
        environment = office.environment(ANSWERSEAL_SERVER=url)
        client = Client(StdioServerParameters(command=command, args=args, env=environment))
        with portal.wrap_async_context_manager(client):
            for _ in range(APPROVED_CALLS):
                paths.clear()
                call = portal.start_task_soon(client.call_tool, "refund", {"order": "A-1"})
                office.decide()
                assert call.result().content[0].text == "A-1"
                counts.append(len(paths))
    return counts


def main():
    report.machine("mcp")
    with tempfile.TemporaryDirectory() as folder, opened(Path(folder)) as office:
        counts = rpcs_of_approved_calls(office)
        proxied = list(proxy_rows(office.environment()))
    report.ratios(proxied)
    work = "RPCs for a caller's first approved call, and for its hundredth"
    rpcs = report.marked(f"{counts[0]}, {counts[-1]}", counts[-1] <= counts[0])
    print(f"{work}: {rpcs}. The most was {max(counts)}.\n")
    return [
        report.line("a call through the MCP proxy, over a direct one", proxied),
        (work, rpcs, "no more"),
    ]


if __name__ == "__main__":
    main()
