"""An Ed25519 key in AWS KMS. Calling it needs the `[aws]` extra."""

import os
import re
import threading
from typing import Any

from answerseal._encoding.display import printable
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._verification.key_set import KeysUnavailableError

__all__ = ["KmsBackend"]

_KEY_SPEC, _ALGORITHM = "ECC_NIST_EDWARDS25519", "ED25519_SHA_512"
# DER has one spelling, so every Ed25519 SubjectPublicKeyInfo (RFC 8410) is this and the key.
_SPKI_PREFIX = bytes.fromhex("302a300506032b6570032100")
_REGION = re.compile(r"arn:[a-z-]+:kms:([a-z0-9-]+):")


class KmsBackend:
    """A `SigningBackend` for a KMS key of spec `ECC_NIST_EDWARDS25519`.

    `key_id` is an ARN, a key id or an alias. `client` is a boto3 KMS client; the default takes its
    credentials from boto3's usual places. Its region is the ARN's, or else boto3's own setting, or
    else `AWS_REGION`. It needs `kms:GetPublicKey` and `kms:Sign`. A failed call raises
    `KeysUnavailableError`.
    """

    max_message_bytes = 4096

    def __init__(self, key_id: str, *, client: Any = None) -> None:
        self._key_id = fields.text("key_id", key_id, 2048, required=True)
        self._client = client
        self._public: bytes | None = None
        self._lock = threading.Lock()

    @property
    def arn(self) -> str:
        """The key's own ARN, even if it was named by an alias."""
        self.public_key()
        return self._key_id

    def public_key(self) -> bytes:
        """The 32 raw bytes of the public key. KMS is asked once."""
        if self._public is None:
            reply = self._call("get_public_key")
            spec, der = reply.get("KeySpec"), reply.get("PublicKey", b"")
            if spec != _KEY_SPEC or der[:-32] != _SPKI_PREFIX:
                problem = f"is a KMS key of spec {printable(str(spec))}; make one of {_KEY_SPEC}"
                raise InvalidInputError("key_id", problem)
            # An alias can be pointed at another key, so from here on the key itself is named.
            self._key_id = reply["KeyId"]
            self._public = bytes(der[-32:])
        return self._public

    def sign(self, message: bytes) -> bytes:
        """The signature of `message`, which has at most 4,096 bytes."""
        reply = self._call("sign", Message=message, MessageType="RAW", SigningAlgorithm=_ALGORITHM)
        return bytes(reply["Signature"])

    def _call(self, operation: str, **parameters: object) -> Any:
        try:
            import boto3.session  # type: ignore[import-untyped]
            from botocore.exceptions import (  # type: ignore[import-untyped]
                BotoCoreError,
                ClientError,
            )
        except ModuleNotFoundError:
            problem = "a key in AWS KMS needs boto3; install answerseal with its [aws] extra"
            raise InvalidInputError("keyring", problem) from None
        try:
            client = self._connect(boto3.session.Session)
            return getattr(client, operation)(KeyId=self._key_id, **parameters)
        except ClientError as error:
            cause = str(error.response.get("Error", {}).get("Code"))
        except BotoCoreError as error:
            cause = type(error).__name__
        raise KeysUnavailableError(printable(f"AWS KMS {operation} on {self._key_id}: {cause}"))

    def _connect(self, new_session: Any) -> Any:
        with self._lock:
            if self._client is None:
                from botocore.config import Config  # type: ignore[import-untyped]

                # Someone is waiting on each signature, and botocore's own time-outs are 60 s.
                retries = {"mode": "standard", "total_max_attempts": 3}
                config = Config(connect_timeout=3, read_timeout=5, retries=retries)
                session = new_session()
                self._client = session.client("kms", self._region(session), config=config)
            return self._client

    def _region(self, session: Any) -> str:
        if in_arn := _REGION.match(self._key_id):
            return in_arn[1]
        # The AWS command line reads AWS_REGION, and boto3 does not.
        region: str | None = session.region_name or os.environ.get("AWS_REGION")
        if not region:
            problem = "no region is set; set AWS_REGION, or name the key by its ARN"
            raise KeysUnavailableError(printable(f"AWS KMS key {self._key_id}: {problem}"))
        return region

    def __repr__(self) -> str:
        return f"<KmsBackend {printable(self._key_id)}>"
