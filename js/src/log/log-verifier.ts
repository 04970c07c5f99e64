// Section 11: the operations on checkpoints and proofs.

import { bytesToHex, hexToBytes } from "@noble/hashes/utils.js";
import { type Bytes, concat, sameBytes, startsWith, toUtf8 } from "../encoding/bytes.js";
import { isDigest, sha256 } from "../encoding/digest.js";
import { check, checkInput, VerificationError } from "../errors.js";
import type { PublicKey } from "../keys/ed25519.js";
import { type KeySource, type KeyTable, keyTable, readKeySource } from "../keys/source.js";
import { MAX_CONSISTENCY_HASHES, MAX_SIGNATURE_LINES } from "../limits.js";
import { readInteger, readList, readMembers, readString } from "../values/input.js";
import { type OccurrenceInput, occurrenceDigest, readOccurrence } from "../values/request.js";
import { checkOccurrence, checkSize } from "../verification/steps.js";
import { readEntry, recordDigest } from "./entries.js";
import { readCheckpoint, readProof, type SignatureLine } from "./layout.js";
import { readOrigin, tenantHex } from "./origin.js";
import { isConsistent, isIncluded, type Tree } from "./tree.js";

/** What a caller keeps of a checkpoint. An earlier result will do as it is. */
export interface KeptCheckpoint {
  readonly size: number;
  /** In hex, or as bytes. */
  readonly root: string | Uint8Array;
}

export interface VerifiedCheckpoint {
  readonly kid: string;
  readonly size: number;
  /** In lower-case hex. */
  readonly root: string;
}

export interface VerifiedInclusion extends VerifiedCheckpoint {
  readonly index: number;
  /** The entry's time in Unix seconds. It is a bigint only if it is 2^53 or more. */
  readonly time: number | bigint;
}

interface KnownLine {
  readonly signature: Bytes;
  /** The keys that have the line's key hash. Four bytes can collide, so there may be several. */
  readonly keys: readonly PublicKey[];
}

/** Verifies the checkpoints and proofs of one log. It rejects as `Verifier` does. */
export class LogVerifier {
  readonly #keys: KeySource;
  readonly #origin: string;

  /**
   * @param keys A `KeySet` or a `RemoteKeySet`.
   * @param origin The log's name, as `logOrigin` gives it.
   */
  constructor(keys: KeySource, origin: string) {
    this.#keys = readKeySource(keys);
    this.#origin = readOrigin(origin);
  }

  /** The server signed this size and root. Only `verifyConsistency` shows that nothing was lost. */
  async verifyCheckpoint(checkpoint: string): Promise<VerifiedCheckpoint> {
    return checkpointResult(await this.#open(readString(checkpoint, "checkpoint")));
  }

  /**
   * This checkpoint extends the one that the caller has kept.
   * @param proof The hashes of the consistency proof, in hex or as bytes.
   */
  async verifyConsistency(
    checkpoint: string,
    kept: KeptCheckpoint,
    proof: readonly (string | Uint8Array)[],
  ): Promise<VerifiedCheckpoint> {
    const earlier = readKept(kept);
    const hashes = readList(proof, "proof", MAX_CONSISTENCY_HASHES, readHash);

    // Steps 1 to 5
    const later = await this.#open(readString(checkpoint, "checkpoint"));
    // Step 6
    const consistent = isConsistent(earlier, hashes, later);
    check(consistent, "not_consistent", "the proof does not lead from the kept checkpoint to this");

    return checkpointResult(later);
  }

  /** The log holds this record or grant at this occurrence. It is compared, and not verified. */
  async verifyInclusion(
    proof: string,
    occurrence: OccurrenceInput,
    record: string,
  ): Promise<VerifiedInclusion> {
    const at = readOccurrence(occurrence);
    const sameTenant = this.#origin.endsWith(tenantHex(at.tenant_id));
    checkInput(sameTenant, "occurrence.tenant_id", "is not the tenant of this log");
    const expected = recordDigest(record);

    // Step 0
    checkSize(readString(proof, "proof"));
    const { entry, index, hashes, checkpoint } = readProof(proof);
    // Steps 1 to 5
    const tree = await this.#open(checkpoint);
    // Step 6
    const included = isIncluded(entry, index, hashes, tree);
    check(included, "not_included", "the proof does not lead from the entry to the root");
    // Step 7
    const { time, occurrence_id, record_digest } = readEntry(entry);
    // Step 8
    checkOccurrence(occurrence_id, occurrenceDigest(at));
    // Step 9
    check(sameBytes(record_digest, expected), "wrong_request", "the entry logs another record");

    return Object.freeze({ ...checkpointResult(tree), index, time });
  }

  async #open(checkpoint: string): Promise<Tree & { kid: string }> {
    // Step 1
    checkSize(checkpoint);

    // Step 2
    const { origin, size, root, text, lines } = readCheckpoint(checkpoint);
    const max = MAX_SIGNATURE_LINES;
    check(lines.length <= max, "too_large", `the checkpoint has over ${max} signature lines`);

    // Step 3
    check(origin === this.#origin, "wrong_log", "the checkpoint is of another log");

    // Step 4
    const table = await this.#keys[keyTable]((each) => this.#knownLines(lines, each).length > 0);
    const [first, ...others] = this.#knownLines(lines, table);
    check(first !== undefined, "unknown_key", "no signature line is by a live or retired key");

    // Step 5
    const { kid } = await signerOf(first, text);
    for (const line of others) await signerOf(line, text);

    return { kid, size, root };
  }

  #knownLines(lines: readonly SignatureLine[], { live, retired, revoked }: KeyTable): KnownLine[] {
    const prefix = toUtf8(`${this.#origin}\n\x01`);
    const hashed = [...live.values(), ...retired.values()]
      .filter((key) => !revoked.has(key.kid))
      .map((key) => ({ key, hash: sha256(concat([prefix, key.bytes])) }));
    return lines
      .filter(({ name }) => name === this.#origin)
      .map(({ keyHash, signature }) => ({
        signature,
        keys: hashed.filter(({ hash }) => startsWith(hash, keyHash)).map(({ key }) => key),
      }))
      .filter(({ keys }) => keys.length > 0);
  }
}

async function signerOf({ keys, signature }: KnownLine, text: Bytes): Promise<PublicKey> {
  for (const key of keys) {
    if (await key.verify(text, signature)) return key;
  }
  throw new VerificationError("bad_signature", "a known key's signature line does not hold");
}

function readKept(value: unknown): Tree {
  const members = readMembers(value, "kept", ["size", "root", "kid", "index", "time"]);
  const root = readHash(members.root, "kept.root");
  checkInput(isDigest(root), "kept.root", "must have 32 bytes");
  return { size: readInteger(members.size, "kept.size", 1, Number.MAX_SAFE_INTEGER), root };
}

/** A hash of any length, since a wrong length in a proof is the sender's fault. */
function readHash(value: unknown, field: string): Uint8Array {
  if (value instanceof Uint8Array) return new Uint8Array(value);
  const hex = readString(value, field);
  checkInput(hex.length % 2 === 0 && !/[^0-9a-f]/i.test(hex), field, "must be hex or a Uint8Array");
  return hexToBytes(hex);
}

function checkpointResult({ kid, size, root }: Tree & { kid: string }): VerifiedCheckpoint {
  return Object.freeze({ kid, size, root: bytesToHex(root) });
}
