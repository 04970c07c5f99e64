// Section 6: an edge's public key.

import { checkInput } from "../errors.js";
import { type JsonDocument, parseDocument, readObject, wrongType } from "../values/input.js";
import { type PublicJwk, PublicKey } from "./ed25519.js";
import { readEdgeJwk } from "./jwk.js";

const keys = /* @__PURE__ */ new WeakMap<object, PublicKey>();

/** The key with which others check an edge's assertions and votes. It is no key set. */
export class EdgePublicKey {
  readonly kid: string;

  /** Use `EdgePublicKey.parse` or `EdgeKey.publicKey`. */
  constructor(key: PublicKey) {
    checkInput(key instanceof PublicKey, "EdgePublicKey", "is made by await EdgePublicKey.parse()");
    this.kid = key.kid;
    keys.set(this, key);
    Object.freeze(this);
  }

  /**
   * Reads `{"edge_key": JWK}`.
   * @throws InvalidInputError if the key is private, weak, malformed or of another type.
   */
  static async parse(document: JsonDocument): Promise<EdgePublicKey> {
    const { edge_key } = readObject(parseDocument(document, "key"), "key");
    return new EdgePublicKey(readEdgeJwk(edge_key, "key.edge_key"));
  }

  toJSON(): { edge_key: PublicJwk & { kid: string; alg: "EdDSA"; use: "sig" } } {
    return {
      edge_key: { ...readEdgePublicKey(this).jwk, kid: this.kid, alg: "EdDSA", use: "sig" },
    };
  }
}

export function readEdgePublicKey(value: unknown): PublicKey {
  const key = keys.get(value as object);
  if (key === undefined) throw wrongType(value, "key", "an EdgePublicKey");
  return key;
}
