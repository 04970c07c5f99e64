"""`answerseal demo --calls`: the approval round trip for each tool call of a recorded run."""

from collections import Counter
from typing import Any

from answerseal import (
    Decision,
    InvalidInputError,
    Occurrence,
    ToolCall,
    VerificationError,
    Verifier,
)
from answerseal._audit.findings import Finding
from answerseal._audit.lines import read_lines
from answerseal.cli._input import known_as, open_input
from answerseal.cli._output import counted, emit, exit_code, report_finding
from answerseal.signing import Keyring, Signer

_REQUIRED = ("conversation_id", "turn_id", "call_id", "tool", "arguments")
_COUNTS = ("calls", "accepted", "rejected", "invalid", "reused_call_ids", "replays_refused")


def replay_calls(path: str) -> int:
    """Print each failing line and the counts, and return the exit code."""
    run = _CallsDemo()
    counts = run.counts
    with open_input(path, "calls") as file:
        for line in read_lines(file):
            counts["calls"] += 1
            try:
                run.approve(line.number, *_read_call(line.parse()))
            except (InvalidInputError, VerificationError) as error:
                counts["invalid" if isinstance(error, InvalidInputError) else "rejected"] += 1
                report_finding(Finding.of(line.number, error))
    if not counts["calls"]:
        raise InvalidInputError("calls", "the file holds no calls")

    reused, refused = counts["reused_call_ids"], counts["replays_refused"]
    code = exit_code(counts["rejected"] + reused - refused, counts["invalid"])
    emit(
        {"ok": not code} | {name: counts[name] for name in _COUNTS},
        f"{counted(counts['calls'], 'call')}: {counts['accepted']:,} accepted at their own"
        f" occurrence, {counts['rejected']:,} rejected, {counts['invalid']:,} invalid",
        f"{counted(reused, 'call')} reused a call id: the earlier approval was refused for"
        f" {refused:,}",
    )
    return code


def _read_call(line: dict[str, Any]) -> tuple[Occurrence, ToolCall]:
    for name in _REQUIRED:
        if name not in line:
            raise InvalidInputError(name, f"is missing; a call has {', '.join(_REQUIRED)}")
    ids = Occurrence._required + Occurrence._optional
    at = Occurrence(**{name: line[name] for name in ids if name in line})
    with known_as("name", "tool"), known_as("args", "arguments"):
        return at, ToolCall(line["tool"], line["arguments"])


class _CallsDemo:
    def __init__(self) -> None:
        keyring = Keyring.generate()
        self.counts: Counter[str] = Counter()
        self._server, self._verifier = Signer(keyring), Verifier(keyring.public_keys())
        self._lines: dict[str, int] = {}
        self._latest: dict[tuple[str, str, str], str] = {}

    def approve(self, number: int, at: Occurrence, call: ToolCall) -> None:
        if (first := self._lines.setdefault(at.id, number)) != number:
            problem = f"repeats line {first} within one turn and index; make it unique"
            raise InvalidInputError("call_id", problem)
        self._verifier.verify_approval_token(self._server.mint_approval_token(at, call), at, call)
        record = self._server.sign_approval(at, call, Decision.approve())
        self._verifier.verify_approval(record, at, call)
        self.counts["accepted"] += 1

        # What a store that knows approvals by call id alone would hand back for this call.
        call_id = at.tenant_id, at.conversation_id, at.call_id
        earlier, self._latest[call_id] = self._latest.get(call_id), record
        if earlier is not None:
            self.counts["reused_call_ids"] += 1
            try:
                self._verifier.verify_approval(earlier, at, call)
            except VerificationError:
                self.counts["replays_refused"] += 1
