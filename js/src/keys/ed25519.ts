// Section 5, "Strict signatures". The byte checks are made here for every engine. The equation is
// WebCrypto's if it has passed the probe, and is otherwise computed with @noble's points.

import { ED25519_TORSION_SUBGROUP, ed25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberLE } from "@noble/curves/utils.js";
import { sha512 } from "@noble/hashes/sha2.js";
import { hexToBytes } from "@noble/hashes/utils.js";
import { toBase64url } from "../encoding/base64.js";
import { type Bytes, concat, sameBytes, toUtf8 } from "../encoding/bytes.js";
import { sha256 } from "../encoding/digest.js";
import { checkInput } from "../errors.js";
import { strictWebCrypto } from "./webcrypto.js";

type Point = typeof ed25519.Point.BASE;
type Equation = (message: Bytes, signature: Bytes) => boolean | Promise<boolean>;

const SMALL_ORDER_YS = /* @__PURE__ */ ED25519_TORSION_SUBGROUP.map((hex) => yOf(hexToBytes(hex)));

export interface PublicJwk {
  readonly crv: "Ed25519";
  readonly kty: "OKP";
  readonly x: string;
}

/** A canonical point of the prime-order subgroup. No other can be constructed. */
export class PublicKey {
  readonly bytes: Bytes;
  readonly jwk: PublicJwk;
  /** The RFC 7638 thumbprint. */
  readonly kid: string;
  readonly #point: Point;
  #equation: Equation | undefined;

  constructor(bytes: Bytes, field: string) {
    const point = primeOrderPoint(bytes);
    checkInput(point !== undefined, field, "is not a canonical point of the prime-order subgroup");
    this.#point = point;
    this.bytes = bytes;
    // The members are in the order that RFC 7638 hashes.
    this.jwk = { crv: "Ed25519", kty: "OKP", x: toBase64url(bytes) };
    this.kid = toBase64url(sha256(toUtf8(JSON.stringify(this.jwk))));
  }

  async verify(message: Bytes, signature: Bytes): Promise<boolean> {
    if (signature.length !== 64) return false;
    if (!isReducedScalar(signature.subarray(32))) return false;
    if (!isCanonicalLargeOrder(signature.subarray(0, 32))) return false;
    this.#equation ??= await this.#chooseEquation();
    return this.#equation(message, signature);
  }

  async #chooseEquation(): Promise<Equation> {
    const portable: Equation = (message, signature) => this.#equationHolds(message, signature);
    const subtle = await strictWebCrypto();
    if (subtle === undefined) return portable;
    const key = await subtle.importKey("raw", this.bytes, "Ed25519", false, ["verify"]);
    // An engine may throw where it should say no, as for an R that is off the curve.
    return (message, signature) =>
      subtle.verify("Ed25519", key, signature, message).catch(() => portable(message, signature));
  }

  /** The encoding of [S]B - [k]A is R. @noble's own `verify` multiplies by the cofactor. */
  #equationHolds(message: Bytes, signature: Bytes): boolean {
    const { BASE, Fn } = ed25519.Point;
    const r = signature.subarray(0, 32);
    const s = bytesToNumberLE(signature.subarray(32));
    const k = Fn.create(bytesToNumberLE(sha512(concat([r, this.bytes, message]))));
    // "Unsafe" means not in constant time, and nothing here is secret.
    return sameBytes(BASE.multiplyUnsafe(s).subtract(this.#point.multiplyUnsafe(k)).toBytes(), r);
  }
}

function primeOrderPoint(bytes: Bytes): Point | undefined {
  try {
    const point = ed25519.Point.fromBytes(bytes);
    return point.isTorsionFree() && !point.isSmallOrder() ? point : undefined;
  } catch {
    return undefined;
  }
}

function isReducedScalar(s: Bytes): boolean {
  return littleEndian(s) < ed25519.Point.Fn.ORDER;
}

/**
 * Judges R by its y, as decoding it costs a square root. The equation puts it on the curve. The
 * sign bit is left out, so that a small-order point with x = 0 cannot hide behind a negative zero.
 */
function isCanonicalLargeOrder(r: Bytes): boolean {
  const y = yOf(r);
  return y < ed25519.Point.Fp.ORDER && !SMALL_ORDER_YS.includes(y);
}

function yOf(point: Uint8Array): bigint {
  return BigInt.asUintN(255, littleEndian(point));
}

/** The number in 32 bytes. @noble's reader goes by way of hex, which is slow for every signature. */
function littleEndian(bytes: Uint8Array): bigint {
  const view = new DataView(bytes.buffer, bytes.byteOffset, 32);
  return [24, 16, 8, 0].reduce((high, at) => (high << 64n) | view.getBigUint64(at, true), 0n);
}
