// Section 7. Only a server can verify a compact token, so the package does not offer this. It is
// here so that those vectors, too, have a second reading.

import { ed25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberBE, equalBytes, numberToBytesBE } from "@noble/curves/utils.js";
import { hkdf } from "@noble/hashes/hkdf.js";
import { hmac } from "@noble/hashes/hmac.js";
import { hexToBytes } from "@noble/hashes/utils.js";
import { fromBase64url } from "../encoding/base64.js";
import { type Bytes, concat, startsWith, toUtf8 } from "../encoding/bytes.js";
import { label, sha256 } from "../encoding/digest.js";
import { check, checkInput } from "../errors.js";
import { PublicKey } from "../keys/ed25519.js";
import {
  callDigest,
  occurrenceDigest,
  questionDigest,
  readCall,
  readOccurrence,
  readQuestion,
} from "../values/request.js";

export interface CompactInput {
  readonly artifact: string;
  readonly now: number;
  readonly occurrence: unknown;
  readonly question: unknown;
  readonly call: unknown;
  readonly private_keys: Record<"live" | "retired" | "revoked", string[]>;
}

export function verifyCompactToken(input: CompactInput): { kid: string; expires_at: number } {
  const { artifact, question, call } = input;
  checkInput((question === null) !== (call === null), "input", "needs a question or a call");
  const occurrenceId = occurrenceDigest(readOccurrence(input.occurrence));
  const [kind, name, request] =
    call === null
      ? [1, "compact-answer-token", questionDigest(readQuestion(question))]
      : [2, "compact-approval-token", callDigest(readCall(call))];

  // Step 1
  check(/^[0-9a-v]{56}$/.test(artifact), "malformed", "not 56 characters of 0-9a-v");
  const number = [...artifact].reduce((n, digit) => n * 32n + BigInt(parseInt(digit, 32)), 0n);
  const token = numberToBytesBE(number, 35);
  const [head, mac] = [token.subarray(0, 19), token.subarray(19)];

  // Step 2
  check(head[0] === kind, "wrong_domain", `expected ${name}`);

  // Step 3
  const candidates = liveKeys(input.private_keys).filter(({ kid }) =>
    startsWith(fromBase64url(kid) as Bytes, head.subarray(1, 3)),
  );
  check(candidates.length > 0, "unknown_key", "no live key's thumbprint starts so");

  // Step 4
  check(startsWith(occurrenceId, head.subarray(7)), "wrong_occurrence", "another occurrence");

  // Step 5
  const key = candidates.find(({ secret }) => {
    const macKey = hkdf(sha256, secret, undefined, toUtf8(label(name)), 32);
    const expected = hmac(sha256, macKey, concat([head, occurrenceId, request]));
    return equalBytes(mac, expected.subarray(0, 16));
  });
  check(key !== undefined, "bad_signature", "the MAC does not hold");

  // Step 6
  const expires_at = Number(bytesToNumberBE(head.subarray(3, 7)));
  check(input.now < expires_at, "expired", `it expired at ${expires_at}`);

  return { kid: key.kid, expires_at };
}

function liveKeys({ live, retired, revoked }: CompactInput["private_keys"]) {
  return live
    .filter((hex) => !retired.includes(hex) && !revoked.includes(hex))
    .map((hex) => {
      const secret = hexToBytes(hex);
      const { kid } = new PublicKey(Uint8Array.from(ed25519.getPublicKey(secret)), "private_keys");
      return { secret, kid };
    });
}
