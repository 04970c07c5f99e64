"""Another implementation, as a child process that speaks JSON Lines and may misbehave."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import threading
from collections.abc import Sequence
from typing import IO

from answerseal._encoding.display import quoted
from answerseal._encoding.jcs import parse_document
from answerseal._errors import InvalidInputError
from answerseal.vectors._schema import TRACE, Json, members

_LINE_BYTES = 64 * 1024 * 1024
_STDERR_BYTES = 400
_FAILED_STARTS, _TIMEOUTS = 3, 5


class BreakdownError(Exception):
    """The implementation gave no usable reply. The message says what it did instead."""


class Implementation:
    """Starts the command when first asked, and again after each breakdown."""

    def __init__(self, command: Sequence[str], timeout: float) -> None:
        self._command, self._timeout = command, timeout
        self._child: _Process | None = None
        self._requests = self._replies = self._timeouts = 0

    @property
    def hopeless(self) -> bool:
        """Whether asking on would only take time."""
        never_spoke = not self._replies and self._requests >= _FAILED_STARTS
        return never_spoke or self._timeouts >= _TIMEOUTS

    def respond(self, operation: str, given: Json) -> Json:
        child = self._child = self._child or _Process(self._command)
        # A case's own id tells what is expected, so the request gets a number instead.
        self._requests += 1
        request = {"id": self._requests, "operation": operation, "input": given}
        try:
            line = child.exchange(json.dumps(request).encode() + b"\n", self._timeout)
            reply = _read_reply(line, self._requests) if line else None
        except queue.Empty:
            self._timeouts += 1
            problem = f"no reply within {self._timeout:g} s; is each reply one flushed line?"
        except InvalidInputError as error:
            problem = f"{error}, in {quoted(line[:400].decode(errors='replace'), 100)}"
        else:
            if reply is not None:
                self._replies += 1
                return reply
            problem = f"no reply: the command {child.fate()}"
        self.close(patience=0)
        said = child.stderr.decode(errors="replace").strip()
        raise BreakdownError(f"{problem}; standard error ends: {said}" if said else problem)

    def close(self, patience: float = 1) -> None:
        if self._child is not None:
            child, self._child = self._child, None
            child.stop(patience)


def _read_reply(line: bytes, number: int) -> Json:
    if len(line) > _LINE_BYTES:
        raise InvalidInputError("reply", f"is longer than {_LINE_BYTES >> 20} MiB, the limit")
    optional = ("result", "code", "detail", "trace")
    reply = members(parse_document(line, "reply"), "reply", ("id",), optional)
    if isinstance(reply["id"], bool) or reply.pop("id") != number:
        raise InvalidInputError("reply", f"must have the request's id, {number}")
    if ("result" in reply) == ("code" in reply):
        raise InvalidInputError("reply", 'must have either "result" or "code"')
    if not isinstance(reply.get("detail", ""), str):
        raise InvalidInputError("reply.detail", "must be text")
    members(reply.get("trace", {}), "reply.trace", (), TRACE)
    return reply


class _Process:
    """A thread serves each pipe, so that none of them can block the runner."""

    def __init__(self, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(  # noqa: S603 - running it is what the user asked for
                command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not a valid command"
            problem = f"cannot run {quoted(command[0], 200)}: {cause}"
            raise InvalidInputError("command", problem) from None
        self.stderr = b""
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        jobs = (
            (self._write, self._process.stdin),
            (self._read, self._process.stdout),
            (self._keep_tail, self._process.stderr),
        )
        self._threads = [
            threading.Thread(target=job, args=(end,), daemon=True) for job, end in jobs
        ]
        for thread in self._threads:
            thread.start()

    def exchange(self, request: bytes, timeout: float) -> bytes:
        """The next line of output, or nothing at its end. Raises `queue.Empty` on a time-out."""
        self._requests.put(request)
        self._wanted.put(True)
        return self._lines.get(timeout=timeout)

    def fate(self) -> str:
        try:
            status = self._process.wait(1)
        except subprocess.TimeoutExpired:
            return "closed its output"
        return f"exited with status {status}" if status >= 0 else f"died of signal {-status}"

    def stop(self, patience: float) -> None:
        self._requests.put(b"")
        self._wanted.put(False)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        if os.name == "posix":  # its own group holds whatever a wrapper script started
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        for thread in self._threads:
            thread.join(1)

    def _write(self, stdin: IO[bytes]) -> None:
        with contextlib.suppress(OSError), stdin:
            while request := self._requests.get():
                stdin.write(request)
                stdin.flush()

    def _read(self, stdout: IO[bytes]) -> None:
        # One line for each request: a flood of output waits in the pipe, not in memory.
        with stdout:
            while self._wanted.get():
                self._lines.put(stdout.readline(_LINE_BYTES + 1))

    def _keep_tail(self, stderr: IO[bytes]) -> None:
        with stderr:
            while data := os.read(stderr.fileno(), 65536):
                self.stderr = (self.stderr + data)[-_STDERR_BYTES:]
