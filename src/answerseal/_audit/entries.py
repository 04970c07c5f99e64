"""The check of one line of a log's export, as far as a line can be checked alone.

    {"index": 0, "entry": BASE64, "record": LINE or null, "votes": [VOTE, ...]}

`LINE` is a line of `verify --records`. What needs the whole file is in `whole_log`.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from answerseal import (
    AuditedDecision,
    InvalidInputError,
    Responder,
    ToolCall,
    VerificationError,
    _limits,
)
from answerseal._audit.findings import Finding
from answerseal._audit.grants import LoggedUse
from answerseal._audit.lines import TOO_LARGE_FOR_MEMORY, ExportLine
from answerseal._audit.records import Passed, RecordChecker
from answerseal._encoding.display import quoted
from answerseal._files import trim
from answerseal._format import log
from answerseal._format.checkpoint import decode_base64
from answerseal._model import fields

if TYPE_CHECKING:
    from answerseal.policy import Policy

_MEMBERS = frozenset(("index", "entry", "record", "votes"))
_OPERATIONS = {
    "answer": "verify_answer",
    "approval": "audit_decision",
    "grant": "audit_grant",
    "grant-use": "audit_grant_use",
}
_YEAR_10000 = 253_402_300_800

_tenant_digest = lru_cache(maxsize=1)(log.tenant_digest)


class LogFault(NamedTuple):
    """Something wrong with an export. Faults sort by the entry that they concern."""

    entry: int
    line: int
    code: str
    message: str


@dataclass
class CheckedLines:
    """What some lines came to. The lists hold plain tuples, which cross processes cheaply."""

    # For every line: its number, and its index and leaf hash, or -1 and b"" if it is unreadable.
    leaves: list[tuple[int, int, bytes]] = field(default_factory=list)
    # For every entry that logs a record: its index, line, request, time, and whether it has one.
    decisions: list[tuple[int, int, bytes, int, bool]] = field(default_factory=list)
    # For every purge: its time, and the indices that it names.
    purges: list[tuple[int, list[int]]] = field(default_factory=list)
    revoked_at: list[int] = field(default_factory=list)
    # For each grant that an entry names: the entry's index, line, kind and occurrence, and the id.
    grants: list[tuple[int, int, str, bytes, bytes]] = field(default_factory=list)
    # The occurrences of calls whose record is no unedited approval, and so can give no grant.
    refusals: list[tuple[bytes]] = field(default_factory=list)
    # How many entries of each kind there are, among those on grants.
    kinds: Counter[str] = field(default_factory=Counter)
    # How many verified calls ran under each person's grants. None is whoever was not named.
    covered_by: Counter[Responder | None] = field(default_factory=Counter)
    # By line number.
    findings: dict[int, Finding] = field(default_factory=dict)
    # The tool of each approval whose quorum holds.
    quorums: list[str] = field(default_factory=list)
    with_unchecked_votes: int = 0
    # Those of the policy's tools that have a record, whatever its verdict.
    tools: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _Logged:
    """A line that holds a decision and its record."""

    number: int
    entry: log.DecisionEntry | log.UseEntry
    record: dict[str, Any]
    votes: list[str]
    passed: Passed = field(init=False)


AnyLine = TypeVar("AnyLine", ExportLine, _Logged)


@dataclass
class LogChecker:
    """Holds public values only, so that it can be sent to another process.

    `policy` covers the approvals of `tools`, or of every tool if there are none.
    """

    records: RecordChecker
    origin: str
    policy: "Policy | None"
    tools: frozenset[str]

    def __call__(self, lines: list[ExportLine]) -> CheckedLines:
        # Each step runs over the whole batch, which keeps its code in the processor's cache.
        batch = CheckedLines()
        read = _each(_read, batch, lines)
        _each(self._compare, batch, _each(self._verify, batch, read))
        return batch

    def _verify(self, _: CheckedLines, line: _Logged) -> _Logged:
        """The record by itself, as `verify --records` checks it."""
        if line.record.get("operation") != _OPERATIONS[line.entry.kind]:
            raise VerificationError("wrong_domain", f"the entry is of the kind {line.entry.kind}")
        line.passed = self.records.check(line.record)
        return line

    def _compare(self, batch: CheckedLines, line: _Logged) -> None:
        """The record against its entry, and its votes against the policy."""
        entry, record, votes = line.entry, line.record, line.votes
        result, approved, notes = line.passed
        if notes:  # An export has every member, so a missing one was removed afterwards.
            raise VerificationError("malformed", notes[0])
        if not self.origin.endswith(_tenant_digest(result.occurrence.tenant_id)):
            raise VerificationError("wrong_log", "the record is of another tenant than the log")
        if result.occurrence.id != entry.occurrence_id.hex():
            raise VerificationError("wrong_occurrence", "the entry logs another occurrence")
        if isinstance(entry, log.UseEntry):
            self._compare_use(batch, entry, result, votes)
            return
        if log.record_digest(result.record) != entry.record_digest:
            raise VerificationError("wrong_request", "the entry logs another record")
        assertion = record.get("assertion")
        if log.evidence_digest(assertion and trim(assertion), votes) != entry.evidence_digest:
            raise VerificationError("wrong_request", "the entry logs other votes or assertion")

        if isinstance(result, AuditedDecision) and (result.verdict != "approve" or result.edited):
            batch.refusals.append((entry.occurrence_id,))
        if isinstance(result, AuditedDecision) and result.proposed.name in self.tools:
            batch.tools.add(result.proposed.name)
        if isinstance(result, AuditedDecision) and self._has_quorum(result, approved, votes):
            batch.quorums.append(result.proposed.name)
        elif votes:
            batch.with_unchecked_votes += 1

    def _compare_use(
        self, batch: CheckedLines, entry: log.UseEntry, use: LoggedUse, votes: list[str]
    ) -> None:
        ids = sorted(bytes.fromhex(grant.id) for grant in use.grants)
        if votes or (use.call._digest, ids) != (entry.call_digest, entry.grants):
            raise VerificationError("wrong_request", "the entry logs another call or other grants")
        if any(grant.expires_at <= entry.time for grant in use.grants):
            raise VerificationError("expired", "the call ran after one of its grants had expired")
        if self.policy is not None and (not self.tools or use.call.name in self.tools):
            raise VerificationError("quorum_not_met", "the call ran under a grant, with no votes")
        batch.covered_by.update({grant.responder for grant in use.grants})

    def _has_quorum(
        self, decision: AuditedDecision, approved: ToolCall | None, votes: list[str]
    ) -> bool:
        """False if the policy asks nothing of this decision. Raises if it is not satisfied."""
        covered = not self.tools or decision.proposed.name in self.tools
        if self.policy is None or decision.verdict != "approve" or not covered:
            return False
        from answerseal.policy import PolicyVerifier

        then = PolicyVerifier(
            self.policy, clock=lambda: decision.issued_at, leeway=self.records.leeway
        )
        then.verify_quorum(votes, decision.occurrence, approved or decision.proposed)
        return True


def _each(
    step: Callable[[CheckedLines, AnyLine], _Logged | None],
    batch: CheckedLines,
    lines: list[AnyLine],
) -> list[_Logged]:
    """The lines that go on to the next step. One that fails gets a finding, and goes no further."""
    going_on = []
    for line in lines:
        try:
            if logged := step(batch, line):
                going_on.append(logged)
        except (InvalidInputError, VerificationError) as error:
            batch.findings[line.number] = Finding.of(line.number, error)
        except MemoryError:
            too_large = InvalidInputError("line", TOO_LARGE_FOR_MEMORY)
            batch.findings[line.number] = Finding.of(line.number, too_large)
    return going_on


def _read(batch: CheckedLines, line: ExportLine) -> _Logged | None:
    """Note the line's entry in the batch. Gives the line only if it has a record to check."""
    index, leaf = -1, b""
    try:
        members = line.parse()
        index, raw = _index_and_entry(members)
        leaf = log.leaf_hash(raw)
    finally:
        batch.leaves.append((line.number, index, leaf))

    entry, record, votes = log.read_entry(raw), members.get("record"), _votes(members)
    if entry.time >= _YEAR_10000:
        raise VerificationError("malformed", "the entry's time is after the year 9999")
    if isinstance(entry, log.PurgeEntry):
        if record is not None or votes or entry.indices[-1] >= index:
            raise VerificationError("malformed", "a purge names earlier entries, and no record")
        batch.purges.append(entry)
        return None
    if entry.kind.startswith("grant"):
        ids = entry.grants if isinstance(entry, log.UseEntry) else [entry.record_digest]
        batch.grants += [(index, line.number, entry.kind, entry.occurrence_id, id_) for id_ in ids]
        batch.kinds[entry.kind] += 1
    if isinstance(entry, log.RevocationEntry):
        if record is not None or votes:
            raise VerificationError("malformed", "a revocation has no record")
        batch.revoked_at.append(entry.time)
        return None
    batch.decisions.append((index, line.number, _request(entry), entry.time, record is not None))
    if isinstance(record, dict):
        return _Logged(line.number, entry, record, votes)
    if record is not None:
        raise fields.wrong_type("record", "an object or null", record)
    if votes:
        raise InvalidInputError("votes", "must come with a record")
    return None


def _request(entry: log.DecisionEntry | log.UseEntry) -> bytes:
    """What no two entries may share. A call is either decided or covered, and only once."""
    if isinstance(entry, log.UseEntry):
        return b"approval" + entry.occurrence_id
    own = entry.record_digest if entry.kind == "grant" else entry.occurrence_id
    return entry.kind.encode() + own


def _index_and_entry(members: dict[str, Any]) -> tuple[int, bytes]:
    if not _MEMBERS.issuperset(members):
        name = next(name for name in members if name not in _MEMBERS)
        raise InvalidInputError("line", f"has an unknown member {quoted(name)}")
    index, entry = members.get("index"), members.get("entry")
    if not isinstance(entry, str):
        raise fields.wrong_type("entry", "a string", entry)
    return fields.integer("index", index, 0, log.MAX_SIZE), decode_base64(entry, "entry")


def _votes(members: dict[str, Any]) -> list[str]:
    if "votes" not in members:
        return []
    votes = fields.sequence("votes", members["votes"], _limits.VOTES)
    return [fields.text("votes", vote, _limits.ARTIFACT_CHARS) for vote in votes]
