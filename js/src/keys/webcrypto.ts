// Whether this runtime's WebCrypto may be trusted with Ed25519.
//
// Take a public key of prime order, and a signature that has passed the byte checks of ed25519.ts.
// Engines that implement RFC 8032 can then differ in one way only: the RFC lets them multiply the
// equation by the cofactor, and so accept an R with a part of small order. The probe offers two
// such signatures, and one good one.

import { fromBase64url } from "../encoding/base64.js";
import { type Bytes, toUtf8 } from "../encoding/bytes.js";

export const PROBE = {
  /** The example key of section 9. */
  key: "A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg",
  message: "answerseal probe",
  good: "uGJAn7XExBI98qv3RiuI8EGtNt1oZM6HL9VHK-NjxbGZo2hgzY8DTj6jQznSM4r9HYfjDUtzine6MYTFta7YCg",
  /** The good signature's R plus a point of order 2, and of order 8, each with S to match. */
  cofactored: [
    "NZ2_YEo7O-3CDVQIudR3D75SySKXmzF40Cq41BycOk74nMIaB3zZn9vxe2mv385V1nj9ZNTSW4ae-tUJvEY8BQ",
    "6bL-mBWH765kePSLofpgzsYSbQ4m3ecqCiT2QNzXg-U2souAVT2wvohRNSzmLoLo4dnK15adIsDDN8N16EW8DQ",
  ],
};

// Verdicts are kept and promises are not: in workerd, a promise may die with its request.
const verdicts = /* @__PURE__ */ new WeakMap<SubtleCrypto, boolean>();

/** A page that is served over plain HTTP has no WebCrypto. */
export function webCrypto(): SubtleCrypto | undefined {
  return globalThis.crypto?.subtle;
}

/** The runtime's WebCrypto, if it has Ed25519 and verifies it without the cofactor. */
export async function strictWebCrypto(): Promise<SubtleCrypto | undefined> {
  const subtle = webCrypto();
  if (subtle === undefined) return undefined;
  if (!verdicts.has(subtle)) verdicts.set(subtle, await probe(subtle).catch(() => false));
  return verdicts.get(subtle) ? subtle : undefined;
}

async function probe(subtle: SubtleCrypto): Promise<boolean> {
  const decode = (text: string) => fromBase64url(text) as Bytes;
  const key = await subtle.importKey("raw", decode(PROBE.key), "Ed25519", false, ["verify"]);
  const accepts = (signature: string) =>
    subtle.verify("Ed25519", key, decode(signature), toUtf8(PROBE.message));
  const [good, ...cofactored] = await Promise.all([PROBE.good, ...PROBE.cofactored].map(accepts));
  return good === true && cofactored.every((accepted) => accepted === false);
}
