// A second verifier, written from docs/format.md without sight of the Python library. This file
// speaks the JSON Lines protocol of docs/vectors.md. From the project's root:
//
//     npm ci --prefix tests/js
//     answerseal vectors check vectors/v1 --command "node tests/js/main.js"

import { createInterface } from "node:readline";
import { verifyCompactToken } from "./verifier/compact.js";
import { readEdgeKey, readKeySet } from "./verifier/keys.js";
import { isObject } from "./verifier/notation.js";
import { Refusal } from "./verifier/refusal.js";
import { occurrenceId, readCall, readQuestion } from "./verifier/values.js";
import * as verify from "./verifier/verify.js";

const sortedKids = (collection) => [...collection.keys()].sort();

const OPERATIONS = {
  verify_answer_token: verify.verifyAnswerToken,
  verify_approval_token: verify.verifyApprovalToken,
  verify_answer: verify.verifyAnswer,
  verify_approval: verify.verifyApproval,
  audit_decision: verify.auditDecision,
  verify_responder_assertion: verify.verifyResponderAssertion,
  verify_compact_token: verifyCompactToken,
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
