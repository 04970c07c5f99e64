// A second verifier, written from docs/format.md without sight of the Python library. This file
// speaks the JSON Lines protocol of docs/vectors.md. From the project's root:
//
//     npm ci --prefix tests/js
//     answerseal vectors check vectors/v1 --command "node tests/js/main.js"

import { createInterface } from "node:readline";
import { verifyCompactToken } from "./verifier/compact.js";
import { logOrigin, writeEntry } from "./verifier/entries.js";
import { readEdgeKey, readKeySet } from "./verifier/keys.js";
import { verifyCheckpoint, verifyConsistency, verifyInclusion } from "./verifier/log.js";
import { isObject } from "./verifier/notation.js";
import { readPolicy } from "./verifier/policy.js";
import { Refusal } from "./verifier/refusal.js";
import { leafHash } from "./verifier/tree.js";
import { occurrenceId, readCall, readQuestion } from "./verifier/values.js";
import * as verify from "./verifier/verify.js";
import { verifyQuorum, verifyVote } from "./verifier/votes.js";

const sortedKids = (collection) => [...collection.keys()].sort();

const OPERATIONS = {
  verify_answer_token: verify.verifyAnswerToken,
  verify_approval_token: verify.verifyApprovalToken,
  verify_answer: verify.verifyAnswer,
  verify_approval: verify.verifyApproval,
  audit_decision: verify.auditDecision,
  verify_responder_assertion: verify.verifyResponderAssertion,
  verify_compact_token: verifyCompactToken,
  verify_vote: verifyVote,
  verify_quorum: verifyQuorum,
  verify_checkpoint: verifyCheckpoint,
  verify_consistency: verifyConsistency,
  verify_inclusion: verifyInclusion,
  occurrence_id({ occurrence }) {
    return { occurrence_id: occurrenceId(occurrence).toString("hex") };
  },
  question_digest({ question }) {
    return { question_digest: readQuestion(question).digest.toString("hex") };
  },
  call_digest({ call }) {
    const { canonicalArgs, digest } = readCall(call);
    return { canonical_args: canonicalArgs, call_digest: digest.toString("hex") };
  },
  read_key_set({ keys }) {
    const { live, retired, revoked } = readKeySet(keys);
    return { live: sortedKids(live), retired: sortedKids(retired), revoked: sortedKids(revoked) };
  },
  read_edge_key({ key }) {
    return { kid: sortedKids(readEdgeKey(key).live)[0] };
  },
  read_policy({ policy }) {
    const { threshold, names, passkeys } = readPolicy(policy);
    return { threshold, approvers: names, passkey_ids: passkeys.map(({ id }) => id) };
  },
  log_origin(input) {
    return { origin: logOrigin(input) };
  },
  log_entry(input) {
    const entry = writeEntry(input);
    return { entry: entry.toString("hex"), leaf_hash: leafHash(entry).toString("hex") };
  },
};

function reply({ id, operation, input }) {
  try {
    return { id, result: OPERATIONS[operation](input) };
  } catch (error) {
    // A bug must stop the process: given a code, it could pass for the expected refusal.
    if (!(error instanceof Refusal)) throw error;
    return { id, code: error.code, detail: error.message };
  }
}

/** JSON.stringify refuses a BigInt, which a time may be. */
function toJson(value) {
  if (typeof value === "bigint") return value.toString();
  if (!isObject(value)) return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([name, member]) => `"${name}":${toJson(member)}`)
    .join(",")}}`;
}

for await (const line of createInterface({ input: process.stdin })) {
  process.stdout.write(`${toJson(reply(JSON.parse(line)))}\n`);
}
