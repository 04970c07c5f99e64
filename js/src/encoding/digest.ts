// Section 1: labels and digests. These hashes are of a block or two, which WebCrypto takes longer
// to hand to its thread than @noble takes to hash.

import { sha256 } from "@noble/hashes/sha2.js";
import { type Cbor, withCbor } from "./cbor.js";

export { sha256 };

export function label(name: string): string {
  return `answerseal/v1/${name}`;
}

export function digest(name: string, ...values: Cbor[]): Uint8Array {
  return withCbor([label(name), ...values], sha256);
}

export function isDigest(value: unknown): value is Uint8Array {
  return value instanceof Uint8Array && value.length === 32;
}
