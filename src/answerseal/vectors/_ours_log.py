"""This library's side of the operations on the log."""

from answerseal import _limits
from answerseal._format import log
from answerseal._model import Occurrence, fields
from answerseal._verification.key_set import KeySet
from answerseal.log import KeptCheckpoint, LogVerifier
from answerseal.vectors._schema import Json


def origin(given: Json) -> Json:
    store_id, tenant_id = (
        fields.text(n, given[n], _limits.ID_BYTES) for n in ("store_id", "tenant_id")
    )
    return {"origin": log.origin(store_id, tenant_id)}


def entry(given: Json) -> Json:
    assertion, votes = given["assertion"], fields.sequence("votes", given["votes"], _limits.VOTES)
    encoded = log.decision_entry(
        fields.one_of("kind", given["kind"], ("answer", "approval", "grant")),
        fields.integer("time", given["time"], 0, log.MAX_SIZE),
        bytes.fromhex(Occurrence.from_dict(given["occurrence"]).id),
        _artifact("record", given["record"]),
        None if assertion is None else _artifact("assertion", assertion),
        [_artifact("votes", vote) for vote in votes],
    )
    return {"entry": encoded.hex(), "leaf_hash": log.leaf_hash(encoded).hex()}


def verify(operation: str, given: Json) -> Json:
    verifier = LogVerifier(KeySet.from_dict(given["keys"]), origin=given["origin"])
    text, more = given["artifact"], {}
    if operation == "verify_inclusion":
        at = Occurrence.from_dict(given["occurrence"])
        logged = verifier.verify_inclusion(text, at, given["record"])
        latest, more = logged.checkpoint, {"index": logged.index, "time": logged.time}
    elif operation == "verify_consistency":
        told = fields.instance("kept", given["kept"], dict)
        kept = KeptCheckpoint(given["origin"], told["size"], _bytes("kept.root", told["root"]))
        proof = [_bytes("proof", node) for node in fields.instance("proof", given["proof"], list)]
        latest = verifier.verify_consistency(text, kept, proof)
    else:
        latest = verifier.verify_checkpoint(text)
    return {"kid": latest.kid, "size": latest.size, "root": latest.root.hex(), **more}


def _artifact(field: str, value: object) -> str:
    return fields.text(field, value, _limits.ARTIFACT_CHARS)


def _bytes(field: str, value: object) -> bytes:
    try:
        return bytes.fromhex(fields.instance(field, value, str))
    except ValueError:
        raise fields.wrong_type(field, "hex", value) from None
