"""The check of one line of a records file. docs/cli.md gives the line's members."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from answerseal import (
    AuditedDecision,
    Decision,
    EdgePublicKey,
    EdgeVerifier,
    InvalidInputError,
    KeySet,
    Occurrence,
    Question,
    Responder,
    ToolCall,
    VerificationError,
    Verifier,
)
from answerseal._audit import grants
from answerseal._audit.findings import Finding
from answerseal._audit.lines import TOO_LARGE_FOR_MEMORY, ExportLine
from answerseal._encoding.display import quoted
from answerseal._files import trim
from answerseal._model import fields
from answerseal._model.scope import Scope
from answerseal._model.value import Value
from answerseal.grants import GrantVerifier

_KINDS: dict[str, type[Value]] = {
    "occurrence": Occurrence,
    "question": Question,
    "call": ToolCall,
    "decision": Decision,
    "responder": Responder,
    "scope": Scope,
}
# By operation: the members that are its arguments after the artifact, in order.
_EXPECTS = {
    "verify_answer_token": ("occurrence", "question"),
    "verify_approval_token": ("occurrence", "call"),
    "verify_answer": ("occurrence", "question"),
    "verify_approval": ("occurrence", "call"),
    "audit_decision": ("occurrence", "call"),
    "verify_responder_assertion": ("occurrence", "call", "decision", "responder"),
    "audit_grant": ("occurrence", "scope"),
}
_REQUIRED = {operation: ("operation", "artifact", *names) for operation, names in _EXPECTS.items()}
_REQUIRED["audit_grant_use"] = ("operation", "occurrence", "call", "grants")
_OPERATIONS = tuple(_REQUIRED)
_EVIDENCE = {
    "audit_decision": ("approved_call", "assertion", "edge_key"),
    "audit_grant": ("assertion", "edge_key"),
}

_ASSERTION_UNCHECKED = "the record names an edge, whose assertion was not given and so not checked"


class Passed(NamedTuple):
    """What the line's operation returned, the approved call if the line has one, and any notes."""

    result: Any
    approved_call: ToolCall | None
    notes: list[str]


@dataclass
class RecordChecker:
    """Holds public keys and a number only, so that it can be sent to another process."""

    keys: KeySet
    edge_key: EdgePublicKey | None
    leeway: int

    @cached_property
    def _verifier(self) -> Verifier:
        return Verifier(self.keys, leeway=self.leeway)

    @cached_property
    def _grant_verifier(self) -> GrantVerifier:
        return GrantVerifier(self.keys, leeway=self.leeway)

    def __getstate__(self) -> dict[str, Any]:
        return {"keys": self.keys, "edge_key": self.edge_key, "leeway": self.leeway}

    def __call__(self, lines: list[ExportLine]) -> tuple[int, list[Finding]]:
        """How many lines there were, and the failures and notes among them."""
        findings: list[Finding] = []
        for line in lines:
            try:
                for note in self.check(line.parse()).notes:
                    findings.append(Finding(line.number, None, note))
            except (InvalidInputError, VerificationError) as error:
                findings.append(Finding.of(line.number, error))
            except MemoryError:
                too_large = InvalidInputError("line", TOO_LARGE_FOR_MEMORY)
                findings.append(Finding.of(line.number, too_large))
        return len(lines), findings

    def check(self, line: dict[str, Any]) -> Passed:
        operation = _operation(line)
        if operation == "audit_grant_use":
            at, call = (_value(line, name, name) for name in ("occurrence", "call"))
            use = grants.check_use(self._grant_verifier, at, call, line["grants"])
            return Passed(use, None, [])
        artifact = _text(line, "artifact")
        expected = [_value(line, name, name) for name in _EXPECTS[operation]]
        if operation == "audit_decision":
            return self._audit(line, artifact, *expected)
        if operation == "audit_grant":
            return self._audit_grant(line, artifact, *expected)
        if operation != "verify_responder_assertion":
            result = getattr(self._verifier, operation)(artifact, *expected)
        elif self.edge_key is None:
            # Nothing vouches for a key in the line itself: a forger would supply their own.
            raise InvalidInputError("operation", f"{operation} needs --edge-key")
        else:
            edge = EdgeVerifier(self.edge_key, leeway=self.leeway)
            result = edge.verify_responder_assertion(artifact, *expected)
        return Passed(result, None, [])

    def _audit(self, line: dict[str, Any], record: str, at: Occurrence, call: ToolCall) -> Passed:
        approved = None
        if line.get("approved_call") is not None:
            approved = _value(line, "approved_call", "call")
        assertion, key = _vouching(line)

        audited = self._verifier.audit_decision(record, at, call, approved_call=approved)
        _check_named(key, audited.edge_kid)
        if (
            audited.edited and approved is None
        ):  # Without the edited call, a reader would take this for an approval of `call`.
            problem = "the record approves edited arguments, and the line lacks its approved_call"
            raise VerificationError("wrong_request", problem)
        notes = []
        if assertion is not None:
            self._check_assertion(assertion, key, audited, approved)
        elif audited.edge_kid is not None:
            notes.append(_ASSERTION_UNCHECKED)
        return Passed(audited, approved, notes)

    def _audit_grant(self, line: dict[str, Any], text: str, at: Occurrence, scope: Scope) -> Passed:
        assertion, key = _vouching(line)
        given = grants.check_grant(self._grant_verifier, text, at, scope)
        _check_named(key, given.grant.edge_kid)
        if assertion is not None:
            grants.check_assertion(assertion, key, given, self.leeway)
        is_unchecked = assertion is None and given.grant.edge_kid is not None
        return Passed(given, None, [_ASSERTION_UNCHECKED] if is_unchecked else [])

    def _check_assertion(
        self,
        assertion: str,
        key: EdgePublicKey | None,
        record: AuditedDecision,
        approved: ToolCall | None,
    ) -> None:
        # A record that names an edge has a responder, so only a missing key gets past here.
        if key is None or record.responder is None:
            raise InvalidInputError("edge_key", "is needed to check the assertion")
        args = None if approved is None else approved.args_json
        decision = Decision(record.verdict, args=args, reason=record.reason)
        then = EdgeVerifier(key, clock=lambda: record.issued_at, leeway=self.leeway)
        try:
            then.verify_responder_assertion(
                assertion, record.occurrence, record.proposed, decision, record.responder
            )
        except VerificationError as error:
            raise VerificationError(error.code, f"in the assertion: {error.detail}") from None


def _vouching(line: dict[str, Any]) -> tuple[str | None, EdgePublicKey | None]:
    key = None if line.get("edge_key") is None else EdgePublicKey.from_dict(line["edge_key"])
    return None if line.get("assertion") is None else _text(line, "assertion"), key


def _check_named(key: EdgePublicKey | None, edge_kid: str | None) -> None:
    """The server's signature over the kid is what makes the line's own key worth trusting."""
    if key is not None and key.kid != edge_kid:
        raise VerificationError("unknown_key", "edge_key is not the key that the record names")


def _operation(line: dict[str, Any]) -> str:
    """The line's operation, given that it has that operation's members and no others."""
    operation = fields.one_of("operation", line.get("operation"), _OPERATIONS)
    required = _REQUIRED[operation]
    known = (*required, *_EVIDENCE.get(operation, ()), "meta")
    for name in line:
        if name not in known:
            problem = f"has an unknown member {quoted(name)}; {operation} takes {', '.join(known)}"
            raise InvalidInputError("line", problem)
    for name in required:
        if name not in line:
            raise InvalidInputError(name, "is missing")
    if not isinstance(line.get("meta", {}), dict):
        raise fields.wrong_type("meta", "an object", line["meta"])
    return operation


def _text(line: dict[str, Any], name: str) -> str:
    if not isinstance(line[name], str):
        raise fields.wrong_type(name, "a string", line[name])
    return trim(line[name])


def _value(line: dict[str, Any], name: str, kind: str) -> Any:
    try:
        return _KINDS[kind].from_dict(line[name])
    except InvalidInputError as error:
        path = name if error.field == kind else f"{name}.{error.field}"
        raise InvalidInputError(path, error.problem) from None
