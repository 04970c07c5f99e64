"""This library as an implementation under test. It gets what any other gets, and no more."""

from typing import Any

from answerseal._errors import InvalidInputError, VerificationError
from answerseal._model import Decision, Occurrence, Question, Responder, ToolCall, fields
from answerseal._verification.edge import EdgePublicKey, EdgeVerifier
from answerseal._verification.key_set import KeySet
from answerseal._verification.verifier import Verifier
from answerseal.grants import GrantVerifier, Scope
from answerseal.policy import Policy, PolicyVerifier
from answerseal.signing import Keyring, Signer
from answerseal.signing._key import PrivateKey
from answerseal.vectors import _ours_log
from answerseal.vectors._schema import INVALID, OPERATIONS, Json


def respond(operation: str, given: Json) -> Json:
    try:
        found = _perform(operation, given)
    except InvalidInputError as error:
        return {"code": INVALID, "detail": str(error)}
    except VerificationError as error:
        return {"code": error.code, "detail": error.detail}
    return {"result": {name: found[name] for name in OPERATIONS[operation].results}}


def _perform(operation: str, given: Json) -> Json:
    match operation:
        case "occurrence_id":
            return {"occurrence_id": Occurrence.from_dict(given["occurrence"]).id}
        case "question_digest":
            return {"question_digest": Question.from_dict(given["question"])._digest.hex()}
        case "call_digest":
            call = ToolCall.from_dict(given["call"])
            return {"canonical_args": call.args_json, "call_digest": call._digest.hex()}
        case "scope_digest":
            return {"scope_digest": Scope.from_dict(given["scope"]).id}
        case "read_key_set":
            keys = KeySet.from_dict(given["keys"])
            kids = {"live": keys.kids, "retired": keys.retired_kids, "revoked": keys.revoked_kids}
            return {standing: sorted(listed) for standing, listed in kids.items()}
        case "read_edge_key":
            return {"kid": EdgePublicKey.from_dict(given["key"]).kid}
        case "read_policy":
            policy = Policy.from_dict(given["policy"])
            return {
                "threshold": policy.threshold,
                "approvers": [approver.name for approver in policy.approvers],
                "passkey_ids": [key.id for each in policy.approvers for key in each.passkeys],
            }
        case "log_origin":
            return _ours_log.origin(given)
        case "log_entry":
            return _ours_log.entry(given)
        case "verify_checkpoint" | "verify_consistency" | "verify_inclusion":
            return _ours_log.verify(operation, given)
    verified: Json = _verify(operation, given).to_dict()
    return verified


def _verify(operation: str, given: Json) -> Any:
    settings: Json = {"clock": lambda: given["now"]}
    if given.get("leeway") is not None:
        settings["leeway"] = given["leeway"]
    if "scope" in given:
        return _verify_grant(operation, given, settings)

    request: Question | ToolCall
    if given.get("question") is None:
        request = ToolCall.from_dict(given.get("call", {}))
    else:
        request = Question.from_dict(given["question"])
    offered = given["votes" if operation == "verify_quorum" else "artifact"]
    arguments: list[Any] = [offered, Occurrence.from_dict(given["occurrence"]), request]

    if operation == "verify_compact_token":
        return Signer(_keyring(given["private_keys"]), **settings).verify_compact_token(*arguments)
    if operation == "verify_responder_assertion":
        arguments += Decision.from_dict(given["decision"]), Responder.from_dict(given["responder"])
        edge = EdgeVerifier(EdgePublicKey.from_dict(given["key"]), **settings)
        return edge.verify_responder_assertion(*arguments)
    if "policy" in given:
        counter = PolicyVerifier(Policy.from_dict(given["policy"]), **settings)
        return getattr(counter, operation)(*arguments)
    verify = getattr(Verifier(KeySet.from_dict(given["keys"]), **settings), operation)
    if given.get("approved_call") is not None:
        return verify(*arguments, approved_call=ToolCall.from_dict(given["approved_call"]))
    return verify(*arguments)


def _verify_grant(operation: str, given: Json, settings: Json) -> Any:
    scope = Scope.from_dict(given["scope"])
    if operation != "verify_grant_assertion":
        verifier = GrantVerifier(KeySet.from_dict(given["keys"]), **settings)
        return getattr(verifier, operation)(given["artifact"], scope)
    at, who = Occurrence.from_dict(given["occurrence"]), Responder.from_dict(given["responder"])
    edge = EdgeVerifier(EdgePublicKey.from_dict(given["key"]), **settings)
    return edge.verify_grant_assertion(given["artifact"], at, scope, given["seconds"], who)


def _keyring(held: Json) -> Keyring:
    try:
        live, retired, revoked = (
            [PrivateKey(bytes.fromhex(seed)) for seed in held[standing]]
            for standing in ("live", "retired", "revoked")
        )
        keyring = Keyring._of(live[0], *live[1:], *retired, *revoked)
    except (IndexError, TypeError, ValueError):
        raise fields.wrong_type("private_keys", "lists of 32 bytes in hex", held) from None
    for key in retired:
        keyring.retire(key.kid, force=True)
    for key in revoked:
        keyring.revoke(key.kid)
    return keyring
