// Section 10: steps 2 to 6 of a passkey's vote.

import { toBase64url } from "../encoding/base64.js";
import { type Bytes, concat, fromUtf8, startsWith, toLatin1, toUtf8 } from "../encoding/bytes.js";
import { CborReader } from "../encoding/cbor.js";
import { digest, label, sha256 } from "../encoding/digest.js";
import { check, InvalidInputError, VerificationError } from "../errors.js";
import { parseArgs } from "../values/arguments.js";
import { readObject } from "../values/input.js";
import { readPayload } from "../verification/domains.js";
import type { Signed } from "../verification/steps.js";
import type { Credentials } from "./policy.js";

/** The head of an array of six, with which a passkey's vote starts. */
export const PASSKEY_VOTE_HEAD = 0x86;

const DOMAIN = "passkey-vote";
const FLAGS_AT = 32;
const USER_PRESENT = 0x01;
const USER_VERIFIED = 0x04;
const BACKUP_ELIGIBLE = 0x08;
const BACKED_UP = 0x10;

export async function openPasskeyVote(
  bytes: Bytes,
  credentials: Credentials,
): Promise<Signed<typeof DOMAIN> & { approver: string; responder: null }> {
  // Step 2
  const reader = new CborReader(bytes, "the passkey vote");
  reader.expect(PASSKEY_VOTE_HEAD);
  const domainLabel = reader.text();
  const id = toLatin1(reader.bytes(43, 43));
  const payload = reader.bytes();
  const authenticatorData = reader.bytes(37);
  const clientDataJson = reader.bytes();
  const signature = reader.bytes();
  reader.end();

  // Step 3
  check(domainLabel === label(DOMAIN), "wrong_domain", `expected ${DOMAIN}`);

  // Step 4
  const known = credentials.passkey(id);
  check(known !== undefined, "unknown_key", "the passkey is not in the policy");
  const { passkey, approver } = known;

  // Step 5a
  const message = concat([authenticatorData, sha256(clientDataJson)]);
  const holds = await passkey.signatureHolds(message, signature);
  check(holds, "bad_signature", "the signature does not hold");

  // Step 5b
  const {
    type,
    challenge,
    origin,
    crossOrigin = false,
    topOrigin,
  } = readClientData(clientDataJson);
  check(type === "webauthn.get", "bad_signature", "the passkey did not sign an assertion");
  const expected = toBase64url(digest(DOMAIN, payload));
  check(challenge === expected, "bad_signature", "the passkey signed another challenge");

  // Step 5c
  check(origin === passkey.origin, "wrong_origin", "the passkey was used at another origin");
  const framed = crossOrigin !== false || topOrigin !== undefined;
  check(!framed, "wrong_origin", "the passkey was used in a frame of another origin");
  const sameRp = startsWith(authenticatorData, sha256(toUtf8(passkey.rpId)));
  check(sameRp, "wrong_origin", "the passkey was used for another rp_id");

  // Step 5d
  const has = (flag: number) => ((authenticatorData[FLAGS_AT] ?? 0) & flag) !== 0;
  check(has(USER_PRESENT), "user_not_verified", "the user was not present");
  check(has(USER_VERIFIED), "user_not_verified", "the user did not unlock the passkey");
  check(has(BACKUP_ELIGIBLE) || !has(BACKED_UP), "malformed", "backed up, but not eligible");

  // Step 6
  return { ...readPayload(DOMAIN, payload), kid: id, approver, responder: null };
}

function readClientData(bytes: Bytes): Record<string, unknown> {
  const text = fromUtf8(bytes);
  check(text !== undefined, "bad_signature", "the client data is not UTF-8");
  try {
    return readObject(parseArgs(text.replace(/^\ufeff/, "")), "client data");
  } catch (error) {
    if (!(error instanceof InvalidInputError)) throw error;
    throw new VerificationError("bad_signature", "the client data is not a strict JSON object");
  }
}
