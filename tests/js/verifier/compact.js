// Section 7: compact tokens.

import { createHmac, hkdfSync, timingSafeEqual } from "node:crypto";
import { publicJwk } from "./ed25519.js";
import { thumbprint } from "./keys.js";
import { label, sameBytes } from "./notation.js";
import { check, checkInput } from "./refusal.js";
import { checkUnexpired, readCommon } from "./steps.js";
import { readCall, readQuestion } from "./values.js";

const ANSWER = { byte: 1, name: "compact-answer-token" };
const APPROVAL = { byte: 2, name: "compact-approval-token" };

export function verifyCompactToken(input) {
  const common = readCommon(input);
  const { question, call } = input;
  checkInput((question === null) !== (call === null), "give either a question or a call");
  const [kind, request] =
    call === null ? [ANSWER, readQuestion(question)] : [APPROVAL, readCall(call)];
  const keys = liveKeys(input.private_keys);

  // Step 1
  check(/^[0-9a-v]{56}$/.test(common.artifact), "malformed", "not 56 characters of 0-9a-v");
  const token = fromBase32hex(common.artifact);
  const [head, mac] = [token.subarray(0, 19), token.subarray(19)];

  // Step 2
  check(head[0] === kind.byte, "wrong_domain", `not a ${kind.name}`);

  // Step 3
  const candidates = keys.filter((key) => startsWith(key.thumbprint, head.subarray(1, 3)));
  check(candidates.length > 0, "unknown_key", "no live key fits the hint");

  // Step 4
  check(
    startsWith(common.occurrenceId, head.subarray(7)),
    "wrong_occurrence",
    "another occurrence",
  );

  // Step 5
  const message = Buffer.concat([head, common.occurrenceId, request.digest]);
  const key = candidates.find(({ secret }) => timingSafeEqual(mac, macOf(secret, kind, message)));
  check(key !== undefined, "bad_signature", "the MAC does not hold");

  // Step 6
  const expiresAt = head.readUInt32BE(3);
  checkUnexpired({ expiresAt }, common);

  return { kid: key.thumbprint.toString("base64url"), expires_at: expiresAt };
}

function liveKeys({ live, retired, revoked }) {
  return live
    .filter((hex) => !retired.includes(hex) && !revoked.includes(hex))
    .map((hex) => {
      checkInput(/^[0-9a-f]{64}$/.test(hex), "a private key is not 32 bytes of hex");
      const secret = Buffer.from(hex, "hex");
      return { secret, thumbprint: thumbprint(publicJwk(secret)) };
    });
}

function macOf(secret, kind, message) {
  const key = Buffer.from(hkdfSync("sha256", secret, "", label(kind.name), 32));
  return createHmac("sha256", key).update(message).digest().subarray(0, 16);
}

/** Base32hex is plain base 32, and 8 of its digits are 5 bytes, which a Number holds exactly. */
function fromBase32hex(text) {
  const groups = text.match(/.{8}/g).map((group) => parseInt(group, 32));
  return Buffer.from(groups.map((group) => group.toString(16).padStart(10, "0")).join(""), "hex");
}

function startsWith(bytes, prefix) {
  return sameBytes(bytes.subarray(0, prefix.length), prefix);
}
