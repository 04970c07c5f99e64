"""Scopes, and what is particular to grants, their assertions and their entries in the log."""

from collections.abc import Iterator
from typing import Any

from answerseal.vectors import _parts
from answerseal.vectors._cases.log import SampleLog, digest
from answerseal.vectors._draft import draft, drafts
from answerseal.vectors._parts import KIB, NOW, Key, cbor, label, long_form, responder, scope
from answerseal.vectors._schema import INVALID, Json

_NO_COMMAND: Json = {"command": None, "words": [], "prefix": False}
_OTHER_SCOPES = {
    "tenant": scope(tenant_id="acme"),
    "conversation": scope(conversation_id="c2"),
    "tool": scope(tool="Monitor"),
    "arguments": scope(args='{"sandbox":false}'),
    "free-arguments": scope(any=["description", "timeout"]),
    "command-argument": scope(command="line"),
    "further-word": scope(words=["git", "add", "-f"]),
    "boundary-between-words": scope(words=["git add"]),
    "exact-words": scope(prefix=False),
    "folder": scope(folder="/srv/app/"),
    "no-folder": scope(folder=None),
    "no-command": scope(**_NO_COMMAND),
}


def cases(seed: str) -> Iterator[Json]:
    yield from _scopes()
    for each in (each for each in drafts(seed) if each.takes("scope")):
        for name, other in _OTHER_SCOPES.items():
            yield each.telling(scope=other).refused(f"other-{name}", "wrong_request")
        yield each.but(scope=scope(**_NO_COMMAND, folder=None)).accepted("no-command-or-folder")
    yield from _payloads(seed)
    yield from _entries(SampleLog(seed))


def _scopes() -> Iterator[Json]:
    full, names = "\u00e9" * (2 * KIB), [str(number) for number in range(101)]
    valid = _OTHER_SCOPES | {
        "plain": scope(),
        # By UTF-16 code units, the last two would change places.
        "any-sorted-by-utf-8": scope(any=["\U0001f600", "b", "\uffff", "B", "b"]),
        "empty-word-and-name": scope(words=["echo", ""], any=[""]),
        "texts-at-limit": scope(tool=full, folder=full, words=[full], any=[full]),
        "100-free-arguments": scope(any=names[:100]),
        "1000-words": scope(words=[""] * 1000),
        "arguments-at-limit": scope(args='{"a":"' + "x" * (64 * KIB - 8) + '"}'),
    }
    for name, given in valid.items():
        trace = _parts.scope_trace(given)
        result = {"scope_digest": trace["scope_digest"].hex()}
        yield _parts.accepted(name, "scope_digest", {"scope": given}, result, trace)
    trace = _parts.scope_trace(scope(args='{"a":1,"b":9007199254740993}'))
    respelled = {"scope": scope(args='{ "b": 9007199254740993, "a": 1.0 }')}
    result = {"scope_digest": trace["scope_digest"].hex()}
    yield _parts.accepted("arguments-respelled", "scope_digest", respelled, result, trace)

    invalid = {
        "no-conversation": scope(conversation_id=""),
        "no-tool": scope(tool=""),
        "empty-folder": scope(folder=""),
        "arguments-not-an-object": scope(args="[]"),
        "arguments-past-limit": scope(args='{"a":"' + "x" * (64 * KIB - 7) + '"}'),
        "argument-both-fixed-and-free": scope(args='{"description":""}'),
        "argument-both-fixed-and-command": scope(args='{"command":""}'),
        "argument-both-free-and-command": scope(any=["command"]),
        "command-without-words": scope(words=[]),
        "words-without-command": scope(command=None, prefix=False),
        "prefix-without-command": scope(command=None, words=[]),
        "prefix-as-1": scope(prefix=1),
        "words-as-text": scope(words="git add"),
        "word-past-limit": scope(words=[full + "x"]),
        "folder-past-limit": scope(folder=full + "x"),
        "101-free-arguments": scope(any=names),
        "1001-words": scope(words=[""] * 1001),
    }
    for name, given in invalid.items():
        yield _parts.refused(name, "scope_digest", {"scope": given}, INVALID)


def _payloads(seed: str) -> Iterator[Json]:
    grant, assertion = draft(seed, "verify_grant"), draft(seed, "verify_grant_assertion")
    kid = Key(seed, "edge").kid
    yield grant.but(edge_kid=kid).refused("edge_kid-without-responder", "malformed")
    vouched = grant.but(responder=responder())
    yield vouched.signing(edge_kid=kid).refused("edge_kid-as-text", "malformed")
    yield assertion.signing(responder=None).refused("responder-null", "malformed")
    for seconds in 1, 604_800:
        yield assertion.but(seconds=seconds).accepted(f"seconds-{seconds}")
    for seconds in 0, 604_801:
        yield assertion.signing(seconds=seconds).refused(f"seconds-{seconds}", "malformed")
        yield assertion.telling(seconds=seconds).refused(f"told-seconds-{seconds}", INVALID)
    for seconds in 3599, 3601:
        yield assertion.telling(seconds=seconds).refused(
            f"other-seconds-{seconds}", "wrong_request"
        )
    for field in responder():
        other = assertion.telling(responder=responder(**{field: "x"}))
        yield other.refused(f"other-{field}", "wrong_request")


def _entries(log: SampleLog) -> Iterator[Json]:
    """Entries that the log really holds. Only a grant's own is the proof of a grant."""
    at = _parts.occurrence()
    start = NOW, _parts.occurrence_trace(at)["occurrence_id"]
    record, evidence = digest("log-record", "grant"), digest("log-evidence", "assertion", [])

    def entry(kind: str, *rest: Any) -> bytes:
        return cbor([label("log-entry"), kind, *start, *rest])

    def told(logged: bytes, record: str = "grant") -> Json:
        return log.given(log.proof(1, [log.entries[0], logged]), occurrence=at, record=record)

    given = entry("grant", record, evidence)
    root = log.root([log.entries[0], given])
    yield log.accepted("grant", "verify_inclusion", told(given), 2, root, index=1, time=NOW)
    yield _parts.refused("another-grant", "verify_inclusion", told(given, "x"), "wrong_request")
    written: Json = {"kind": "grant", "time": NOW, "occurrence": at, "record": "grant"}
    written |= {"assertion": "assertion", "votes": []}
    result = {"entry": given.hex(), "leaf_hash": _parts.sha256(b"\0" + given).hex()}
    trace = {
        "record_preimage": cbor([label("log-record"), "grant"]),
        "evidence_preimage": cbor([label("log-evidence"), "assertion", []]),
    }
    yield _parts.accepted("grant", "log_entry", written, result, trace)

    many = [bytes([number]) * 32 for number in range(33)]
    for code, offers in {
        # Each has the grant's digest just where a grant's own entry has it.
        "wrong_occurrence": {
            "grant-use": entry("grant-use", record, [record]),
            "grant-use-of-32": entry("grant-use", record, many[:32]),
            "grant-revocation": entry("grant-revocation", record),
        },
        "malformed": {
            "grant-without-evidence": entry("grant", record),
            "grant-use-of-nothing": entry("grant-use", record, []),
            "grant-use-of-33": entry("grant-use", record, many),
            "grant-use-out-of-order": entry("grant-use", record, many[1::-1]),
            "grant-use-with-repeat": entry("grant-use", record, [record, record]),
            "grant-use-with-short-digest": entry("grant-use", record, [record[:31]]),
            "grant-use-with-long-form-list": entry("grant-use", record, long_form([record])),
            "grant-use-with-trailing-byte": entry("grant-use", record, [record]) + b"\0",
            "grant-use-shaped-as-a-grant": entry("grant-use", record, evidence),
            "grant-revocation-shaped-as-a-grant": entry("grant-revocation", record, evidence),
        },
    }.items():
        for name, logged in offers.items():
            yield _parts.refused(f"entry-{name}", "verify_inclusion", told(logged), code)
