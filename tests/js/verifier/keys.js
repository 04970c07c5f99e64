// Section 6. Both readers give { live, retired, revoked }: two maps from kid to JWK, and a set of
// kids. No kid is in more than one.

import { isStrongPublicKey } from "./ed25519.js";
import { MAX_KEY_SET_ENTRIES } from "./limits.js";
import { fromBase64url, isBytes, isKid, isObject, sha256 } from "./notation.js";
import { checkInput } from "./refusal.js";

/** RFC 7638, with the members that RFC 8037 requires. */
export const thumbprint = ({ crv, kty, x }) => sha256(JSON.stringify({ crv, kty, x }));

export function readKeySet(jwks) {
  checkInput(isObject(jwks), "a key set must be an object");
  checkInput(!("edge_key" in jwks), "an edge key never enters a key set");
  const { keys, retired_keys: retiredKeys = [], revoked_kids: revokedKids = [] } = jwks;
  const members = [keys, retiredKeys, revokedKids];
  checkInput(members.every(Array.isArray), "a member of the key set is not a list");
  checkInput(members.flat().length <= MAX_KEY_SET_ENTRIES, `over ${MAX_KEY_SET_ENTRIES} entries`);
  checkInput(revokedKids.every(isKid), "a revoked kid is not 43 base64url characters");

  const revoked = new Set(revokedKids);
  const retired = new Map(readJwks(retiredKeys).filter(([kid]) => !revoked.has(kid)));
  const live = new Map(readJwks(keys).filter(([kid]) => !revoked.has(kid) && !retired.has(kid)));
  checkInput(live.size + retired.size + revoked.size > 0, "no Ed25519 key and no revoked kid");
  return { live, retired, revoked };
}

export function readEdgeKey(document) {
  checkInput(isObject(document), "an edge key must be an object");
  const live = new Map(readJwks([document.edge_key]));
  checkInput(live.size === 1, "edge_key is not an Ed25519 signing key");
  return { live, retired: new Map(), revoked: new Set() };
}

const isSigningKey = ({ kty, crv, use = "sig" }) =>
  kty === "OKP" && crv === "Ed25519" && use === "sig";

/** [kid, JWK] for each Ed25519 signing key in the list. */
function readJwks(list) {
  checkInput(list.every(isObject), "a JWK must be an object");
  checkInput(!list.some((jwk) => "d" in jwk || "k" in jwk), "a key has a private part");
  return list.filter(isSigningKey).map(({ crv, kty, x }) => {
    const point = typeof x === "string" && fromBase64url(x.replace(/=+$/, ""));
    checkInput(isBytes(point, 32), "x is not the base64url of 32 bytes");
    checkInput(isStrongPublicKey(point), "x is not a canonical point of the prime-order subgroup");
    const jwk = { crv, kty, x: point.toString("base64url") };
    return [thumbprint(jwk).toString("base64url"), jwk];
  });
}
