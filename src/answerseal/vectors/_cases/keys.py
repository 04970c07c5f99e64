"""Section 6 and step 4: reading public keys, and what each may vouch for."""

from collections.abc import Iterator, Sequence

from nacl.bindings import crypto_core_ed25519_add as add

from answerseal.vectors._cases.signatures import IDENTITY, ODD_IDENTITIES, PRIME, TORSION, little
from answerseal.vectors._draft import HISTORY, drafts
from answerseal.vectors._parts import Key, accepted, base64url, jwk, refused, unused_bit
from answerseal.vectors._schema import INVALID, Json

_FOREIGN = [
    {"kty": "RSA", "n": "sXch", "e": "AQAB"},
    {"kty": "OKP", "crv": "X25519", "x": base64url(little(9))},
    {"kty": "OKP", "crv": "Ed448", "x": base64url(bytes(57))},
    {"kty": "future"},
]


def cases(seed: str) -> Iterator[Json]:
    key, other = Key(seed, "signer"), Key(seed, "stranger")
    yield from _sets(key, other)
    yield from _shapes(key, other)
    yield from _edge_keys(key, other)
    for name, bad in _unusable(other).items():
        yield _refused(name, keys=[key.jwk, bad])
        yield refused(name, "read_edge_key", {"key": {"edge_key": bad}}, INVALID)
    yield from _standing(seed, key, other)


def _read(
    name: str,
    given: Json,
    live: Sequence[Key] = (),
    retired: Sequence[Key] = (),
    revoked: Sequence[Key] = (),
) -> Json:
    standings = {"live": live, "retired": retired, "revoked": revoked}
    result = {standing: sorted(key.kid for key in keys) for standing, keys in standings.items()}
    first = [*live, *retired, *revoked][0]
    return accepted(name, "read_key_set", {"keys": given}, result, first.trace)


def _refused(name: str, **given: object) -> Json:
    return refused(name, "read_key_set", {"keys": given}, INVALID)


def _sets(key: Key, other: Key) -> Iterator[Json]:
    a, b = key.jwk, other.jwk
    written = a | {"kid": key.kid, "alg": "EdDSA", "use": "sig"}
    yield _read("as-written", {"keys": [written], "retired_keys": [], "revoked_kids": []}, [key])
    yield _read("two-live", {"keys": [a, b]}, [key, other])
    yield _read("listed-twice", {"keys": [a, a]}, [key])
    yield _read("stated-kid-ignored", {"keys": [a | {"kid": other.kid}]}, [key])
    yield _read("other-types-passed-over", {"keys": [*_FOREIGN, a]}, [key])
    yield _read("other-use-passed-over", {"keys": [a, b | {"use": "enc"}]}, [key])
    yield _read("live-and-retired", {"keys": [a], "retired_keys": [b]}, [key], [other])
    yield _read("only-retired", {"keys": [], "retired_keys": [a]}, retired=[key])
    yield _read("only-revoked", {"keys": [], "revoked_kids": [key.kid]}, revoked=[key])
    yield _read("retired-before-live", {"keys": [a], "retired_keys": [a]}, retired=[key])
    everywhere = {"keys": [a], "retired_keys": [a], "revoked_kids": [key.kid]}
    yield _read("revoked-before-all", everywhere, revoked=[key])
    yield _refused("empty", keys=[])
    yield _refused("only-other-types", keys=_FOREIGN)
    yield _refused("an-edge-key", edge_key=a)
    yield _refused("private-rsa-key", keys=[a, _FOREIGN[0] | {"d": "AQ"}])
    yield _refused("symmetric-key", keys=[a, {"kty": "oct", "k": "AQ"}])
    yield _refused("private-key-of-other-use", keys=[a, b | {"use": "enc", "d": "AQ"}])
    yield _refused("private-retired-key", keys=[a], retired_keys=[b | {"d": "AQ"}])
    yield _refused("small-order-retired-key", keys=[a], retired_keys=[jwk(IDENTITY)])
    many = {"keys": [a, *[{"kty": "EC"}] * 499], "retired_keys": [{"kty": "EC"}] * 499}
    yield _read("1000-entries", many | {"revoked_kids": [other.kid]}, [key], revoked=[other])
    yield _refused("1001-entries", **many, revoked_kids=[other.kid, key.kid])


def _shapes(key: Key, other: Key) -> Iterator[Json]:
    a = key.jwk
    ignored = a | {"alg": "RS256", "key_ops": ["encrypt"], "note": None}
    yield _read("other-members-ignored", {"keys": [ignored], "note": None}, [key])
    yield _read("padding-ignored", {"keys": [a | {"x": a["x"] + "="}]}, [key])
    yield _read("passed-over-unchecked", {"keys": [a, jwk(IDENTITY) | {"use": "enc"}]}, [key])
    yield _read("null-use-passed-over", {"keys": [a, other.jwk | {"use": None}]}, [key])
    odd = unused_bit(key.kid)
    result = {"live": [key.kid], "retired": [], "revoked": [odd]}
    given = {"keys": {"keys": [a], "revoked_kids": [odd]}}
    yield accepted("revoked-kid-with-unused-bit", "read_key_set", given, result, key.trace)
    shapes: dict[str, Json] = {
        "keys-an-object": {"keys": a},
        "retired_keys-null": {"retired_keys": None},
        "revoked_kids-null": {"revoked_kids": None},
        "revoked_kids-a-string": {"revoked_kids": other.kid},
        "jwk-null": {"keys": [a, None]},
        "jwk-an-array": {"keys": [a, []]},
        "with-an-edge_key": {"edge_key": other.jwk},
        "revoked-kid-short": {"revoked_kids": [other.kid[:42]]},
        "revoked-kid-padded": {"revoked_kids": [other.kid + "="]},
        "revoked-kid-with-plus": {"revoked_kids": [other.kid[:42] + "+"]},
        "revoked-kid-a-number": {"revoked_kids": [1]},
        "1001-entries-with-repeats": {"revoked_kids": [other.kid] * 2, "keys": [a, *[{}] * 998]},
    }
    for name, members in shapes.items():
        yield _refused(name, **{"keys": [a]} | members)
    yield _refused("keys-absent", retired_keys=[a])


def _edge_keys(key: Key, other: Key) -> Iterator[Json]:
    for name, given in {"bare": key.jwk, "stated-kid": key.jwk | {"kid": other.kid}}.items():
        yield accepted(
            name, "read_edge_key", {"key": {"edge_key": given}}, {"kid": key.kid}, key.trace
        )
    wrong: dict[str, Json] = {
        "a-key-set": {"keys": [key.jwk]},
        "other-type": {"edge_key": _FOREIGN[1]},
        "other-use": {"edge_key": key.jwk | {"use": "enc"}},
    }
    for name, given in wrong.items():
        yield refused(name, "read_edge_key", {"key": given}, INVALID)


def _unusable(key: Key) -> dict[str, Json]:
    points = {
        "identity": IDENTITY,
        **{f"identity-{name}": odd for name, odd in ODD_IDENTITIES.items()},
        **{f"small-order-{i}": small for i, small in TORSION.items()},
        **{f"mixed-order-{i}": add(key.public, small) for i, small in TORSION.items()},
        "off-the-curve": little(2),
        "y-above-p": little(PRIME + 3),
        "31-bytes": key.public[:31],
        "33-bytes": key.public + b"\0",
    }
    return {name: jwk(point) for name, point in points.items()} | {
        "x-with-unused-bit": key.jwk | {"x": unused_bit(key.jwk["x"])},
        "no-x": {"kty": "OKP", "crv": "Ed25519"},
        "private-key": key.jwk | {"d": base64url(key.private)},
    }


def _standing(seed: str, key: Key, other: Key) -> Iterator[Json]:
    for each in drafts(seed):
        yield each.trusting(other).refused("unknown", "unknown_key")
        posing = other.jwk | {"kid": key.kid}
        yield each.holding(posing).refused("stated-kid-finds-nothing", "unknown_key")
        if not each.takes("keys"):
            continue
        both = each.telling(keys={"keys": [other.jwk, key.jwk]})
        yield both.accepted("second-of-two")
        yield both.labelled(kid=other.kid.encode()).refused("kid-of-the-other", "bad_signature")
        retired = each.telling(keys={"keys": [other.jwk], "retired_keys": [key.jwk]})
        if each.operation in HISTORY:
            yield retired.accepted("retired")
        else:
            yield retired.refused("retired", "retired_key")
        revoked: dict[str, Json] = {
            "revoked": {"keys": [other.jwk]},
            "revoked-though-live": {"keys": [key.jwk]},
            "revoked-though-retired": {"keys": [], "retired_keys": [key.jwk]},
        }
        for name, keys in revoked.items():
            yield each.telling(keys=keys | {"revoked_kids": [key.kid]}).refused(name, "revoked_key")
