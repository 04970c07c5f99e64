// Section 5: the operations on what the server signs. Each reads and copies all of the caller's
// input before it opens the artifact, and so before its first await.

import { sameBytes, toLatin1 } from "../encoding/bytes.js";
import { check } from "../errors.js";
import { type KeySource, readKeySource } from "../keys/source.js";
import { type JsonDocument, readMembers, readString } from "../values/input.js";
import { decodeResponder, problemWithChoice } from "../values/outcome.js";
import { readPrompt } from "../values/prompt.js";
import {
  callDigest,
  type Occurrence,
  type OccurrenceInput,
  type Option,
  occurrenceDigest,
  type Question,
  type QuestionInput,
  questionDigest,
  readCall,
  readOccurrence,
  readQuestion,
  type ToolCall,
  type ToolCallInput,
} from "../values/request.js";
import type { Domain } from "./domains.js";
import {
  type AuditedDecision,
  tokenResult,
  type VerifiedAnswer,
  type VerifiedApproval,
  type VerifiedPrompt,
  type VerifiedToken,
} from "./results.js";
import {
  checkOccurrence,
  checkRequest,
  Dates,
  decodeArtifact,
  openEnvelope,
  type Signed,
  type VerifierOptions,
} from "./steps.js";

export interface AuditOptions {
  /** The call that is said to have been approved, with any edits. */
  readonly approvedCall?: ToolCallInput | null | undefined;
}

/**
 * Verifies the server's tokens and records against what the caller expects. It keeps no state, so
 * an artifact passes as often as it is offered.
 *
 * Each method rejects with `VerificationError` if the artifact does not verify, `InvalidInputError`
 * if another argument is not valid, and `KeysUnavailableError` if remote keys are out of reach.
 */
export class Verifier {
  readonly #keys: KeySource;
  readonly #dates: Dates;

  /** @param keys A `KeySet` or a `RemoteKeySet`. */
  constructor(keys: KeySource, options: VerifierOptions = {}) {
    this.#keys = readKeySource(keys);
    this.#dates = new Dates(options);
  }

  /** Verifies a prompt's token against the prompt's own occurrence and request (section 12). */
  async verifyPrompt(prompt: JsonDocument): Promise<VerifiedPrompt> {
    const { occurrence, asked, token } = readPrompt(prompt);
    const verified = await (asked.call === null
      ? this.#answerToken(token, occurrence, asked.question)
      : this.#approvalToken(token, occurrence, asked.call));
    const shown = { occurrence, ...asked, ...verified };
    // Some consoles print even a value that is not enumerable, but they do not call a getter.
    Object.defineProperty(shown, "token", { get: () => token, enumerable: false });
    return Object.freeze(shown) as VerifiedPrompt;
  }

  /** The server invites an answer to this question. */
  async verifyAnswerToken(
    token: string,
    occurrence: OccurrenceInput,
    question: QuestionInput,
  ): Promise<VerifiedToken> {
    const at = readOccurrence(occurrence);
    return this.#answerToken(readString(token, "token"), at, readQuestion(question));
  }

  /** The server invites a decision on this call. Nothing is decided, so the call may not run. */
  async verifyApprovalToken(
    token: string,
    occurrence: OccurrenceInput,
    call: ToolCallInput,
  ): Promise<VerifiedToken> {
    const at = readOccurrence(occurrence);
    return this.#approvalToken(readString(token, "token"), at, readCall(call));
  }

  /** The server recorded this outcome for this question. Look at its `state` first. */
  async verifyAnswer(
    record: string,
    occurrence: OccurrenceInput,
    question: QuestionInput,
  ): Promise<VerifiedAnswer> {
    const at = readOccurrence(occurrence);
    const asked = readQuestion(question);

    // Steps 1 to 7
    const answer = await this.#open(readString(record, "record"), "answer", "admitted", at);
    // Step 8
    checkRequest(answer.question_digest, questionDigest(asked), "question");
    const problem = problemWithChoice(answer, asked);
    check(problem === undefined, "malformed", problem ?? "");
    // Step 10
    this.#dates.checkIssued(answer);

    return Object.freeze({
      kid: answer.kid,
      issued_at: Number(answer.issued_at),
      state: answer.state,
      indices: Object.freeze(answer.indices),
      labels: Object.freeze(answer.indices.map((index) => (asked.options[index] as Option).label)),
      text: answer.text,
      responder: answer.responder && decodeResponder(answer.responder),
    });
  }

  /** Exactly this call may run now. If the person edited the arguments, give the edited ones. */
  async verifyApproval(
    record: string,
    occurrence: OccurrenceInput,
    call: ToolCallInput,
  ): Promise<VerifiedApproval> {
    const at = readOccurrence(occurrence);
    const toRun = readCall(call);

    // Steps 1 to 7
    const approval = await this.#open(readString(record, "record"), "approval", "refused", at);
    // Step 8
    checkRequest(approval.approved_digest ?? approval.proposed_digest, callDigest(toRun), "call");
    // Step 9
    check(approval.verdict === "approve", "not_approved", `the verdict is "${approval.verdict}"`);
    // Step 10
    this.#dates.checkCurrent(approval);

    return Object.freeze({ ...decisionResult(approval), call: toRun });
  }

  /** What was decided on this proposed call, however long ago. It does not permit the call. */
  async auditDecision(
    record: string,
    occurrence: OccurrenceInput,
    call: ToolCallInput,
    options: AuditOptions = {},
  ): Promise<AuditedDecision> {
    const at = readOccurrence(occurrence);
    const proposed = readCall(call);
    const { approvedCall = null } = readMembers(options, "options", ["approvedCall"]);
    const approved = approvedCall === null ? null : readCall(approvedCall, "approvedCall");

    // Steps 1 to 7
    const decision = await this.#open(readString(record, "record"), "approval", "admitted", at);
    // Step 8
    checkRequest(decision.proposed_digest, callDigest(proposed), "proposed call");
    if (approved) checkRequest(decision.approved_digest, callDigest(approved), "approved call");
    // Step 10
    this.#dates.checkIssued(decision);

    return Object.freeze({ ...decisionResult(decision), verdict: decision.verdict });
  }

  async #answerToken(text: string, at: Occurrence, question: Question): Promise<VerifiedToken> {
    // Steps 1 to 7
    const opening = this.#open(text, "answer-token", "refused", at);
    const [token, expected] = await Promise.all([opening, questionDigest(question)]);
    // Step 8
    checkRequest(token.question_digest, expected, "question");
    // Step 10
    this.#dates.checkCurrent(token);
    return tokenResult(token);
  }

  async #approvalToken(text: string, at: Occurrence, call: ToolCall): Promise<VerifiedToken> {
    // Steps 1 to 7
    const opening = this.#open(text, "approval-token", "refused", at);
    const [token, expected] = await Promise.all([opening, callDigest(call)]);
    // Step 8
    checkRequest(token.call_digest, expected, "call");
    // Step 10
    this.#dates.checkCurrent(token);
    return tokenResult(token);
  }

  /** Steps 1 to 7. */
  async #open<D extends Domain>(
    artifact: string,
    domain: D,
    retiredKeys: "admitted" | "refused",
    at: Occurrence,
  ): Promise<Signed<D>> {
    this.#dates.checkClock();
    const [signed, expected] = await Promise.all([
      openEnvelope(decodeArtifact(artifact), domain, this.#keys, retiredKeys),
      occurrenceDigest(at),
    ]);
    checkOccurrence(signed.occurrence_id, expected);
    return signed;
  }
}

function decisionResult(approval: Signed<"approval">) {
  const { proposed_digest, approved_digest, reason, responder, edge_kid } = approval;
  return {
    ...tokenResult(approval),
    edited: approved_digest !== null && !sameBytes(approved_digest, proposed_digest),
    reason,
    responder: responder && decodeResponder(responder),
    edge_kid: edge_kid && toLatin1(edge_kid),
  };
}
