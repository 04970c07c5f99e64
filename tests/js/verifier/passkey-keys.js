// Section 10: a passkey's key, and the one algorithm that its type allows.

import { createPublicKey, verify } from "node:crypto";
import { p256 } from "@noble/curves/nist.js";
import { bytesToNumberBE } from "@noble/curves/utils.js";
import { isStrongPublicKey, signatureHolds } from "./ed25519.js";
import { sameBytes } from "./notation.js";
import { checkInput } from "./refusal.js";

const ALGORITHMS = { ec: es256, ed25519: eddsa, rsa: rs256 };

/** Step 5a under this key, as a function of the message and the signature. */
export function readPasskeyKey(der) {
  const key = fromSpki(der);
  checkInput(key !== undefined, "public_key is not the one DER spelling of a key");
  const algorithm = ALGORITHMS[key.asymmetricKeyType];
  checkInput(algorithm !== undefined, "public_key is not a P-256, Ed25519 or RSA key");
  return algorithm(key);
}

/** The way through a JWK forgets the spelling. OpenSSL alone would keep a point compressed. */
function fromSpki(der) {
  try {
    const given = createPublicKey({ key: der, format: "der", type: "spki" });
    const key = createPublicKey({ key: given.export({ format: "jwk" }), format: "jwk" });
    return sameBytes(key.export({ format: "der", type: "spki" }), der) ? key : undefined;
  } catch {
    return undefined;
  }
}

function es256(key) {
  checkInput(key.asymmetricKeyDetails.namedCurve === "prime256v1", "the curve is not P-256");
  return (message, signature) =>
    signature.length === 64 &&
    bytesToNumberBE(signature.subarray(32)) <= p256.Point.Fn.ORDER / 2n &&
    verify("sha256", message, { key, dsaEncoding: "ieee-p1363" }, signature);
}

function eddsa(key) {
  const jwk = key.export({ format: "jwk" });
  checkInput(
    isStrongPublicKey(Buffer.from(jwk.x, "base64url")),
    "public_key is not a canonical point of the prime-order subgroup",
  );
  return (message, signature) => signatureHolds(jwk, message, signature);
}

function rs256(key) {
  const { modulusLength: bits, publicExponent } = key.asymmetricKeyDetails;
  const modulus = Buffer.from(key.export({ format: "jwk" }).n, "base64url");
  checkInput(bits >= 2048 && bits <= 4096, "the modulus does not have 2,048 to 4,096 bits");
  checkInput(modulus.at(-1) % 2 === 1, "the modulus is even");
  checkInput(publicExponent === 65537n, "the exponent is not 65537");
  return (message, signature) =>
    signature.length === modulus.length && verify("sha256", message, key, signature);
}
