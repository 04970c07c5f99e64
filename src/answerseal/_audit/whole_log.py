"""The checks of a log's export that need the whole file, in flat memory.

The first line holds a checkpoint, and each later line one entry. An export passes if:

1. the lines hold entries 0 to size - 1 in order, and those hash to the checkpoint's root;
2. the first entries hash to the root of the checkpoint that the auditor kept;
3. each record that is there is the one that its entry logs (`entries` checks that);
4. each record that is not there is before `start`, or was purged and is old enough;
5. no request is decided twice;
6. each tool that the policy is to cover has a record, since a misspelt name checks nothing;
7. each grant goes with an unedited approval of its request, and is used only until it is revoked.

Rules 4, 5 and 7 compare entries that lie far apart. So a few bytes of each entry go into a
temporary database, which SQLite keeps on disk and deletes when it is closed.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from answerseal import InvalidInputError, Responder, VerificationError, _limits
from answerseal._audit.entries import CheckedLines, LogFault
from answerseal._audit.lines import ExportLine
from answerseal._encoding.display import quoted
from answerseal._format import log, merkle
from answerseal._model import fields
from answerseal.log import KeptCheckpoint, VerifiedCheckpoint

FAULTS_KEPT = 20

_TABLES = """
    CREATE TABLE decisions (entry INTEGER, line INTEGER, request BLOB, time INTEGER, present);
    CREATE TABLE purged (entry INTEGER PRIMARY KEY);
    CREATE TABLE grants (entry INTEGER, line INTEGER, kind TEXT, occurrence BLOB, id BLOB);
    CREATE INDEX grants_by_id ON grants (id, kind);
    CREATE TABLE refusals (occurrence BLOB);
"""
_ABSENT = """
    SELECT entry, line, time, entry IN purged FROM decisions WHERE NOT present AND entry >= ?
"""
_REPEATED = """
    SELECT max(entry), max(line), min(entry) FROM decisions GROUP BY request HAVING count(*) > 1
"""
_OUT_OF_TURN = """
    SELECT DISTINCT entry, line FROM grants AS this WHERE kind != 'grant' AND (
        NOT EXISTS (
            SELECT 1 FROM grants WHERE id = this.id AND kind = 'grant' AND entry < this.entry
        ) OR EXISTS (
            SELECT 1 FROM grants
            WHERE id = this.id AND kind = 'grant-revocation' AND entry < this.entry
        )
    )
"""
_UNAPPROVED = """
    SELECT entry, line FROM grants WHERE kind = 'grant' AND (
        occurrence IN refusals
        OR occurrence IN (SELECT occurrence FROM grants WHERE kind = 'grant-use')
        OR occurrence NOT IN (
            SELECT substr(request, 9) FROM decisions
            WHERE substr(request, 1, 8) = CAST('approval' AS BLOB)
        )
    )
"""


@dataclass(frozen=True)
class Expectations:
    """`start` is the first entry that needs a record. `purged_before` is in Unix seconds."""

    kept: KeptCheckpoint | None
    start: int
    purged_before: float | None
    tenant_id: str | None
    tools: frozenset[str]


class Audit:
    """Takes an export's batches in order. After `finish`, the export passes if it has no faults."""

    def __init__(self, checkpoint: VerifiedCheckpoint, expected: Expectations) -> None:
        _check_expectations(checkpoint, expected)
        self.checkpoint, self.expected = checkpoint, expected
        self._tools_unseen = set(expected.tools)
        self.faults: list[LogFault] = []  # the earliest ones, in order, and then any of a root
        self.fault_count = 0
        self.counts: Counter[str] = Counter()
        self.quorums: Counter[str] = Counter()  # by tool
        self.covered_by: Counter[Responder | None] = Counter()
        self.times: list[int] = []  # the earliest and the latest
        self._next, self._last_line = 0, 1
        # None from the first line that is out of place, because no root can match after that.
        self._tree: merkle.Frontier | None = merkle.Frontier()
        self._kept_matches = False
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)

    def add(self, batch: CheckedLines) -> None:
        for line, index, leaf in batch.leaves:
            if line in batch.findings:
                _, code, message = batch.findings[line]
                self._fault(index if leaf else self._next, line, str(code), message)
            if not leaf:
                index, self._tree = self._next, None
            elif index != self._next or index == self.checkpoint.size:
                self._out_of_place(index, line)
            self._next, self._last_line = index + 1, line
        self._grow([leaf for _, _, leaf in batch.leaves])

        if self._tree is not None:
            self._database.executemany("INSERT INTO decisions VALUES (?,?,?,?,?)", batch.decisions)
            named = ((index,) for _, indices in batch.purges for index in indices)
            self._database.executemany("INSERT OR IGNORE INTO purged VALUES (?)", named)
            self._database.executemany("INSERT INTO grants VALUES (?,?,?,?,?)", batch.grants)
            self._database.executemany("INSERT INTO refusals VALUES (?)", batch.refusals)
        times = [*self.times, *(row[3] for row in batch.decisions), *(p[0] for p in batch.purges)]
        times += batch.revoked_at
        self.times = [min(times), max(times)] if times else []
        self.counts.update(
            decisions=len(batch.decisions),
            verified=sum(row[4] for row in batch.decisions),
            purges=len(batch.purges),
            with_unchecked_votes=batch.with_unchecked_votes,
        )
        self.counts.update(batch.kinds)
        self.covered_by.update(batch.covered_by)
        self.quorums.update(batch.quorums)
        self._tools_unseen -= batch.tools

    def finish(self) -> None:
        size = self.checkpoint.size
        if self._next < size:
            problem = f"the file ends here, but its checkpoint has a size of {size:,}"
            self._fault(self._next, self._last_line + 1, "cut_short", problem)
        elif self._tree is not None and self._check_roots(self._tree):
            # Only now is it known that the entries are the server's.
            self._check_absent_records()
            for entry, line, first in self._database.execute(_REPEATED):
                self._fault(entry, line, "repeated", f"entry {first} decided this request already")
            self._check_grants()
        for tool in [] if self.faults else sorted(self._tools_unseen):
            problem = (
                f"no record is of the tool {quoted(tool)}, so no quorum of it was checked. Correct "
                "--tool, or leave it out if that tool was not called or its records are purged"
            )
            self._fault(0, 0, "unknown_tool", problem)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.OperationalError):
            remedy = "TMPDIR can name a folder with more room"
            raise OSError(f"the audit's temporary file failed ({error}); {remedy}") from None

    def _out_of_place(self, index: int, line: int) -> None:
        self._tree = None
        if index == self._next:
            problem = "the entry is past the size of the file's checkpoint"
        else:
            cause = "dropped" if index > self._next else "doubled"
            problem = (
                f"the line holds entry {index} where entry {self._next} belongs, "
                f"so a line was {cause} or moved"
            )
        self._fault(min(index, self._next), line, "out_of_place", problem)

    def _grow(self, leaves: list[bytes]) -> None:
        tree, kept = self._tree, self.expected.kept
        if tree is None:
            return
        if kept is not None and 0 < (rest := kept.size - tree.size) <= len(leaves):
            tree.grow(leaves[:rest])
            self._kept_matches, leaves = tree.root() == kept.root, leaves[rest:]
        tree.grow(leaves)

    def _check_roots(self, tree: merkle.Frontier) -> bool:
        """Rules 1 and 2. A root cannot say which entry differs, so its fault has no line."""
        kept, last = self.expected.kept, self.checkpoint.size - 1
        if tree.root() != self.checkpoint.root:
            first = kept.size if kept and self._kept_matches else 0
            problem = f"entries {first} to {last} are not all as signed: the root does not match"
            self._fault(first, 0, "not_included", problem)
            return False
        if kept is not None and not self._kept_matches:
            problem = (
                f"the server signed entries 0 to {kept.size - 1} otherwise in the kept checkpoint, "
                "so the store was rolled back or rewritten"
            )
            self._fault(0, 0, "not_consistent", problem)
        return True

    def _check_absent_records(self) -> None:
        before = self.expected.purged_before
        for entry, line, time, purged in self._database.execute(_ABSENT, (self.expected.start,)):
            if purged and before is not None and time < before:
                self.counts["purged"] += 1
                continue
            if not purged:
                cause = "no purge names it; if an earlier audit covered it, give --from"
            elif before is None:
                cause = "it was purged; give --purged-before to accept that"
            else:
                cause = "it was purged, but is not older than --purged-before"
            self._fault(entry, line, "missing_record", f"the record is missing, and {cause}")

    def _check_grants(self) -> None:
        for entry, line in self._database.execute(_UNAPPROVED):
            self._fault(entry, line, "not_approved", "no unedited approval goes with the grant")
        for entry, line in self._database.execute(_OUT_OF_TURN):
            self._fault(entry, line, "not_granted", "it names a grant that is revoked or not given")

    def _fault(self, entry: int, line: int, code: str, message: str) -> None:
        self.fault_count += 1
        faults = [*self.faults, LogFault(entry, line, code, message)]
        in_lines = sorted(fault for fault in faults if fault.line)[:FAULTS_KEPT]
        self.faults = in_lines + [fault for fault in faults if not fault.line]


def opening_checkpoint(lines: Iterator[ExportLine]) -> str:
    """The text of the checkpoint with which an export opens."""
    line = next(lines, None)
    try:
        members = {} if line is None else line.parse()
    except InvalidInputError as error:
        raise VerificationError("malformed", f"the first line {error.problem}") from None
    if list(members) != ["checkpoint"] or not isinstance(members["checkpoint"], str):
        problem = "the file does not open with a checkpoint, as `answerseal log export` writes it"
        raise VerificationError("malformed", problem)
    return members["checkpoint"]


def _check_expectations(checkpoint: VerifiedCheckpoint, expected: Expectations) -> None:
    tenant_id = expected.tenant_id
    if tenant_id is not None and not is_of_tenant(checkpoint.origin, tenant_id):
        raise VerificationError("wrong_log", "the log is of another tenant than --tenant")
    kept_size = expected.kept.size if expected.kept else 0
    for size, name in (kept_size, "the kept checkpoint's"), (expected.start, "--from"):
        if checkpoint.size < size:
            problem = (
                f"the export's size is {checkpoint.size:,} and {name} is {size:,}, "
                "so the export is an old one or the store was rolled back"
            )
            raise VerificationError("not_consistent", problem)


def is_of_tenant(origin: str, tenant_id: str) -> bool:
    return origin.endswith(log.tenant_digest(fields.text("--tenant", tenant_id, _limits.ID_BYTES)))
