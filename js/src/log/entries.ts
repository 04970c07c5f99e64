// Section 11: the kinds of entry, in one table.

import { type Bytes, compareBytes } from "../encoding/bytes.js";
import { ascends, type Cbor, isUnsigned, readArray, type Unsigned } from "../encoding/cbor.js";
import { digest, isDigest, label } from "../encoding/digest.js";
import { check } from "../errors.js";
import { MAX_GRANTS_OF_A_USE, MAX_LOGGED_TEXT_BYTES, MAX_PURGED_ENTRIES } from "../limits.js";
import { readText } from "../values/input.js";

/** What an entry says of the record or grant that it logs. Both are null if it logs none. */
interface Logged {
  readonly occurrence_id: Uint8Array | null;
  readonly record_digest: Uint8Array | null;
}

/** A use and a revocation name a grant, but neither is proof that the log holds that grant. */
const NO_RECORD: Logged = { occurrence_id: null, record_digest: null };

/** Each kind's reader of the fields that follow the time. */
const KINDS = new Map<Cbor | undefined, (fields: Cbor[]) => Logged>([
  ["answer", readRecordFields],
  ["approval", readRecordFields],
  ["grant", readRecordFields],
  ["grant-use", readUseFields],
  ["grant-revocation", readRevocationFields],
  ["purge", readPurgeFields],
]);

/** Step 7 of verify_inclusion. */
export function readEntry(bytes: Bytes): Logged & { readonly time: Unsigned } {
  const [entryLabel, kind, time, ...fields] = readArray(bytes, "the entry");
  const readFields = KINDS.get(kind);
  check(entryLabel === label("log-entry"), "malformed", "the entry has another label");
  check(readFields !== undefined, "malformed", "the entry is of an unknown kind");
  check(isUnsigned(time), "malformed", "the entry's time is not an unsigned integer");
  return { time, ...readFields(fields) };
}

export function recordDigest(record: unknown): Uint8Array {
  return digest("log-record", readText(record, "record", MAX_LOGGED_TEXT_BYTES));
}

function readRecordFields([occurrence_id, record_digest, evidence, ...rest]: Cbor[]): Logged {
  check(
    isDigest(occurrence_id) && isDigest(record_digest) && isDigest(evidence) && rest.length === 0,
    "malformed",
    "the entry does not end in three digests",
  );
  return { occurrence_id, record_digest };
}

function readUseFields([occurrence_id, call_digest, grants, ...rest]: Cbor[]): Logged {
  check(
    isDigest(occurrence_id) && isDigest(call_digest) && rest.length === 0,
    "malformed",
    "the entry does not end in two digests and a list",
  );
  const count = digestsAscend(grants) ? grants.length : 0;
  check(
    count >= 1 && count <= MAX_GRANTS_OF_A_USE,
    "malformed",
    `a use must name 1 to ${MAX_GRANTS_OF_A_USE} grants in ascending order`,
  );
  return NO_RECORD;
}

function readRevocationFields([occurrence_id, record_digest, ...rest]: Cbor[]): Logged {
  check(
    isDigest(occurrence_id) && isDigest(record_digest) && rest.length === 0,
    "malformed",
    "the entry does not end in two digests",
  );
  return NO_RECORD;
}

function readPurgeFields([indices, ...rest]: Cbor[]): Logged {
  const count = ascends(indices) && rest.length === 0 ? indices.length : 0;
  check(
    count >= 1 && count <= MAX_PURGED_ENTRIES,
    "malformed",
    `a purge must name 1 to ${MAX_PURGED_ENTRIES} entries in ascending order`,
  );
  return NO_RECORD;
}

/** Whether this is an array of digests that ascend by their bytes without repeats. */
function digestsAscend(value: Cbor | undefined): value is readonly Uint8Array[] {
  return (
    Array.isArray(value) &&
    value.every((each, at) => isDigest(each) && (at === 0 || compareBytes(value[at - 1], each) < 0))
  );
}
