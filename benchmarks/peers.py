"""Other libraries on the same job: from token text and four ids to a checked binding and expiry.

Each has its key loaded beforehand and uses its library's own checks of expiry and audience. The
ids travel as plain claims, which spares the peers the hashing that answerseal does.
"""

import json
import os
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import UTC, datetime, timedelta

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.workload import ARGUMENTS, CALL, QUESTION, Contender

AUDIENCE = "answer-token"
REQUEST = urlsafe_b64encode(QUESTION._digest).decode().rstrip("=")


class WrongBinding(Exception):
    pass


def _pems():
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    return (
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo),
    )


def _claims(ids, ttl):
    now = int(time.time())
    return {"aud": AUDIENCE, "iat": now, "exp": now + ttl, "for": [*ids, 0, REQUEST]}


def pyjwt(ttl):
    import jwt

    private = Ed25519PrivateKey.generate()
    public, decode = private.public_key(), jwt.PyJWT({"require": ["exp"]}).decode

    def check(token, *ids):
        if decode(token, public, ["EdDSA"], audience=AUDIENCE)["for"] != [*ids, 0, REQUEST]:
            raise WrongBinding

    return Contender(lambda *ids: jwt.encode(_claims(ids, ttl), private, "EdDSA"), check)


def joserfc(ttl):
    from joserfc import jws, jwt
    from joserfc.jwk import OKPKey

    private, public = map(OKPKey.import_key, _pems())
    # joserfc warns on every use of the older name "EdDSA", which would slow it down.
    registry = jws.JWSRegistry(algorithms=["Ed25519"])
    rules = {"aud": {"essential": True, "value": AUDIENCE}, "exp": {"essential": True}}
    validate = jwt.JWTClaimsRegistry(**rules).validate

    def mint(*ids):
        return jwt.encode({"alg": "Ed25519"}, _claims(ids, ttl), private, registry=registry)

    def check(token, *ids):
        claims = jwt.decode(token, public, registry=registry).claims
        validate(claims)
        if claims["for"] != [*ids, 0, REQUEST]:
            raise WrongBinding

    return Contender(mint, check)


def pyseto(ttl):
    from pyseto import Key, Paseto

    private, public = (Key.new(4, "public", pem) for pem in _pems())
    paseto = Paseto.new()

    def mint(*ids):
        expiry = (datetime.now(UTC) + timedelta(seconds=ttl)).isoformat(timespec="seconds")
        claims = {"aud": AUDIENCE, "exp": expiry, "for": [*ids, 0, REQUEST]}
        return paseto.encode(private, claims, serializer=json).decode()

    def check(token, *ids):
        claims = paseto.decode(public, token, deserializer=json, aud=AUDIENCE).payload
        if claims["for"] != [*ids, 0, REQUEST]:
            raise WrongBinding

    return Contender(mint, check)


def python_cwt(ttl):
    import cwt

    private, public = (cwt.COSEKey.from_pem(pem, kid="1") for pem in _pems())
    context, digest = cwt.CWT.new(), QUESTION._digest
    aud, exp, iat, binding = 3, 4, 6, -70001

    def mint(*ids):
        now = int(time.time())
        claims = {aud: AUDIENCE, iat: now, exp: now + ttl, binding: [*ids, 0, digest]}
        return urlsafe_b64encode(context.encode(claims, private)).decode()

    def check(token, *ids):
        claims = context.decode(urlsafe_b64decode(token), public)
        if claims[aud] != AUDIENCE or claims[binding] != [*ids, 0, digest]:
            raise WrongBinding

    return Contender(mint, check)


def biscuit(ttl):
    from biscuit_auth import AuthorizerBuilder, Biscuit, BiscuitBuilder, KeyPair, Rule

    pair = KeyPair()
    public = pair.public_key
    query = Rule("found($a, $b, $c, $d, $i, $r, $e) <- answer_token($a, $b, $c, $d, $i, $r, $e)")
    builder = AuthorizerBuilder()
    limits = builder.limits()
    limits.max_time = timedelta(seconds=5)  # the default, 1 ms, fails on a busy machine
    builder.set_limits(limits)

    def mint(*ids):
        terms = dict(zip("abcd", ids, strict=True), r=REQUEST, e=int(time.time()) + ttl)
        code = "answer_token({a}, {b}, {c}, {d}, 0, {r}, {e});"
        return BiscuitBuilder(code, terms).build(pair.private_key).to_base64()

    # A query parsed once is quicker than a policy parsed for each token's ids.
    def check(token, *ids):
        [fact] = builder.build(Biscuit.from_base64(token, public)).query(query)
        *binding, expires_at = fact.terms
        if binding != [*ids, 0, REQUEST] or time.time() >= expires_at:
            raise WrongBinding

    return Contender(mint, check)


def tenuo(ttl):
    """An approval of a call, which is hashed each time. The ids stand in for a warrant's id."""
    import tenuo_core

    key = tenuo_core.SigningKey.generate()
    trusted = [key.public_key]

    def request_hash(ids):
        return tenuo_core.py_compute_request_hash(":".join(ids), CALL.name, ARGUMENTS)

    def check(approval, *ids):
        read = tenuo_core.SignedApproval.from_bytes(approval)
        tenuo_core.verify_approvals(request_hash(ids), [read], trusted)

    return Contender(lambda *ids: tenuo_approval(request_hash(ids), key, ttl), check)


def tenuo_approval(request_hash, key, ttl):
    """The bytes of an approval that expires `ttl` seconds from now."""
    from tenuo_core import ApprovalPayload, SignedApproval

    expires_at = int(time.time()) + ttl
    payload = ApprovalPayload(
        request_hash, os.urandom(16), "U042QX9ZK", expires_at - 3600, expires_at
    )
    return SignedApproval.create(payload, key).to_bytes()


def itsdangerous(ttl):
    from itsdangerous import URLSafeTimedSerializer

    serializer = URLSafeTimedSerializer(os.urandom(32), salt=AUDIENCE)

    def check(token, *ids):
        if serializer.loads(token, max_age=ttl) != [*ids, 0, REQUEST]:
            raise WrongBinding

    return Contender(lambda *ids: serializer.dumps([*ids, 0, REQUEST]), check)


def itsdangerous_signer(ttl):
    """The least that itsdangerous can do. Joining ids is safe only if none holds the separator."""
    from itsdangerous import TimestampSigner

    signer = TimestampSigner(os.urandom(32), salt=AUDIENCE)

    def check(token, *ids):
        if signer.unsign(token, max_age=ttl) != ":".join((*ids, "0", REQUEST)).encode():
            raise WrongBinding

    return Contender(lambda *ids: signer.sign(":".join((*ids, "0", REQUEST))).decode(), check)


SIGNED = {
    "PyJWT": pyjwt,
    "joserfc": joserfc,
    "pyseto": pyseto,
    "python-cwt": python_cwt,
    "biscuit-python": biscuit,
}
MACS = {"itsdangerous": itsdangerous, "itsdangerous, signer only": itsdangerous_signer}


def prove_it_checks(name, make, ids):
    """Raise unless the peer refuses each changed id, another key's token and an expired token."""
    live, stale = make(3600), make(-3600)
    token = live.mint(*ids)
    live.check(token, *ids)
    wrong = [(live, token, (*ids[:i], "other", *ids[i + 1 :])) for i in range(len(ids))]
    wrong += [(live, make(3600).mint(*ids), ids), (stale, stale.mint(*ids), ids)]
    for peer, offered, expected in wrong:
        must_refuse(name, peer.check, offered, *expected)


def must_refuse(name, check, *arguments):
    try:
        check(*arguments)
    except Exception:  # each library has its own errors
        return
    raise AssertionError(f"{name} accepted what it must refuse")
