// Section 5: the operations. Each reads all of the caller's input before it opens the artifact.
// Inputs and results have the members that docs/vectors.md gives them.

import { readEdgeKey, readKeySet } from "./keys.js";
import { MAX_LONG_TEXT_BYTES } from "./limits.js";
import { isObject, latin1, sameBytes } from "./notation.js";
import { VERDICTS } from "./payloads.js";
import { check, checkInput } from "./refusal.js";
import { checkIssued, checkRequest, checkUnexpired, open, readCommon } from "./steps.js";
import { readCall, readQuestion, readResponder, RESPONDER_FIELDS, text } from "./values.js";

export function verifyAnswerToken(input) {
  const common = readCommon(input);
  const question = readQuestion(input.question);
  const token = open(common, "answer-token", readKeySet(input.keys));
  checkRequest(token.questionDigest, question.digest);
  checkIssued(token, common);
  checkUnexpired(token, common);
  return tokenResult(token);
}

export function verifyApprovalToken(input) {
  const common = readCommon(input);
  const call = readCall(input.call);
  const token = open(common, "approval-token", readKeySet(input.keys));
  checkRequest(token.callDigest, call.digest);
  checkIssued(token, common);
  checkUnexpired(token, common);
  return tokenResult(token);
}

export function verifyAnswer(input) {
  const common = readCommon(input);
  const question = readQuestion(input.question);
  const answer = open(common, "answer", readKeySet(input.keys), { admitRetired: true });
  checkRequest(answer.questionDigest, question.digest);
  checkQuestionAllows(answer, question);
  checkIssued(answer, common);
  return {
    kid: answer.kid,
    issued_at: answer.issuedAt,
    state: answer.state,
    indices: answer.indices,
    text: answer.text,
    responder: responderResult(answer.responder),
  };
}

export function verifyApproval(input) {
  const common = readCommon(input);
  const call = readCall(input.call);
  const approval = open(common, "approval", readKeySet(input.keys));
  checkRequest(approval.approvedDigest ?? approval.proposedDigest, call.digest);
  check(approval.verdict === "approve", "not_approved", `the verdict is ${approval.verdict}`);
  checkIssued(approval, common);
  checkUnexpired(approval, common);
  return approvalResult(approval);
}

export function auditDecision(input) {
  const common = readCommon(input);
  const call = readCall(input.call);
  const approvedCall = input.approved_call === null ? null : readCall(input.approved_call);
  const approval = open(common, "approval", readKeySet(input.keys), { admitRetired: true });
  checkRequest(approval.proposedDigest, call.digest);
  if (approvedCall !== null) checkRequest(approval.approvedDigest, approvedCall.digest);
  checkIssued(approval, common);
  return { ...approvalResult(approval), verdict: approval.verdict };
}

export function verifyResponderAssertion(input) {
  const common = readCommon(input);
  const call = readCall(input.call);
  const decision = readDecision(input.decision, input.call);
  const responder = readResponder(input.responder);
  const assertion = open(common, "responder-assertion", readEdgeKey(input.key));
  checkRequest(assertion.proposedDigest, call.digest);
  check(
    assertion.verdict === decision.verdict &&
      sameBytes(assertion.approvedDigest, decision.approvedDigest) &&
      assertion.reason === decision.reason &&
      assertion.responder.every((field, at) => field === responder[at]),
    "wrong_request",
    "another decision or responder",
  );
  checkIssued(assertion, common);
  checkUnexpired(assertion, common);
  return tokenResult(assertion);
}

function checkQuestionAllows({ state, indices, text }, question) {
  const allows = (holds, detail) => check(holds, "malformed", detail);
  const choices = indices.length + (text === null ? 0 : 1);
  allows(
    indices.every((index) => index < question.optionCount),
    "an index names no option",
  );
  allows(text === null || question.allowText, "the question takes no text");
  allows(choices <= 1 || question.multiple, "the question takes one choice");
  if (state === "timed_out") {
    allows(choices <= 1 && (indices[0] ?? null) === question.defaultIndex, "not the default");
  }
}

/** The fields that a decision on this call implies. */
function readDecision(decision, call) {
  checkInput(isObject(decision), "the decision must be an object");
  const { verdict, args } = decision;
  checkInput(VERDICTS.includes(verdict), "not a verdict");
  checkInput(args === null || verdict === "approve", "only an approval has edited arguments");
  const approvedCall = { name: call.name, args: args ?? call.args };
  return {
    verdict,
    approvedDigest: verdict === "approve" ? readCall(approvedCall).digest : null,
    reason: text(decision.reason, "reason", MAX_LONG_TEXT_BYTES),
  };
}

export function tokenResult({ kid, issuedAt, expiresAt }) {
  return { kid, issued_at: issuedAt, expires_at: expiresAt };
}

function approvalResult(approval) {
  const { proposedDigest, approvedDigest, reason, responder, edgeKid } = approval;
  return {
    ...tokenResult(approval),
    edited: approvedDigest !== null && !sameBytes(approvedDigest, proposedDigest),
    reason,
    responder: responderResult(responder),
    edge_kid: edgeKid && latin1(edgeKid),
  };
}

export function responderResult(fields) {
  return fields && Object.fromEntries(RESPONDER_FIELDS.map((name, at) => [name, fields[at]]));
}
