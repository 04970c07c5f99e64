// Section 1: the encodings, and the types that they carry.

import { createHash } from "node:crypto";
import { decode, encode, rfc8949EncodeOptions, Tagged } from "cborg";

export const COSE_SIGN1_TAG = 18;

export const cbor = (value) => encode(value, rfc8949EncodeOptions);
export const sha256 = (data) => createHash("sha256").update(data).digest();
export const label = (name) => `answerseal/v1/${name}`;
export const digest = (name, ...values) => sha256(cbor([label(name), ...values]));

/**
 * The value whose cbor() is exactly these bytes, or undefined. Encoding it again rules out long
 * heads, indefinite lengths, unsorted or repeated keys, bad UTF-8 and floats that look like integers.
 */
export function fromCbor(bytes) {
  try {
    const value = decode(bytes, { useMaps: true, tags: Tagged.preserve(COSE_SIGN1_TAG) });
    return sameBytes(cbor(value), bytes) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The bytes that encode to exactly this text, or undefined. Node skips what it cannot read. */
function decodeExactly(text, encoding) {
  const bytes = Buffer.from(text, encoding);
  return bytes.toString(encoding) === text ? bytes : undefined;
}

export const fromBase64url = (text) => decodeExactly(text, "base64url");
export const fromBase64 = (text) => decodeExactly(text, "base64");

/** An order for sort, whose own order is that of UTF-16. */
export const byUtf8 = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));

/** One character a byte. Node's "ascii" would drop the high bit and so give a kid two spellings. */
export const latin1 = (bytes) => Buffer.from(bytes).toString("latin1");

/** Equality of byte strings, either of which may be null. Not for secrets. */
export const sameBytes = (a, b) =>
  a === null || b === null ? a === b : Buffer.compare(a, b) === 0;

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const isBytes = (value, length) =>
  value instanceof Uint8Array && (length === undefined || value.length === length);

/** cborg gives a Number below 2^53, and a BigInt from there on. */
export const isUnsigned = (value) =>
  (Number.isSafeInteger(value) || typeof value === "bigint") && value >= 0;

/** Whether this is an array of unsigned integers that ascend without repeats. */
export const ascends = (value) =>
  Array.isArray(value) && value.every((n, at) => isUnsigned(n) && (at === 0 || value[at - 1] < n));

export const isText = (value, maxBytes) =>
  typeof value === "string" && value.isWellFormed() && Buffer.byteLength(value) <= maxBytes;

export const isFilledText = (value, maxBytes) => isText(value, maxBytes) && value !== "";

export const isKid = (value) => typeof value === "string" && /^[\w-]{43}$/.test(value);
