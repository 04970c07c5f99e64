// Section 11: the text of a checkpoint and of a proof. Nothing that is read here is verified.

import { fromBase64 } from "../encoding/base64.js";
import { type Bytes, toUtf8 } from "../encoding/bytes.js";
import { isDigest } from "../encoding/digest.js";
import { check } from "../errors.js";
import type { Tree } from "./tree.js";

const NAME = /^[^+\0- \p{Cs}\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+$/u;
const NUMBER = /^(0|[1-9][0-9]{0,15})$/;
const PROOF_HEADER = "c2sp.org/tlog-proof@v1";
const EM_DASH = "\u2014";

export interface SignatureLine {
  readonly name: string;
  readonly keyHash: Bytes;
  readonly signature: Bytes;
}

export interface Checkpoint extends Tree {
  readonly origin: string;
  /** What the lines sign. */
  readonly text: Bytes;
  readonly lines: readonly SignatureLine[];
}

export interface Proof {
  readonly entry: Bytes;
  readonly index: number;
  readonly hashes: Uint8Array[];
  readonly checkpoint: string;
}

/** The layout of step 2. */
export function readCheckpoint(checkpoint: string): Checkpoint {
  const [origin = "", size = "", root = "", gap, ...lines] = checkpoint.split("\n");
  check(
    gap === "" && lines.pop() === "" && lines.length > 0,
    "malformed",
    "a checkpoint is three lines, an empty line and signature lines, each ending in a line feed",
  );
  check(size !== "0", "malformed", "the checkpoint's size is 0");
  return {
    origin: readName(origin),
    size: readNumber(size),
    root: readHash(root),
    text: toUtf8(`${origin}\n${size}\n${root}\n`),
    lines: lines.map(readSignatureLine),
  };
}

/** The layout of step 0. */
export function readProof(proof: string): Proof {
  const gap = proof.indexOf("\n\n");
  const [header, extra = "", index = "", ...hashes] = proof.slice(0, gap).split("\n");
  check(
    gap >= 0 && header === PROOF_HEADER && extra.startsWith("extra ") && index.startsWith("index "),
    "malformed",
    `a proof is ${PROOF_HEADER}, extra, index, hashes, an empty line and a checkpoint`,
  );
  const entry = fromBase64(extra.slice("extra ".length));
  check(entry !== undefined && entry.length > 0, "malformed", "the entry is empty or not base64");
  return {
    entry,
    index: readNumber(index.slice("index ".length)),
    hashes: hashes.map(readHash),
    checkpoint: proof.slice(gap + 2),
  };
}

function readSignatureLine(line: string): SignatureLine {
  const [dash, name = "", base64 = "", ...rest] = line.split(" ");
  const bytes = fromBase64(base64);
  check(
    dash === EM_DASH && bytes !== undefined && bytes.length >= 5 && rest.length === 0,
    "malformed",
    "a signature line is a dash, a name, and the base64 of at least 5 bytes",
  );
  return { name: readName(name), keyHash: bytes.subarray(0, 4), signature: bytes.subarray(4) };
}

function readName(name: string): string {
  check(NAME.test(name), "malformed", "a name is empty, or holds a character that it may not");
  return name;
}

function readNumber(digits: string): number {
  const isNumber = NUMBER.test(digits) && Number.isSafeInteger(Number(digits));
  check(isNumber, "malformed", "a size or index is not a plain number below 2^53");
  return Number(digits);
}

function readHash(base64: string): Uint8Array {
  const hash = fromBase64(base64);
  check(isDigest(hash), "malformed", "a hash is not the base64 of 32 bytes");
  return hash;
}
