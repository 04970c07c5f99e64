// Section 5: the steps that operations share, in their order.

import { fromBase64url } from "../encoding/base64.js";
import { type Bytes, sameBytes } from "../encoding/bytes.js";
import type { Unsigned } from "../encoding/cbor.js";
import { check, VerificationError } from "../errors.js";
import { type KeySource, keyTable } from "../keys/source.js";
import { MAX_ARTIFACT_CHARACTERS } from "../limits.js";
import { type Clock, readClock } from "../values/clock.js";
import { readInteger, readMembers } from "../values/input.js";
import { DOMAINS, type Domain, type Payload, readPayload } from "./domains.js";
import { readEnvelope, toBeSigned, typOf } from "./envelope.js";

const DEFAULT_LEEWAY = 60;
const MAX_LEEWAY = 600;

export interface VerifierOptions {
  /** Gives Unix seconds. The default is the system's clock. */
  readonly clock?: Clock | undefined;
  /** How far the signer's clock may be ahead: 0 to 600 s, by default 60. It extends no expiry. */
  readonly leeway?: number | undefined;
}

/** A payload whose signature holds, and the key that signed it. */
export type Signed<D extends Domain> = Payload<D> & { readonly kid: string };

/** Step 1. A character is a code point, which is one or two of the units that `length` counts. */
export function checkSize(text: string): void {
  const max = MAX_ARTIFACT_CHARACTERS;
  const fits = text.length <= max || (text.length <= 2 * max && [...text].length <= max);
  check(fits, "too_large", `the text has over ${max} characters`);
}

/** Step 1, and step 2 up to the layout. */
export function decodeArtifact(artifact: string): Bytes {
  checkSize(artifact);
  const bytes = fromBase64url(artifact);
  check(bytes !== undefined, "malformed", "not base64url without padding or white space");
  return bytes;
}

/** The rest of step 2, and steps 3 to 6. */
export async function openEnvelope<D extends Domain>(
  bytes: Bytes,
  domain: D,
  keys: KeySource,
  retiredKeys: "admitted" | "refused",
): Promise<Signed<D>> {
  // Step 2
  const { header, kid, typ, payload, signature } = readEnvelope(bytes);

  // Step 3
  if (typ !== typOf(domain)) {
    const claimed = (Object.keys(DOMAINS) as Domain[]).find((each) => typOf(each) === typ);
    const detail = `expected ${domain}, but it is labelled ${claimed ?? "as something unknown"}`;
    throw new VerificationError("wrong_domain", detail);
  }

  // Step 4
  const found = keys[keyTable](
    (table) => table.live.has(kid) || table.retired.has(kid) || table.revoked.has(kid),
  );
  // With keys at hand nothing is awaited until step 5 has begun. The caller can then hash what it
  // expects while WebCrypto works on another thread.
  const { live, retired, revoked } = found instanceof Promise ? await found : found;
  check(!revoked.has(kid), "revoked_key", "the signing key is revoked");
  const key = retired.get(kid) ?? live.get(kid);
  check(key !== undefined, "unknown_key", "the signing key is not among the known keys");
  check(retiredKeys === "admitted" || !retired.has(kid), "retired_key", "the key is retired");

  // Step 5
  const holds = await key.verify(toBeSigned(domain, header, payload), signature);
  check(holds, "bad_signature", "the signature does not hold");

  // Step 6
  return Object.assign(readPayload(domain, payload), { kid });
}

/** Step 7. */
export function checkOccurrence(signed: Uint8Array | null, expected: Uint8Array): void {
  check(sameBytes(signed, expected), "wrong_occurrence", "it was signed for another occurrence");
}

/** Step 8. */
export function checkRequest(signed: Uint8Array | null, expected: Uint8Array, what: string): void {
  check(sameBytes(signed, expected), "wrong_request", `it was signed for another ${what}`);
}

/** Step 10, by a verifier's clock and leeway. */
export class Dates {
  readonly #clock: Clock;
  readonly #leeway: number;

  constructor(options: unknown) {
    const { clock, leeway = DEFAULT_LEEWAY } = readMembers(options, "options", ["clock", "leeway"]);
    this.#clock = readClock(clock);
    this.#leeway = readInteger(leeway, "leeway", 0, MAX_LEEWAY);
  }

  /**
   * A bad clock is the caller's mistake, so it is refused before the artifact is read. Step 10
   * reads the clock again, since a fetch of keys may lie between.
   */
  checkClock(): void {
    this.#clock();
  }

  checkIssued({ issued_at }: { issued_at: Unsigned }): void {
    const early = Number(issued_at) - this.#clock();
    check(early <= this.#leeway, "not_yet_valid", `it is dated ${early} s ahead of this clock`);
  }

  checkCurrent(payload: { issued_at: Unsigned; expires_at: Unsigned }): void {
    this.checkIssued(payload);
    const late = this.#clock() - Number(payload.expires_at);
    check(late < 0, "expired", `it expired ${late} s ago`);
  }
}
