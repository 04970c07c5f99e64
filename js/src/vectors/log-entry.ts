// Section 11: writing an entry. Only a store does that, so the package does not offer it.

import { bytesToHex } from "@noble/hashes/utils.js";
import { byUtf8 } from "../encoding/bytes.js";
import { cbor } from "../encoding/cbor.js";
import { digest, label } from "../encoding/digest.js";
import { checkInput } from "../errors.js";
import { MAX_LOGGED_TEXT_BYTES, MAX_VOTES } from "../limits.js";
import { recordDigest } from "../log/entries.js";
import { leafHash } from "../log/tree.js";
import { readInteger, readList, readOneOf, readText } from "../values/input.js";
import { occurrenceDigest, readOccurrence } from "../values/request.js";

export type EntryInput = Record<
  "kind" | "time" | "occurrence" | "record" | "assertion" | "votes",
  unknown
>;

export function writeLogEntry(input: EntryInput): { entry: string; leaf_hash: string } {
  const readLogged = (text: unknown, field: string) => readText(text, field, MAX_LOGGED_TEXT_BYTES);
  const kind = readOneOf(input.kind, "kind", ["answer", "approval", "grant"]);
  const votes = readList(input.votes, "votes", MAX_VOTES, readLogged).sort(byUtf8);
  checkInput(kind !== "grant" || votes.length === 0, "votes", "must be empty for a grant");
  const evidenceDigest = digest(
    "log-evidence",
    input.assertion === null ? null : readLogged(input.assertion, "assertion"),
    votes,
  );
  const entry = cbor([
    label("log-entry"),
    kind,
    readInteger(input.time, "time", 0, Number.MAX_SAFE_INTEGER),
    occurrenceDigest(readOccurrence(input.occurrence)),
    recordDigest(input.record),
    evidenceDigest,
  ]);
  return { entry: bytesToHex(entry), leaf_hash: bytesToHex(leafHash(entry)) };
}
