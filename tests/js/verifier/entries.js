// Section 11: names and entries.

import { MAX_ID_BYTES, MAX_LOGGED_TEXT_BYTES, MAX_PURGED_ENTRIES, MAX_VOTES } from "./limits.js";
import {
  ascends,
  byUtf8,
  cbor,
  digest,
  fromCbor,
  isBytes,
  isUnsigned,
  label,
} from "./notation.js";
import { check, checkInput } from "./refusal.js";
import { occurrenceId, text } from "./values.js";

const ENTRY_LABEL = label("log-entry");
const RECORD_KINDS = ["answer", "approval"];
const ORIGIN = /^answerseal\/v1\/log\/[0-9a-f]{32}\/[0-9a-f]{64}$/;

const logged = (value, name) => text(value, name, MAX_LOGGED_TEXT_BYTES);

export const tenantHex = (tenantId) =>
  digest("tenant", text(tenantId, "tenant_id", MAX_ID_BYTES)).toString("hex");

export const recordDigest = (record) => digest("log-record", logged(record, "the record"));

export function readOrigin(origin) {
  checkInput(typeof origin === "string" && ORIGIN.test(origin), "not the name of a log");
  return origin;
}

export function logOrigin({ store_id: storeId, tenant_id: tenantId }) {
  return readOrigin(label(`log/${text(storeId, "store_id")}/${tenantHex(tenantId)}`));
}

export function writeEntry({ kind, time, occurrence, record, assertion, votes }) {
  checkInput(RECORD_KINDS.includes(kind), "kind must be answer or approval");
  checkInput(isUnsigned(time), "time must be whole Unix seconds");
  checkInput(Array.isArray(votes) && votes.length <= MAX_VOTES, `not up to ${MAX_VOTES} votes`);
  const evidenceDigest = digest(
    "log-evidence",
    assertion === null ? null : logged(assertion, "the assertion"),
    votes.map((vote) => logged(vote, "a vote")).sort(byUtf8),
  );
  const digests = [occurrenceId(occurrence), recordDigest(record), evidenceDigest];
  return Buffer.from(cbor([ENTRY_LABEL, kind, time, ...digests]));
}

/** Step 7 of verify_inclusion. A purge has null for both digests. */
export function readEntry(bytes) {
  const rule = (holds, detail) => check(holds, "malformed", detail);

  const values = fromCbor(bytes);
  rule(Array.isArray(values) && values[0] === ENTRY_LABEL, "not cbor() of a log entry");
  const [, kind, time, ...rest] = values;
  rule(isUnsigned(time), "time is not an unsigned integer");
  if (kind === "purge") {
    rule(rest.length === 1 && arePurged(rest[0]), "not a list of entries to purge");
    return { time, occurrenceId: null, recordDigest: null };
  }
  rule(RECORD_KINDS.includes(kind), "not a kind of entry");
  rule(rest.length === 3 && rest.every((value) => isBytes(value, 32)), "not three digests");
  return { time, occurrenceId: rest[0], recordDigest: rest[1] };
}

const arePurged = (value) =>
  ascends(value) && value.length >= 1 && value.length <= MAX_PURGED_ENTRIES;
