"""The checks of a grant's line, and of the line of a call that ran under grants."""

from typing import NamedTuple

from answerseal import (
    EdgePublicKey,
    EdgeVerifier,
    InvalidInputError,
    Occurrence,
    ToolCall,
    VerificationError,
    _limits,
)
from answerseal._files import trim
from answerseal._model import fields
from answerseal._model.scope import scope_at, scopes_of_call
from answerseal._rules import shell
from answerseal.grants import AuditedGrant, GrantVerifier, Scope


class LoggedGrant(NamedTuple):
    occurrence: Occurrence
    grant: AuditedGrant

    @property
    def record(self) -> str:
        return self.grant.record


class LoggedUse(NamedTuple):
    occurrence: Occurrence
    call: ToolCall
    grants: list[AuditedGrant]


def check_grant(verifier: GrantVerifier, text: str, at: Occurrence, scope: Scope) -> LoggedGrant:
    grant = verifier.audit_grant(text, scope_at(scope, at))
    if grant.occurrence_id != at.id:
        raise VerificationError("wrong_occurrence", "the grant was given at another occurrence")
    return LoggedGrant(at, grant)


def check_assertion(
    assertion: str, key: EdgePublicKey | None, given: LoggedGrant, leeway: int
) -> None:
    at, grant = given
    if key is None or grant.responder is None:
        raise InvalidInputError("edge_key", "is needed to check the assertion")
    then = EdgeVerifier(key, clock=lambda: grant.issued_at, leeway=leeway)
    seconds = grant.expires_at - grant.issued_at
    try:
        then.verify_grant_assertion(assertion, at, grant.scope, seconds, grant.responder)
    except VerificationError as error:
        raise VerificationError(error.code, f"in the assertion: {error.detail}") from None


def check_use(verifier: GrantVerifier, at: Occurrence, call: ToolCall, listed: object) -> LoggedUse:
    """Each grant holds, and is for this call. Only the rules know if its line needed others too."""
    grants = []
    for each in fields.sequence("grants", listed, _limits.SCOPES):
        if not isinstance(each, dict) or each.keys() != {"artifact", "scope"}:
            raise InvalidInputError("grants", "must each have an artifact and a scope, and no more")
        text = trim(fields.instance("artifact", each["artifact"], str))
        grants.append(verifier.audit_grant(text, Scope.from_dict(each["scope"])))
    try:
        scopes = scopes_of_call([grant.scope for grant in grants], at, call)
    except InvalidInputError:
        scopes = ()
    if not scopes or not all(_names_a_command(scope, call) for scope in scopes):
        raise VerificationError("wrong_request", "the grants are not for this call")
    return LoggedUse(at, call, grants)


def _names_a_command(scope: Scope, call: ToolCall) -> bool:
    if scope.command is None:
        return True
    line = call.args.get(scope.command)
    commands = shell.split(line) if isinstance(line, str) else None
    size = len(scope.words) if scope.prefix else None
    return any(words[:size] == scope.words for words in commands or ())
