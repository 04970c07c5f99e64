// The operations of docs/vectors.md, through the public API wherever that has them.

import { bytesToHex } from "@noble/hashes/utils.js";
import { GrantVerifier, type ScopeInput, scopeDigest } from "../grants/index.js";
import {
  canonicalJson,
  type DecisionInput,
  EdgePublicKey,
  EdgeVerifier,
  KeySet,
  type OccurrenceInput,
  occurrenceId,
  type QuestionInput,
  type ResponderInput,
  type ToolCallInput,
  Verifier,
} from "../index.js";
import { type KeptCheckpoint, LogVerifier, logOrigin } from "../log/index.js";
import { Policy, QuorumVerifier } from "../policy/index.js";
import { callDigest, questionDigest, readCall, readQuestion } from "../values/request.js";
import { type CompactInput, verifyCompactToken } from "./compact.js";
import { type EntryInput, writeLogEntry } from "./log-entry.js";

/** Every member that an input may have. Some cases break these types, for the API to refuse. */
export interface Input extends CompactInput, EntryInput {
  readonly leeway: number | null;
  readonly occurrence: OccurrenceInput;
  readonly question: QuestionInput;
  readonly call: ToolCallInput;
  readonly approved_call: ToolCallInput | null;
  readonly decision: DecisionInput;
  readonly responder: ResponderInput;
  readonly scope: ScopeInput;
  readonly seconds: number;
  readonly keys: object;
  readonly key: object;
  readonly policy: object;
  readonly votes: string[];
  readonly origin: string;
  readonly kept: KeptCheckpoint;
  readonly proof: string[];
  readonly record: string;
  readonly store_id: string;
  readonly tenant_id: string;
}

const dates = ({ now, leeway }: Input) => ({ clock: () => now, leeway: leeway ?? undefined });
const verifier = async (i: Input) => new Verifier(await KeySet.parse(i.keys), dates(i));
const edge = async (i: Input) => new EdgeVerifier(await EdgePublicKey.parse(i.key), dates(i));
const quorum = async (i: Input) => new QuorumVerifier(await Policy.parse(i.policy), dates(i));
const grants = async (i: Input) => new GrantVerifier(await KeySet.parse(i.keys), dates(i));
const log = async (i: Input) => new LogVerifier(await KeySet.parse(i.keys), i.origin);

/** A result without a member that this package adds to those of the vectors. */
function without<T extends object, Name extends keyof T>(added: Name, result: T): Omit<T, Name> {
  const { [added]: _added, ...rest } = result;
  return rest;
}

export const OPERATIONS: Record<string, (input: Input) => object | Promise<object>> = {
  verify_answer_token: async (i) =>
    (await verifier(i)).verifyAnswerToken(i.artifact, i.occurrence, i.question),
  verify_approval_token: async (i) =>
    (await verifier(i)).verifyApprovalToken(i.artifact, i.occurrence, i.call),
  verify_answer: async (i) =>
    without("labels", await (await verifier(i)).verifyAnswer(i.artifact, i.occurrence, i.question)),
  verify_approval: async (i) =>
    without("call", await (await verifier(i)).verifyApproval(i.artifact, i.occurrence, i.call)),
  audit_decision: async (i) => {
    const options = { approvedCall: i.approved_call };
    return (await verifier(i)).auditDecision(i.artifact, i.occurrence, i.call, options);
  },
  verify_responder_assertion: async (i) => {
    const given = [i.artifact, i.occurrence, i.call, i.decision, i.responder] as const;
    return without("responder", await (await edge(i)).verifyResponderAssertion(...given));
  },
  verify_compact_token: verifyCompactToken,
  verify_vote: async (i) => (await quorum(i)).verifyVote(i.artifact, i.occurrence, i.call),
  verify_quorum: async (i) =>
    without("call", await (await quorum(i)).verifyQuorum(i.votes, i.occurrence, i.call)),

  occurrence_id: (i) => ({ occurrence_id: occurrenceId(i.occurrence) }),
  question_digest: (i) => ({
    question_digest: bytesToHex(questionDigest(readQuestion(i.question))),
  }),
  call_digest: (i) => ({
    call_digest: bytesToHex(callDigest(readCall(i.call))),
    canonical_args: canonicalJson(i.call.args),
  }),
  read_key_set: async (i) => ({ ...(await KeySet.parse(i.keys)) }),
  read_edge_key: async (i) => ({ kid: (await EdgePublicKey.parse(i.key)).kid }),
  read_policy: async (i) => {
    const { threshold, approvers, passkeyIds } = await Policy.parse(i.policy);
    return { threshold, approvers, passkey_ids: passkeyIds };
  },

  verify_checkpoint: async (i) => (await log(i)).verifyCheckpoint(i.artifact),
  verify_consistency: async (i) => (await log(i)).verifyConsistency(i.artifact, i.kept, i.proof),
  verify_inclusion: async (i) => (await log(i)).verifyInclusion(i.artifact, i.occurrence, i.record),
  log_origin: (i) => ({ origin: logOrigin(i.store_id, i.tenant_id) }),
  log_entry: writeLogEntry,

  scope_digest: (i) => ({ scope_digest: scopeDigest(i.scope) }),
  verify_grant: async (i) =>
    without("id", without("scope", await (await grants(i)).verifyGrant(i.artifact, i.scope))),
  audit_grant: async (i) => without("id", await (await grants(i)).auditGrant(i.artifact, i.scope)),
  verify_grant_assertion: async (i) => {
    const given = [i.artifact, i.occurrence, i.scope, i.seconds, i.responder] as const;
    return without("responder", await (await edge(i)).verifyGrantAssertion(...given));
  },
};
