// Section 10: the layout of a passkey's vote, and its steps.

import { isUtf8 } from "node:buffer";
import { canonicalJson } from "./canonical-json.js";
import { digest, fromCbor, isBytes, label, latin1, sameBytes, sha256 } from "./notation.js";
import { readPayload } from "./payloads.js";
import { check, unlessRefused } from "./refusal.js";

const DOMAIN = "passkey-vote";
const FLAGS_AT = 32;
const [USER_PRESENT, USER_VERIFIED, BACKUP_ELIGIBLE, BACKED_UP] = [0x01, 0x04, 0x08, 0x10];

/** The rest of step 2, and steps 3 to 6: the payload's fields, the passkey's id and its owner. */
export function openPasskeyVote(bytes, policy) {
  // Step 2
  const { domainLabel, id, payload, authenticatorData, clientDataJson, signature } =
    readParts(bytes);

  // Step 3
  check(domainLabel === label(DOMAIN), "wrong_domain", `not ${DOMAIN}`);

  // Step 4
  const passkey = policy.passkeys.find((each) => each.id === id);
  check(passkey !== undefined, "unknown_key", "the passkey is not in the policy");

  // Step 5a
  const message = Buffer.concat([authenticatorData, sha256(clientDataJson)]);
  check(passkey.signatureHolds(message, signature), "bad_signature", "the signature does not hold");

  // Step 5b
  const client = readClientData(clientDataJson);
  check(client.type === "webauthn.get", "bad_signature", "not an assertion");
  const challenge = digest(DOMAIN, payload).toString("base64url");
  check(client.challenge === challenge, "bad_signature", "another challenge");

  // Step 5c
  const { origin, crossOrigin = false, topOrigin } = client;
  check(origin === passkey.origin, "wrong_origin", "another origin");
  check(crossOrigin === false && topOrigin === undefined, "wrong_origin", "made in a frame");
  const rpIdHash = authenticatorData.subarray(0, FLAGS_AT);
  check(sameBytes(rpIdHash, sha256(passkey.rpId)), "wrong_origin", "another relying party");

  // Step 5d
  const has = (flag) => (authenticatorData[FLAGS_AT] & flag) !== 0;
  check(has(USER_PRESENT) && has(USER_VERIFIED), "user_not_verified", "not present and verified");
  check(has(BACKUP_ELIGIBLE) || !has(BACKED_UP), "malformed", "backed up, but not eligible");

  // Step 6
  return { kid: id, approver: passkey.approver, responder: null, ...readPayload(DOMAIN, payload) };
}

function readParts(bytes) {
  const layout = (holds, detail) => check(holds, "malformed", detail);

  const parts = fromCbor(bytes);
  layout(Array.isArray(parts) && parts.length === 6, "not cbor() of six parts");
  const [domainLabel, ...rest] = parts;
  layout(typeof domainLabel === "string", "the label is not text");
  layout(
    rest.every((part) => isBytes(part)),
    "a part is not a byte string",
  );

  const [id, payload, authenticatorData, clientDataJson, signature] = rest;
  layout(id.length === 43, "passkey_id is not 43 bytes");
  layout(authenticatorData.length >= 37, "authenticator_data is under 37 bytes");
  return { domainLabel, id: latin1(id), payload, authenticatorData, clientDataJson, signature };
}

function readClientData(bytes) {
  check(isUtf8(bytes), "bad_signature", "the client data is not UTF-8");
  // TextDecoder drops one leading byte order mark.
  const canonical = unlessRefused(() => canonicalJson(new TextDecoder().decode(bytes)));
  check(canonical !== undefined, "bad_signature", "the client data is not a strict JSON object");
  return JSON.parse(canonical);
}
