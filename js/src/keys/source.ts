// How verifiers get their keys. They see only this file, and so import no network code.

import { wrongType } from "../values/input.js";
import type { PublicKey } from "./ed25519.js";

/** Keys by kid. A kid may be in several members: revoked comes before retired, and then live. */
export interface KeyTable {
  readonly live: ReadonlyMap<string, PublicKey>;
  readonly retired: ReadonlyMap<string, PublicKey>;
  readonly revoked: ReadonlySet<string>;
}

/** Names the method of a key source. The package does not export it, so only it makes sources. */
export const keyTable: unique symbol = /* @__PURE__ */ Symbol("keyTable");

/** A `KeySet` or a `RemoteKeySet`. */
export interface KeySource {
  /** `suffices` says whether a table has the key that is wanted. If not, a source may fetch. */
  [keyTable](suffices: (table: KeyTable) => boolean): KeyTable | Promise<KeyTable>;
}

export function readKeySource(value: unknown): KeySource {
  if (typeof value === "object" && value !== null && keyTable in value) return value as KeySource;
  throw wrongType(value, "keys", "a KeySet, from KeySet.parse, or a RemoteKeySet");
}

/** A source in which these are the only known keys. */
export function onlyKeys(keys: readonly PublicKey[]): KeySource {
  const table = { live: byKid(keys), retired: byKid([]), revoked: new Set<string>() };
  return { [keyTable]: () => table };
}

export function byKid(keys: readonly PublicKey[]): Map<string, PublicKey> {
  return new Map(keys.map((key) => [key.kid, key]));
}
