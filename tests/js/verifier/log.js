// Section 11: checkpoints and proofs.

import { signatureHolds } from "./ed25519.js";
import { readEntry, readOrigin, recordDigest, tenantHex } from "./entries.js";
import { readKeySet } from "./keys.js";
import { MAX_CONSISTENCY_HASHES, MAX_SIGNATURE_LINES } from "./limits.js";
import { fromBase64, isBytes, isObject, isUnsigned, sameBytes, sha256 } from "./notation.js";
import { check, checkInput } from "./refusal.js";
import { checkOccurrence, checkSize } from "./steps.js";
import { isConsistent, isIncluded } from "./tree.js";
import { occurrenceId } from "./values.js";

const NAME = /^[^+\0- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+$/;
const CHECKPOINT = /^(([^\n]+)\n([^\n]+)\n([^\n]+)\n)\n(.+)\n$/s;
const SIGNATURE_LINE = /^\u2014 ([^ ]+) ([^ ]+)$/;
const PROOF = /^c2sp\.org\/tlog-proof@v1\nextra ([^\n]+)\nindex ([^\n]+)\n((?:[^\n]+\n)*)\n(.*)$/s;

const layout = (holds, detail) => check(holds, "malformed", detail);

export function verifyCheckpoint(input) {
  const log = readLog(input);
  return checkpointResult(openCheckpoint(input.artifact, log));
}

export function verifyConsistency(input) {
  const log = readLog(input);
  const kept = readKept(input.kept);
  checkInput(
    Array.isArray(input.proof) && input.proof.length <= MAX_CONSISTENCY_HASHES,
    `the proof must be a list of at most ${MAX_CONSISTENCY_HASHES} hashes`,
  );
  const hashes = input.proof.map(fromHex);

  // Steps 1 to 5
  const checkpoint = openCheckpoint(input.artifact, log);

  // Step 6
  check(isConsistent(kept, hashes, checkpoint), "not_consistent", "the proof does not hold");

  return checkpointResult(checkpoint);
}

export function verifyInclusion(input) {
  const log = readLog(input);
  const expected = { occurrenceId: occurrenceId(input.occurrence) };
  checkInput(log.origin.endsWith(tenantHex(input.occurrence.tenant_id)), "another tenant's log");
  const record = recordDigest(input.record);

  // Step 0
  checkSize(input.artifact);
  const { entry, index, hashes, rest } = readProof(input.artifact);

  // Steps 1 to 5
  const checkpoint = openCheckpoint(rest, log);

  // Step 6
  check(isIncluded(entry, index, hashes, checkpoint), "not_included", "the proof does not hold");

  // Step 7
  const fields = readEntry(entry);

  // Step 8
  checkOccurrence(fields, expected);

  // Step 9
  check(sameBytes(fields.recordDigest, record), "wrong_request", "another record");

  return { ...checkpointResult(checkpoint), index, time: fields.time };
}

/** The input that every operation takes: the origin, and each key with its hash at that origin. */
function readLog(input) {
  checkInput(typeof input.artifact === "string", "the artifact must be text");
  const origin = readOrigin(input.origin);
  const { live, retired } = readKeySet(input.keys);
  const keys = [...live, ...retired].map(([kid, jwk]) => {
    const preimage = [Buffer.from(`${origin}\n\x01`), Buffer.from(jwk.x, "base64url")];
    return { kid, jwk, hash: sha256(Buffer.concat(preimage)).subarray(0, 4) };
  });
  return { origin, keys };
}

function readKept(kept) {
  checkInput(isObject(kept), "the kept checkpoint must be an object");
  checkInput(isUnsigned(kept.size) && kept.size >= 1, "the kept size must be from 1 to 2^53-1");
  const root = fromHex(kept.root);
  checkInput(root.length === 32, "the kept root is not 32 bytes");
  return { size: kept.size, root };
}

function fromHex(hex) {
  checkInput(typeof hex === "string" && /^([0-9a-f]{2})*$/.test(hex), "a hash is not hex");
  return Buffer.from(hex, "hex");
}

/** Steps 1 to 5 */
function openCheckpoint(artifact, log) {
  // Step 1
  checkSize(artifact);

  // Step 2
  const { signed, origin, size, root, lines } = readCheckpoint(artifact);
  check(lines.length <= MAX_SIGNATURE_LINES, "too_large", `over ${MAX_SIGNATURE_LINES} lines`);

  // Step 3
  check(origin === log.origin, "wrong_log", "another log");

  // Step 4
  const keysOf = (line) => log.keys.filter(({ hash }) => sameBytes(hash, line.keyHash));
  const known = lines.filter((line) => line.name === origin && keysOf(line).length > 0);
  check(known.length > 0, "unknown_key", "no line is by a known key");

  // Step 5
  const signers = known.map((line) =>
    keysOf(line).find(({ jwk }) => signatureHolds(jwk, signed, line.signature)),
  );
  check(!signers.includes(undefined), "bad_signature", "a known line does not hold");

  return { kid: signers[0].kid, size, root };
}

function readCheckpoint(artifact) {
  const match = CHECKPOINT.exec(artifact);
  layout(match !== null, "not three lines, an empty line and signature lines");
  const [, signed, origin, digits, root, lines] = match;
  const size = readNumber(digits);
  layout(size > 0, "the size is 0");
  return {
    signed: Buffer.from(signed),
    origin: readName(origin),
    size,
    root: readHash(root),
    lines: lines.split("\n").map(readSignatureLine),
  };
}

function readSignatureLine(line) {
  const match = SIGNATURE_LINE.exec(line);
  layout(match !== null, "not a signature line");
  const bytes = fromBase64(match[2]);
  layout(bytes !== undefined && bytes.length >= 5, "not the base64 of at least 5 bytes");
  return { name: readName(match[1]), keyHash: bytes.subarray(0, 4), signature: bytes.subarray(4) };
}

function readProof(artifact) {
  const match = PROOF.exec(artifact);
  layout(match !== null, "not the lines of a proof");
  const [, extra, index, hashes, rest] = match;
  const entry = fromBase64(extra);
  layout(entry !== undefined, "the entry is not strict base64");
  return {
    entry,
    index: readNumber(index),
    hashes: hashes.split("\n").slice(0, -1).map(readHash),
    rest,
  };
}

function readName(name) {
  layout(NAME.test(name) && name.isWellFormed(), "a name holds a character that it may not");
  return name;
}

function readNumber(digits) {
  const number = Number(digits);
  layout(/^(0|[1-9][0-9]*)$/.test(digits) && isUnsigned(number), "not a number below 2^53");
  return number;
}

function readHash(base64) {
  const hash = fromBase64(base64);
  layout(isBytes(hash, 32), "not the base64 of 32 bytes");
  return hash;
}

function checkpointResult({ kid, size, root }) {
  return { kid, size, root: root.toString("hex") };
}
