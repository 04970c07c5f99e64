// Section 5: the steps that the operations share.

import { Tagged } from "cborg";
import { signatureHolds } from "./ed25519.js";
import { MAX_ARTIFACT_CHARACTERS } from "./limits.js";
import {
  cbor,
  COSE_SIGN1_TAG,
  fromBase64url,
  fromCbor,
  isBytes,
  isUnsigned,
  label,
  latin1,
  sameBytes,
} from "./notation.js";
import { readPayload } from "./payloads.js";
import { check, checkInput } from "./refusal.js";
import { occurrenceId } from "./values.js";

const DEFAULT_LEEWAY = 60;
const MAX_LEEWAY = 600;
const [ALG, KID, TYP] = [1, 4, 16];
const EDDSA = -8;

/** The input that every operation on one artifact takes. */
export function readCommon(input) {
  checkInput(typeof input.artifact === "string", "the artifact must be text");
  return { artifact: input.artifact, ...readExpected(input) };
}

/** The time and the occurrence that an artifact must fit. */
export function readExpected({ now, leeway = null, occurrence }) {
  leeway ??= DEFAULT_LEEWAY;
  checkInput(isUnsigned(now), "now must be whole Unix seconds");
  checkInput(isUnsigned(leeway) && leeway <= MAX_LEEWAY, `leeway must be from 0 to ${MAX_LEEWAY}`);
  return { now, leeway, occurrenceId: occurrenceId(occurrence) };
}

/** Steps 1 to 7: the payload's fields, and the kid that signed them. */
export function open(common, domain, keys, options) {
  const fields = openEnvelope(decodeArtifact(common.artifact), domain, keys, options);
  checkOccurrence(fields, common);
  return fields;
}

/** Step 1 */
export function checkSize(text) {
  check(!isTooLarge(text), "too_large", `over ${MAX_ARTIFACT_CHARACTERS} characters`);
}

/** Step 1, and the first half of step 2 */
export function decodeArtifact(artifact) {
  checkSize(artifact);
  const bytes = fromBase64url(artifact);
  check(bytes !== undefined, "malformed", "not strict base64url");
  return bytes;
}

/** The second half of step 2, and steps 3 to 6 */
export function openEnvelope(bytes, domain, keys, { admitRetired = false } = {}) {
  // Step 2
  const { header, kid, typ, payload, signature } = readEnvelope(bytes);

  // Step 3
  check(typ === `application/vnd.answerseal.${domain}.v1+cose`, "wrong_domain", `not ${domain}`);

  // Step 4
  check(!keys.revoked.has(kid), "revoked_key", "the key is revoked");
  const key = keys.live.get(kid) ?? keys.retired.get(kid);
  check(key !== undefined, "unknown_key", "the key is not known");
  check(admitRetired || keys.live.has(kid), "retired_key", "the key only vouches for history");

  // Step 5
  const toBeSigned = cbor(["Signature1", header, Buffer.from(label(domain)), payload]);
  check(signatureHolds(key, toBeSigned, signature), "bad_signature", "the signature does not hold");

  // Step 6
  return { kid, ...readPayload(domain, payload) };
}

/** Step 7 */
export function checkOccurrence({ occurrenceId: signed }, { occurrenceId: expected }) {
  check(sameBytes(signed, expected), "wrong_occurrence", "another occurrence");
}

/** Step 8 */
export function checkRequest(signedDigest, expectedDigest) {
  check(sameBytes(signedDigest, expectedDigest), "wrong_request", "another question or call");
}

/** Step 10, first half */
export function checkIssued({ issuedAt }, { now, leeway }) {
  check(BigInt(issuedAt) - BigInt(leeway) <= now, "not_yet_valid", `issued at ${issuedAt}`);
}

/** Step 10, second half */
export function checkUnexpired({ expiresAt }, { now }) {
  check(now < expiresAt, "expired", `expired at ${expiresAt}`);
}

/** A character is a code point, which takes one or two of the units that length counts. */
function isTooLarge(text) {
  if (text.length <= MAX_ARTIFACT_CHARACTERS) return false;
  return text.length > 2 * MAX_ARTIFACT_CHARACTERS || [...text].length > MAX_ARTIFACT_CHARACTERS;
}

/** fromCbor allows one spelling of a value, so to check the shape is to check the layout. */
function readEnvelope(bytes) {
  const layout = (holds, detail) => check(holds, "malformed", detail);

  const message = fromCbor(bytes);
  layout(message instanceof Tagged && message.tag === COSE_SIGN1_TAG, "not a tagged COSE_Sign1");
  layout(Array.isArray(message.value) && message.value.length === 4, "not four parts");

  const [header, unprotected, payload, signature] = message.value;
  layout(isBytes(header) && header.length < 256, "the protected header is not under 256 bytes");
  layout(unprotected instanceof Map && unprotected.size === 0, "the unprotected header is not {}");
  layout(isBytes(payload), "the payload is not a byte string");
  layout(isBytes(signature, 64), "the signature is not 64 bytes");

  const parameters = fromCbor(header);
  layout(parameters instanceof Map && parameters.size === 3, "not three header parameters");
  layout(parameters.get(ALG) === EDDSA, `alg is not ${EDDSA}`);
  layout(isBytes(parameters.get(KID), 43), "kid is not 43 bytes");
  layout(typeof parameters.get(TYP) === "string", "typ is not text");

  return { header, kid: latin1(parameters.get(KID)), typ: parameters.get(TYP), payload, signature };
}
