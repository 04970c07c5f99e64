"""What the tests that run npm's MCP packages share."""

import contextlib
import os
import subprocess
from pathlib import Path

from tests.support.servers import command

HERE = Path(__file__).parent


def program(package):
    return HERE / "node_modules" / "@modelcontextprotocol" / package / "dist" / "index.js"


def bare(home):
    """An environment with none of the developer's settings."""
    return {"PATH": os.environ["PATH"], "HOME": str(home)}


@contextlib.contextmanager
def listening(arguments, environment):
    """Run a server whose first line ends in its address, and give that address."""
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


def on_a_port(office, url, *flags):
    proxy = command("mcp-proxy", *flags, "--url", url, "--port", 0)
    return listening(proxy, office.environment(HOME=str(office.folder)))
