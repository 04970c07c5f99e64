// Section 10, "A passkey's key". Each type of key has one spelling, so no DER is parsed: the key's
// bytes are taken from where they must be, and the rest is compared.

import { p256 } from "@noble/curves/nist.js";
import { bytesToNumberBE } from "@noble/curves/utils.js";
import { hexToBytes } from "@noble/hashes/utils.js";
import { type Bytes, concat, sameBytes, startsWith } from "../encoding/bytes.js";
import { checkInput, KeysUnavailableError } from "../errors.js";
import { PublicKey } from "../keys/ed25519.js";
import { webCrypto } from "../keys/webcrypto.js";

/** Step 5a under one key, with the one algorithm that its type allows. */
export type SignatureCheck = (message: Bytes, signature: Bytes) => Promise<boolean>;

const P256_PREFIX = "3059301306072a8648ce3d020106082a8648ce3d03010703420004";
const ED25519_PREFIX = "302a300506032b6570032100";
const RSA_ALGORITHM = "300d06092a864886f70d0101010500";
const RSA_EXPONENT = "0203010001";
/** Where the modulus starts, since at every allowed size each DER length takes two bytes. */
const RSA_MODULUS_AT = 32;
const [INTEGER, BIT_STRING, SEQUENCE] = [0x02, 0x03, 0x30];

export function readPasskeyKey(spki: Bytes, field: string): SignatureCheck {
  if (startsWith(spki, hexToBytes(P256_PREFIX))) return es256(spki, field);
  if (startsWith(spki, hexToBytes(ED25519_PREFIX))) return eddsa(spki, field);
  return rs256(spki, field);
}

function eddsa(spki: Bytes, field: string): SignatureCheck {
  const key = new PublicKey(spki.slice(ED25519_PREFIX.length / 2), field);
  return (message, signature) => key.verify(message, signature);
}

function es256(spki: Bytes, field: string): SignatureCheck {
  // The prefix ends with the 04 that starts an uncompressed point.
  const point = spki.slice(P256_PREFIX.length / 2 - 1);
  checkInput(p256.utils.isValidPublicKey(point, false), field, "is not a point of P-256");
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

  return async (message, signature) => {
    if (signature.length !== 64) return false;
    // WebCrypto takes either s, which would let anyone turn one vote into a second.
    if (bytesToNumberBE(signature.subarray(32)) > p256.Point.Fn.ORDER / 2n) return false;
    const verdict = await verifyWithWebCrypto(algorithm, spki, message, signature);
    return verdict ?? p256.verify(signature, message, point, { lowS: false });
  };
}

function rs256(spki: Bytes, field: string): SignatureCheck {
  const modulus = bytesToNumberBE(spki.subarray(RSA_MODULUS_AT, -RSA_EXPONENT.length / 2));
  const bits = modulus.toString(2).length;
  checkInput(
    bits >= 2048 && bits <= 4096 && modulus % 2n === 1n && sameBytes(rsaSpki(modulus, bits), spki),
    field,
    "must be the DER SubjectPublicKeyInfo of an uncompressed P-256 key, an Ed25519 key, " +
      "or an RSA key with an odd modulus of 2048 to 4096 bits and the exponent 65537",
  );
  const algorithm = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };

  return async (message, signature) => {
    if (signature.length !== Math.ceil(bits / 8)) return false;
    // RFC 8017 refuses this too, but an engine may throw for it.
    if (bytesToNumberBE(signature) >= modulus) return false;
    const verdict = await verifyWithWebCrypto(algorithm, spki, message, signature);
    // Calling the signature bad would let a quorum pass over a real denial.
    if (verdict === undefined) {
      throw new KeysUnavailableError("an RSA passkey needs WebCrypto, which cannot check it here");
    }
    return verdict;
  };
}

function rsaSpki(modulus: bigint, bits: number): Bytes {
  const der = (tag: number, ...parts: ArrayLike<number>[]) => {
    const content = concat(parts);
    return concat([[tag, 0x82, content.length >> 8, content.length & 0xff], content]);
  };
  // A DER integer has room for a sign bit.
  const integer = hexToBytes(modulus.toString(16).padStart(2 * Math.ceil((bits + 1) / 8), "0"));
  const key = der(SEQUENCE, der(INTEGER, integer), hexToBytes(RSA_EXPONENT));
  return der(SEQUENCE, hexToBytes(RSA_ALGORITHM), der(BIT_STRING, [0], key));
}

/** WebCrypto's verdict, or undefined if it gives none. A fault of the engine is not a refusal. */
async function verifyWithWebCrypto(
  algorithm: Algorithm,
  spki: Bytes,
  message: Bytes,
  signature: Bytes,
): Promise<boolean | undefined> {
  const subtle = webCrypto();
  const key = await subtle?.importKey("spki", spki, algorithm, false, ["verify"]).catch(() => null);
  if (!subtle || !key) return undefined;
  return subtle.verify(algorithm, key, signature, message).catch(() => undefined);
}
