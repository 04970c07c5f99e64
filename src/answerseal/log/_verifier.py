"""Verification of checkpoints and proofs. Step numbers are those of docs/format.md."""

from collections.abc import Sequence

from answerseal import _limits
from answerseal._encoding import base64url
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import log, merkle
from answerseal._format.checkpoint import Head, Signature, key_hash, read_checkpoint, read_proof
from answerseal._model import Occurrence, fields
from answerseal._verification import ed25519
from answerseal._verification.key_set import KeySet, KeySource, current_keys
from answerseal.log._values import (
    KeptCheckpoint,
    VerifiedCheckpoint,
    VerifiedInclusion,
    checked_origin,
)

_SIGNATURE_SIZE = 64


class LogVerifier:
    """Checks what the server says of the log named `origin`. It keeps no state and is thread-safe.

    Every method returns a frozen value, or raises `VerificationError` for a bad checkpoint or
    proof and `InvalidInputError` for a bad argument.
    """

    def __init__(self, keys: KeySet | KeySource, *, origin: str) -> None:
        if not isinstance(keys, KeySet | KeySource):
            raise fields.wrong_type("keys", "a KeySet, such as keyring.public_keys()", keys)
        self._keys = keys
        self._origin = checked_origin(origin)

    def verify_checkpoint(self, checkpoint: str) -> VerifiedCheckpoint:
        """Check that the server signed this checkpoint of this log. Retired keys count.

        A checkpoint has no date. Only `verify_consistency` shows that it is not an old one.
        """
        if not isinstance(checkpoint, str):
            raise fields.wrong_type("checkpoint", "a string", checkpoint)
        head, signatures = read_checkpoint(checkpoint)  # steps 1 and 2
        if head.origin != self._origin:  # step 3
            raise VerificationError("wrong_log", self._name_other_log(head.origin))

        known = self._keys_by_hash()  # step 4
        ours = [line for line in signatures if line.name == head.origin and line.key_hash in known]
        if not ours:
            problem = "no live or retired key in the key set signed the checkpoint"
            raise VerificationError("unknown_key", problem)

        kids = [_signer(head, line, known[line.key_hash]) for line in ours]  # step 5
        return VerifiedCheckpoint(*head, kids[0], checkpoint)

    def verify_consistency(
        self, checkpoint: str, kept: KeptCheckpoint | VerifiedCheckpoint, proof: Sequence[bytes]
    ) -> VerifiedCheckpoint:
        """Check `checkpoint`, and that its log starts with exactly the entries of `kept`.

        `proof` is the hashes that the server gives for the two sizes.
        """
        if not isinstance(kept, KeptCheckpoint | VerifiedCheckpoint):
            raise fields.wrong_type("kept", "a KeptCheckpoint or a VerifiedCheckpoint", kept)
        if kept.origin != self._origin:
            raise InvalidInputError("kept", "is a checkpoint of another log than the verifier's")
        hashes = fields.sequence("proof", proof, log.PROOF_HASHES)
        if not all(isinstance(node, bytes) for node in hashes):
            raise InvalidInputError("proof", "must be a list of hashes, each as bytes")

        latest = self.verify_checkpoint(checkpoint)
        if latest.size < kept.size:  # step 6
            sizes = f"{latest.size:,}, and the kept checkpoint's is {kept.size:,}"
            raise VerificationError("not_consistent", f"the log went back: its size is {sizes}")
        if not merkle.extends(kept.size, kept.root, latest.size, latest.root, hashes):
            problem = f"the log does not extend the kept checkpoint of size {kept.size:,}"
            raise VerificationError("not_consistent", problem)
        return latest

    def verify_inclusion(
        self, proof: str, occurrence: Occurrence, record: str
    ) -> VerifiedInclusion:
        """Check that the log holds exactly `record`, which may be a grant, for this occurrence.

        This does not read the record: `Verifier` does that.
        """
        fields.instance("occurrence", occurrence, Occurrence)
        if not self._origin.endswith(log.tenant_digest(occurrence.tenant_id)):
            raise InvalidInputError("occurrence", "is of another tenant than the verifier's log")
        record = fields.text("record", record, _limits.ARTIFACT_CHARS)
        if not isinstance(proof, str):
            raise fields.wrong_type("proof", "a string", proof)

        raw, index, hashes, checkpoint = read_proof(proof)
        latest = self.verify_checkpoint(checkpoint)
        if not merkle.includes(log.leaf_hash(raw), index, latest.size, latest.root, hashes):
            problem = "the proof does not lead from its entry to the checkpoint's root"
            raise VerificationError("not_included", problem)  # step 6

        entry = log.read_entry(raw)  # step 7
        if not isinstance(entry, log.DecisionEntry) or entry.occurrence_id.hex() != occurrence.id:
            problem = "the entry is not that of a record or a grant at this occurrence"
            raise VerificationError("wrong_occurrence", problem)  # step 8
        if entry.record_digest != log.record_digest(record):
            problem = "the log holds another record for this occurrence"
            raise VerificationError("wrong_request", problem)  # step 9
        return VerifiedInclusion(occurrence, index, entry.time, latest)

    def _keys_by_hash(self) -> dict[bytes, dict[str, bytes]]:
        """The live and retired keys, by key hash and then by kid. Two keys may share a hash."""
        jwks = current_keys(self._keys).to_dict()
        known: dict[bytes, dict[str, bytes]] = {}
        for jwk in jwks["keys"] + jwks["retired_keys"]:
            public = base64url.decode(jwk["x"])
            known.setdefault(key_hash(self._origin, public), {})[jwk["kid"]] = public
        return known

    def _name_other_log(self, origin: str) -> str:
        if not log.ORIGIN.fullmatch(origin):
            return "the checkpoint is not of an answerseal log"
        same_store = origin.rpartition("/")[0] == self._origin.rpartition("/")[0]
        return f"the checkpoint is of another {'tenant' if same_store else 'store'}'s log"


def _signer(head: Head, line: Signature, keys: dict[str, bytes]) -> str:
    """The kid of the one among `keys` that made this signature."""
    if len(line.signature) == _SIGNATURE_SIZE:
        for kid, public in keys.items():
            if ed25519.holds(line.signature + head.text().encode(), public):
                return kid
    raise VerificationError("bad_signature", "the checkpoint's signature does not hold")
