// An edge's private key.

import { ed25519 } from "@noble/curves/ed25519.js";
import { hexToBytes } from "@noble/hashes/utils.js";
import { toBase64url } from "../encoding/base64.js";
import { type Bytes, concat, sameBytes } from "../encoding/bytes.js";
import { checkInput } from "../errors.js";
import { PublicKey } from "../keys/ed25519.js";
import { EdgePublicKey } from "../keys/edge-public-key.js";
import { isSigningJwk, readKeyBytes } from "../keys/jwk.js";
import { strictWebCrypto } from "../keys/webcrypto.js";
import { type JsonDocument, parseDocument, readObject, wrongType } from "../values/input.js";

/** RFC 8410: the DER that stands before the 32 bytes of a private key. */
const PKCS8_PREFIX = "302e020100300506032b657004220420";

export type Sign = (message: Bytes) => Promise<Uint8Array>;

// A browser's console shows private fields, so the secret is not on the key at all. Nor can a
// holder of the key sign arbitrary bytes with it: only EdgeSigner reads this map.
const secrets = /* @__PURE__ */ new WeakMap<object, { secret: Bytes; sign: Sign }>();

/** The key with which an edge vouches for people. Only `toSecretJson` gives its secret. */
export class EdgeKey {
  readonly kid: string;
  readonly #publicKey: EdgePublicKey;

  private constructor(key: PublicKey) {
    checkInput(key instanceof PublicKey, "EdgeKey", "is made by await EdgeKey.parse(text)");
    this.kid = key.kid;
    this.#publicKey = new EdgePublicKey(key);
    Object.freeze(this);
  }

  /** A new key, from the runtime's secure random numbers. */
  static async generate(): Promise<EdgeKey> {
    return EdgeKey.#fromSecret(crypto.getRandomValues(new Uint8Array(32)));
  }

  /**
   * Reads `{"edge_key": JWK}` as `answerseal keygen --edge` writes it, or a bare private JWK.
   * @throws InvalidInputError
   */
  static async parse(document: JsonDocument): Promise<EdgeKey> {
    const outer = readObject(parseDocument(document, "key"), "key");
    const field = "edge_key" in outer ? "key.edge_key" : "key";
    const jwk = "edge_key" in outer ? readObject(outer.edge_key, field) : outer;
    checkInput(isSigningJwk(jwk), field, "is not a key from `answerseal keygen --edge`");
    checkInput("d" in jwk, field, "is a public key; signing needs the private one");
    const secret = readKeyBytes(jwk.d, `${field}.d`);
    const matches = sameBytes(readKeyBytes(jwk.x, `${field}.x`), ed25519.getPublicKey(secret));
    checkInput(matches, `${field}.x`, "is not the public key of d");
    return EdgeKey.#fromSecret(secret);
  }

  static async #fromSecret(secret: Bytes): Promise<EdgeKey> {
    const key = new EdgeKey(new PublicKey(Uint8Array.from(ed25519.getPublicKey(secret)), "key"));
    secrets.set(key, { secret, sign: await chooseSign(secret) });
    return key;
  }

  publicKey(): EdgePublicKey {
    return this.#publicKey;
  }

  /** The text of a key file, which `parse` reads. It holds the secret. */
  toSecretJson(): string {
    const { edge_key } = this.#publicKey.toJSON();
    return JSON.stringify({ edge_key: { ...edge_key, d: toBase64url(secretsOf(this).secret) } });
  }
}

export function signWith(key: EdgeKey): Sign {
  return secretsOf(key).sign;
}

function secretsOf(key: EdgeKey) {
  const found = secrets.get(key);
  if (found === undefined) throw wrongType(key, "key", "an EdgeKey, from EdgeKey.parse");
  return found;
}

/** WebCrypto comes first, because JavaScript cannot promise to sign in constant time. */
async function chooseSign(secret: Bytes): Promise<Sign> {
  const subtle = await strictWebCrypto();
  if (subtle === undefined) return async (message) => ed25519.sign(message, secret);
  const der = concat([hexToBytes(PKCS8_PREFIX), secret]);
  const key = await subtle.importKey("pkcs8", der, "Ed25519", false, ["sign"]);
  return async (message) => new Uint8Array(await subtle.sign("Ed25519", key, message));
}
