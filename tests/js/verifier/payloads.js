// Section 4: each domain's payload, and the payload rules.

import { MAX_LONG_TEXT_BYTES, MAX_OPTIONS, MAX_VOTE_REASON_BYTES } from "./limits.js";
import {
  ascends,
  fromCbor,
  isBytes,
  isFilledText,
  isKid,
  isText,
  isUnsigned,
  latin1,
} from "./notation.js";
import { check } from "./refusal.js";
import { isResponder } from "./values.js";

const WEEK = 604_800n;
const PERSONS_VERDICTS = ["approve", "deny", "abort"];
export const VERDICTS = [...PERSONS_VERDICTS, "timed_out", "cancelled"];

const orNull = (holds) => (value) => value === null || holds(value);
const oneOf = (names) => (value) => names.includes(value);
const isDigest = (value) => isBytes(value, 32);
const isKidBytes = (value) => isBytes(value) && isKid(latin1(value));
const areIndices = (value) => ascends(value) && value.every((n) => n < MAX_OPTIONS);

// The fields are in the order of the payload's array.
const LIVE = { issuedAt: isUnsigned, expiresAt: isUnsigned, occurrenceId: isDigest };
const decisionFields = (verdicts) => ({
  ...LIVE,
  proposedDigest: isDigest,
  verdict: oneOf(verdicts),
  approvedDigest: orNull(isDigest),
  reason: (value) => isText(value, MAX_LONG_TEXT_BYTES),
});
const VOTE = {
  ...LIVE,
  callDigest: isDigest,
  verdict: oneOf(PERSONS_VERDICTS),
  reason: (value) => isText(value, MAX_VOTE_REASON_BYTES),
};

const DOMAINS = {
  "answer-token": {
    fields: { ...LIVE, questionDigest: isDigest },
    rules: [lifetimeAtMost(WEEK)],
  },
  "approval-token": {
    fields: { ...LIVE, callDigest: isDigest },
    rules: [lifetimeAtMost(WEEK)],
  },
  answer: {
    fields: {
      issuedAt: isUnsigned,
      occurrenceId: isDigest,
      questionDigest: isDigest,
      state: oneOf(["answered", "declined", "cancelled", "timed_out"]),
      indices: areIndices,
      text: orNull((value) => isFilledText(value, MAX_LONG_TEXT_BYTES)),
      responder: orNull(isResponder),
    },
    rules: [contentFitsState],
  },
  approval: {
    fields: {
      ...decisionFields(VERDICTS),
      responder: orNull(isResponder),
      edgeKid: orNull(isKidBytes),
    },
    rules: [lifetimeAtMost(WEEK), approvedDigestFitsVerdict, edgeKidHasResponder],
  },
  "responder-assertion": {
    fields: { ...decisionFields(PERSONS_VERDICTS), responder: isResponder },
    rules: [lifetimeAtMost(300n), approvedDigestFitsVerdict],
  },
  vote: {
    fields: { ...VOTE, responder: isResponder },
    rules: [lifetimeAtMost(WEEK)],
  },
  "passkey-vote": {
    fields: { ...VOTE, nonce: (value) => isBytes(value, 16) },
    rules: [lifetimeAtMost(WEEK)],
  },
};

/** Step 6: the payload's fields by name. */
export function readPayload(domain, bytes) {
  const { fields, rules } = DOMAINS[domain];
  const names = Object.keys(fields);
  const values = fromCbor(bytes);
  rule(
    Array.isArray(values) && values.length === names.length,
    `the payload is not cbor() of ${names.length} fields`,
  );
  const payload = Object.fromEntries(names.map((name, at) => [name, values[at]]));
  for (const name of names) rule(fields[name](payload[name]), `${name} is not valid`);
  for (const apply of rules) apply(payload);
  return payload;
}

function rule(holds, detail) {
  check(holds, "malformed", detail);
}

function lifetimeAtMost(longest) {
  return ({ issuedAt, expiresAt }) => {
    const lifetime = BigInt(expiresAt) - BigInt(issuedAt);
    rule(lifetime > 0n && lifetime <= longest, `the lifetime is not from 1 to ${longest} s`);
  };
}

function contentFitsState({ state, indices, text }) {
  if (state === "answered") {
    rule(indices.length > 0 || text !== null, "answered with nothing");
  } else {
    rule(text === null, `${state} with text`);
    rule(state === "timed_out" || indices.length === 0, `${state} with indices`);
  }
}

function approvedDigestFitsVerdict({ verdict, approvedDigest }) {
  rule((verdict === "approve") === (approvedDigest !== null), "approvedDigest defies the verdict");
}

function edgeKidHasResponder({ responder, edgeKid }) {
  rule(responder !== null || edgeKid === null, "an edge vouches for nobody");
}
