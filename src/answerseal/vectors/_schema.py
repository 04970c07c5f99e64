"""The operations, and the members that a case may have. Anything else is refused."""

from collections.abc import Collection
from typing import Any, NamedTuple, TypeAlias, get_args

from answerseal._encoding.display import quoted
from answerseal._errors import Code, InvalidInputError

Json: TypeAlias = dict[str, Any]

INVALID = "invalid_input"
CODES = (*get_args(Code), INVALID)


class Operation(NamedTuple):
    inputs: tuple[str, ...]
    results: tuple[str, ...]
    domain: str | None


def _operation(inputs: str, results: str, domain: str | None = None) -> Operation:
    return Operation(tuple(inputs.split()), tuple(results.split()), domain)


_SIGNED = "artifact now leeway occurrence"
_LIVE = "kid issued_at expires_at"
_DECIDED = f"{_LIVE} edited reason responder edge_kid"
_GRANTED = f"{_LIVE} occurrence_id responder edge_kid"
_LOGGED = "artifact keys origin"
_HEAD = "kid size root"

OPERATIONS = {
    "verify_answer_token": _operation(f"{_SIGNED} keys question", _LIVE, "answer-token"),
    "verify_approval_token": _operation(f"{_SIGNED} keys call", _LIVE, "approval-token"),
    "verify_answer": _operation(
        f"{_SIGNED} keys question", "kid issued_at state indices text responder", "answer"
    ),
    "verify_approval": _operation(f"{_SIGNED} keys call", _DECIDED, "approval"),
    "audit_decision": _operation(
        f"{_SIGNED} keys call approved_call", f"{_DECIDED} verdict", "approval"
    ),
    "verify_responder_assertion": _operation(
        f"{_SIGNED} key call decision responder", _LIVE, "responder-assertion"
    ),
    # This operation takes passkey votes as well.
    "verify_vote": _operation(
        f"{_SIGNED} policy call", f"{_LIVE} approver verdict reason responder", "vote"
    ),
    "verify_quorum": _operation("votes now leeway occurrence policy call", "approvers"),
    "verify_compact_token": _operation(
        "artifact now private_keys occurrence question call", "kid expires_at"
    ),
    "occurrence_id": _operation("occurrence", "occurrence_id"),
    "question_digest": _operation("question", "question_digest"),
    "call_digest": _operation("call", "canonical_args call_digest"),
    "read_key_set": _operation("keys", "live retired revoked"),
    "read_edge_key": _operation("key", "kid"),
    "read_policy": _operation("policy", "threshold approvers passkey_ids"),
    "verify_checkpoint": _operation(_LOGGED, _HEAD),
    "verify_consistency": _operation(f"{_LOGGED} kept proof", _HEAD),
    "verify_inclusion": _operation(f"{_LOGGED} occurrence record", f"{_HEAD} index time"),
    "log_origin": _operation("store_id tenant_id", "origin"),
    "log_entry": _operation("kind time occurrence record assertion votes", "entry leaf_hash"),
    "scope_digest": _operation("scope", "scope_digest"),
    "verify_grant": _operation("artifact now leeway keys scope", _GRANTED, "grant"),
    "audit_grant": _operation("artifact now leeway keys scope", _GRANTED, "grant"),
    "verify_grant_assertion": _operation(
        f"{_SIGNED} key scope seconds responder", _LIVE, "grant-assertion"
    ),
}

# Each operation is in exactly one profile.
PROFILES = {
    "tokens": ("verify_answer_token", "verify_approval_token"),
    "values": ("occurrence_id", "question_digest", "call_digest", "read_key_set"),
    "records": ("verify_answer", "verify_approval", "audit_decision"),
    "votes": ("read_policy", "verify_vote", "verify_quorum"),
    "log": (
        *("log_origin", "log_entry"),
        *("verify_checkpoint", "verify_consistency", "verify_inclusion"),
    ),
    "grants": ("scope_digest", "verify_grant", "audit_grant"),
    "server": (
        *("read_edge_key", "verify_compact_token"),
        *("verify_responder_assertion", "verify_grant_assertion"),
    ),
}

_VALUES = {
    "occurrence": ("tenant_id", "conversation_id", "turn_id", "call_id", "index"),
    "question": ("key", "header", "prompt", "options", "multiple", "allow_text", "default"),
    "call": ("name", "args"),
    "approved_call": ("name", "args"),
    "decision": ("verdict", "args", "reason"),
    "responder": ("provider", "scope", "external_id", "display_name"),
    "private_keys": ("live", "retired", "revoked"),
    "scope": (
        *("tenant_id", "conversation_id", "tool", "args", "any"),
        *("command", "words", "prefix", "folder"),
    ),
    "kept": ("size", "root"),
}

TRACE = (
    *("private_key", "public_key", "thumbprint_preimage", "thumbprint"),
    *("occurrence_preimage", "occurrence_id", "question_preimage", "question_digest"),
    *("canonical_args", "args_hash", "call_preimage", "call_digest"),
    *("edited_canonical_args", "edited_args_hash", "edited_call_preimage", "edited_call_digest"),
    *("scope_preimage", "scope_digest"),
    *("protected", "external_aad", "payload", "to_be_signed", "signature", "envelope"),
    *("hkdf_info", "compact_key", "head", "mac_input", "mac"),
    *("passkey_preimage", "passkey_id", "challenge_preimage", "challenge"),
    *("authenticator_data", "client_data_json"),
    *("tenant_preimage", "record_preimage", "evidence_preimage", "checkpoint_text", "key_hash"),
)


def members(
    value: object, where: str, required: Collection[str], optional: Collection[str] = ()
) -> Json:
    """`value`, if it is an object with all of `required` and nothing beyond `optional`."""
    if not isinstance(value, dict):
        raise InvalidInputError(where, "must be an object")
    for name in value:
        if name not in required and name not in optional:
            raise InvalidInputError(where, f"has an unknown member {quoted(name)}")
    for name in required:
        if name not in value:
            raise InvalidInputError(where, f'lacks the member "{name}"')
    return value


def check_case(value: object, where: str) -> Json:
    """Checks names only. What the members hold is for the implementation to judge."""
    case = members(value, where, ("id", "operation", "input", "expect"), ("trace",))
    if not isinstance(case["id"], str) or not case["id"]:
        raise InvalidInputError(f"{where}.id", "must be text")
    if not isinstance(case["operation"], str) or case["operation"] not in OPERATIONS:
        raise InvalidInputError(f"{where}.operation", "must be one of " + ", ".join(OPERATIONS))
    operation = OPERATIONS[case["operation"]]
    _check_input(members(case["input"], f"{where}.input", operation.inputs), f"{where}.input")
    expect = members(case["expect"], f"{where}.expect", (), ("result", "code"))
    if len(expect) != 1:
        raise InvalidInputError(f"{where}.expect", 'must have either "result" or "code"')
    if "result" in expect:
        members(expect["result"], f"{where}.expect.result", operation.results)
    elif expect["code"] not in CODES:
        raise InvalidInputError(f"{where}.expect.code", "must be one of " + ", ".join(CODES))
    members(case.get("trace", {}), f"{where}.trace", (), TRACE)
    return case


def _check_input(given: Json, where: str) -> None:
    for name, names in _VALUES.items():
        if given.get(name) is not None:
            members(given[name], f"{where}.{name}", names)
    options = (given.get("question") or {}).get("options", [])
    if not isinstance(options, list):
        raise InvalidInputError(f"{where}.question.options", "must be a list")
    for i, option in enumerate(options):
        members(option, f"{where}.question.options[{i}]", ("label", "description"))
