// Node verifies signatures, and @noble/curves makes the point checks that OpenSSL leaves out.

import { createPrivateKey, createPublicKey, verify } from "node:crypto";
import { ed25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberLE } from "@noble/curves/utils.js";

const { Point } = ed25519;

// RFC 8410: the DER that stands before a raw Ed25519 private key.
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

/** The point, or undefined if the bytes are not the canonical encoding of one of large order. */
function largeOrderPoint(bytes) {
  try {
    const point = Point.fromBytes(bytes);
    return point.isSmallOrder() ? undefined : point;
  } catch {
    return undefined;
  }
}

export function isStrongPublicKey(bytes) {
  return largeOrderPoint(bytes)?.isTorsionFree() ?? false;
}

/** Step 5, under a JWK whose point has passed isStrongPublicKey. */
export function signatureHolds(jwk, message, signature) {
  const [r, s] = [signature.subarray(0, 32), signature.subarray(32)];
  return (
    signature.length === 64 &&
    bytesToNumberLE(s) < Point.Fn.ORDER &&
    largeOrderPoint(r) !== undefined &&
    verify(null, message, createPublicKey({ key: jwk, format: "jwk" }), signature)
  );
}

export function publicJwk(privateKey) {
  const der = Buffer.concat([PKCS8_PREFIX, privateKey]);
  const key = createPrivateKey({ key: der, format: "der", type: "pkcs8" });
  return createPublicKey(key).export({ format: "jwk" });
}
