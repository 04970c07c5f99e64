// Section 6: the checks on one JWK.

import { fromBase64url } from "../encoding/base64.js";
import type { Bytes } from "../encoding/bytes.js";
import { checkInput } from "../errors.js";
import { readObject } from "../values/input.js";
import { PublicKey } from "./ed25519.js";

/** 43 base64url characters, whose unused bits are not checked. */
export function isKid(value: unknown): value is string {
  return typeof value === "string" && /^[\w-]{43}$/.test(value);
}

export function isSigningJwk({ kty, crv, use = "sig" }: Record<string, unknown>): boolean {
  return kty === "OKP" && crv === "Ed25519" && use === "sig";
}

/** The `x` or `d` of a JWK. Padding is ignored. */
export function readKeyBytes(value: unknown, field: string): Bytes {
  const text = typeof value === "string" ? /^([\w-]{43})=*$/.exec(value)?.[1] : undefined;
  const bytes = text === undefined ? undefined : fromBase64url(text);
  checkInput(bytes !== undefined, field, "must be 32 bytes in base64url");
  return bytes;
}

/** The keys that one document has given so far, by their `x`. Checking a point is slow. */
export type SeenKeys = Map<unknown, PublicKey>;

/** The key, or undefined for one that a key set passes over. */
export function readJwk(value: unknown, field: string, seen: SeenKeys): PublicKey | undefined {
  const jwk = readObject(value, field);
  checkInput(!("d" in jwk || "k" in jwk), field, "has a private part; give only public keys");
  if (!isSigningJwk(jwk)) return undefined;
  const key = seen.get(jwk.x) ?? new PublicKey(readKeyBytes(jwk.x, `${field}.x`), `${field}.x`);
  seen.set(jwk.x, key);
  return key;
}

export function readEdgeJwk(value: unknown, field: string, seen: SeenKeys = new Map()): PublicKey {
  const key = readJwk(value, field, seen);
  checkInput(key !== undefined, field, "is not an Ed25519 signing key");
  return key;
}
