// Section 4: the domains, in one table. Verifiers and signers both work from it.

import { type Bytes, fitsUtf8, toLatin1 } from "../encoding/bytes.js";
import { ascends, type Cbor, cbor, isUnsigned, readArray } from "../encoding/cbor.js";
import { isDigest } from "../encoding/digest.js";
import { check } from "../errors.js";
import { isKid } from "../keys/jwk.js";
import {
  MAX_GRANT_SECONDS,
  MAX_LONG_TEXT_BYTES,
  MAX_OPTIONS,
  MAX_TEXT_BYTES,
  MAX_VOTE_REASON_BYTES,
} from "../limits.js";
import {
  type EncodedResponder,
  PERSONS_VERDICTS,
  problemWithState,
  STATES,
  VERDICTS,
} from "../values/outcome.js";

type Guard<T extends Cbor> = (value: Cbor) => value is T;
type Guards<P> = { [Name in keyof P]: Guard<P[Name] & Cbor> };

interface Row<P> {
  /** The payload's fields, in the order of its array. */
  readonly fields: Guards<P>;
  /** The longest lifetime in seconds, or null if the payload has no expiry. */
  readonly longest: number | null;
  /** The payload rules that span fields. It says which one is broken, if any is. */
  readonly problem: (payload: P) => string | undefined;
}

const WEEK = 604_800;

const TABLE = {
  "answer-token": row(WEEK, { ...expiring(), question_digest: isDigest }),
  "approval-token": row(WEEK, { ...expiring(), call_digest: isDigest }),
  answer: row(
    null,
    {
      issued_at: isUnsigned,
      occurrence_id: isDigest,
      question_digest: isDigest,
      state: oneOf(STATES),
      indices: areIndices,
      text: orNull(text(1, MAX_LONG_TEXT_BYTES)),
      responder: orNull(isResponder),
    },
    (answer) => problemWithState(answer),
  ),
  approval: row(
    WEEK,
    { ...decision(VERDICTS), responder: orNull(isResponder), edge_kid: orNull(isKidBytes) },
    (approval) => problemWithVerdict(approval) ?? problemWithEdge(approval),
  ),
  "responder-assertion": row(
    300,
    { ...decision(PERSONS_VERDICTS), responder: isResponder },
    problemWithVerdict,
  ),
  vote: row(WEEK, { ...vote(), responder: isResponder }),
  "passkey-vote": row(WEEK, { ...vote(), nonce: isNonce }),
  grant: row(
    MAX_GRANT_SECONDS,
    { ...scoped(), responder: orNull(isResponder), edge_kid: orNull(isKidBytes) },
    (grant) => problemWithEdge(grant),
  ),
  "grant-assertion": row(300, { ...scoped(), seconds: isGrantSeconds, responder: isResponder }),
};

export type Domain = keyof typeof TABLE;
export type Payload<D extends Domain> = Parameters<(typeof TABLE)[D]["problem"]>[0];

export const DOMAINS: { readonly [D in Domain]: Row<Payload<D>> } = TABLE;

/** Step 6. */
export function readPayload<D extends Domain>(domain: D, bytes: Bytes): Payload<D> {
  const { fields, longest, problem } = DOMAINS[domain];
  const names = Object.keys(fields);
  const values = readArray(bytes, "the payload");
  check(values.length === names.length, "malformed", "the payload has another number of fields");

  const payload: Record<string, Cbor> = {};
  for (const [at, name] of names.entries()) {
    const value = values[at] as Cbor;
    const isValid: Guard<Cbor> = fields[name as keyof Payload<D>];
    check(isValid(value), "malformed", `the payload's ${name} is not valid`);
    payload[name] = value;
  }
  if (longest !== null) {
    const { issued_at, expires_at } = payload;
    check(isUnsigned(issued_at) && isUnsigned(expires_at), "malformed", "the payload has no dates");
    const lifetime = BigInt(expires_at) - BigInt(issued_at);
    check(
      lifetime > 0 && lifetime <= longest,
      "malformed",
      `the lifetime is not 1 to ${longest} s`,
    );
  }
  const broken = problem(payload as Payload<D>);
  check(broken === undefined, "malformed", broken ?? "");
  return payload as Payload<D>;
}

export function writePayload<D extends Domain>(domain: D, payload: Payload<D>): Bytes {
  const names = Object.keys(DOMAINS[domain].fields);
  return cbor(names.map((name) => payload[name as keyof Payload<D>] as Cbor));
}

type Guarded<Fields> = { [Name in keyof Fields]: Fields[Name] extends Guard<infer T> ? T : never };

function row<Fields extends Record<string, Guard<Cbor>>>(
  longest: number | null,
  fields: Fields,
  problem: (payload: Guarded<Fields>) => string | undefined = () => undefined,
) {
  return { longest, fields, problem };
}

// The runs of fields that domains share.

function expiring() {
  return { issued_at: isUnsigned, expires_at: isUnsigned, occurrence_id: isDigest };
}

function decision<V extends string>(verdicts: readonly V[]) {
  return {
    ...expiring(),
    proposed_digest: isDigest,
    verdict: oneOf(verdicts),
    approved_digest: orNull(isDigest),
    reason: text(0, MAX_LONG_TEXT_BYTES),
  };
}

function vote() {
  return {
    ...expiring(),
    call_digest: isDigest,
    verdict: oneOf(PERSONS_VERDICTS),
    reason: text(0, MAX_VOTE_REASON_BYTES),
  };
}

function scoped() {
  return { ...expiring(), scope_digest: isDigest };
}

// The rules on one field.

function orNull<T extends Cbor>(isValid: Guard<T>): Guard<T | null> {
  return (value): value is T | null => value === null || isValid(value);
}

function oneOf<T extends string>(names: readonly T[]): Guard<T> {
  return (value): value is T => names.includes(value as T);
}

function text(minBytes: 0 | 1, maxBytes: number): Guard<string> {
  return (value): value is string =>
    typeof value === "string" && value.length >= minBytes && fitsUtf8(value, maxBytes);
}

function areIndices(value: Cbor): value is readonly number[] {
  return ascends(value) && value.every((index) => index < MAX_OPTIONS);
}

function isResponder(value: Cbor): value is EncodedResponder {
  if (!Array.isArray(value) || value.length !== 4) return false;
  const [provider, , externalId] = value;
  return value.every(text(0, MAX_TEXT_BYTES)) && provider !== "" && externalId !== "";
}

function isKidBytes(value: Cbor): value is Uint8Array {
  return value instanceof Uint8Array && isKid(toLatin1(value));
}

function isNonce(value: Cbor): value is Uint8Array {
  return value instanceof Uint8Array && value.length === 16;
}

function isGrantSeconds(value: Cbor): value is number {
  return typeof value === "number" && value >= 1 && value <= MAX_GRANT_SECONDS;
}

// The rules that span fields.

function problemWithVerdict(payload: { verdict: string; approved_digest: Cbor }) {
  const agree = (payload.verdict === "approve") === (payload.approved_digest !== null);
  return agree ? undefined : 'approved_digest must be set exactly when the verdict is "approve"';
}

function problemWithEdge({ responder, edge_kid }: { responder: Cbor; edge_kid: Cbor }) {
  return responder === null && edge_kid !== null ? "edge_kid needs a responder" : undefined;
}
