// Section 6: the server's public keys.

import { checkInput } from "../errors.js";
import { MAX_KEY_SET_ENTRIES } from "../limits.js";
import { type JsonDocument, parseDocument, readList, readObject } from "../values/input.js";
import { isKid, readJwk, type SeenKeys } from "./jwk.js";
import { byKid, type KeySource, type KeyTable, keyTable } from "./source.js";

/** The server's public keys, fixed. `RemoteKeySet` follows their rotation. */
export class KeySet implements KeySource {
  /** The kids of the keys that verify live artifacts, sorted. */
  readonly live: readonly string[];
  /** The kids of the keys that only vouch for history, sorted. */
  readonly retired: readonly string[];
  /** The kids of the keys that vouch for nothing, sorted. */
  readonly revoked: readonly string[];
  readonly #table: KeyTable;

  private constructor(table: KeyTable) {
    checkInput(table?.live instanceof Map, "KeySet", "is made by await KeySet.parse(jwks)");
    const { live, retired, revoked } = table;
    const sorted = (kids: string[]) => Object.freeze(kids.sort());
    this.live = sorted([...live.keys()].filter((kid) => !retired.has(kid) && !revoked.has(kid)));
    this.retired = sorted([...retired.keys()].filter((kid) => !revoked.has(kid)));
    this.revoked = sorted([...revoked]);
    this.#table = table;
    Object.freeze(this);
  }

  /**
   * Reads a JWKS.
   * @throws InvalidInputError if the set is empty, or has a private, weak or malformed key.
   */
  static async parse(jwks: JsonDocument): Promise<KeySet> {
    return new KeySet(readKeyTable(jwks));
  }

  [keyTable](): KeyTable {
    return this.#table;
  }
}

export function readKeyTable(value: unknown): KeyTable {
  const jwks = readObject(parseDocument(value, "jwks"), "jwks");
  checkInput(!("edge_key" in jwks), "jwks", "has an edge's key, which never enters a key set");
  checkInput("keys" in jwks, "jwks.keys", "is missing; give what `answerseal keys publish` prints");
  const { keys, retired_keys = [], revoked_kids = [] } = jwks;
  const entries = [keys, retired_keys, revoked_kids]
    .filter(Array.isArray)
    .reduce((count, list) => count + list.length, 0);
  checkInput(entries <= MAX_KEY_SET_ENTRIES, "jwks", `has over ${MAX_KEY_SET_ENTRIES} entries`);

  const seen: SeenKeys = new Map();
  const readKeys = (list: unknown, field: string) =>
    readList(list, field, entries, (jwk, at) => readJwk(jwk, at, seen) ?? []).flat();
  const live = byKid(readKeys(keys, "jwks.keys"));
  const retired = byKid(readKeys(retired_keys, "jwks.retired_keys"));
  const revoked = new Set(readList(revoked_kids, "jwks.revoked_kids", entries, readKid));
  checkInput(live.size + retired.size + revoked.size > 0, "jwks", "has no Ed25519 signing key");
  return { live, retired, revoked };
}

function readKid(value: unknown, field: string): string {
  checkInput(isKid(value), field, "must be 43 base64url characters");
  return value;
}
