// Section 10: verifying a vote, and verifying a quorum.

import { MAX_VOTES } from "./limits.js";
import { byUtf8 } from "./notation.js";
import { openPasskeyVote } from "./passkey-vote.js";
import { identityOf, readPolicy } from "./policy.js";
import { check, checkInput, unlessRefused } from "./refusal.js";
import {
  checkIssued,
  checkOccurrence,
  checkRequest,
  checkUnexpired,
  decodeArtifact,
  openEnvelope,
  readCommon,
  readExpected,
} from "./steps.js";
import { readCall } from "./values.js";
import { responderResult, tokenResult } from "./verify.js";

const PASSKEY_VOTE_HEAD = 0x86;

export function verifyVote(input) {
  const common = readCommon(input);
  const vote = openVote(common.artifact, common, readPolicy(input.policy), readCall(input.call));
  checkDates(vote, common);
  const { approver, verdict, reason, responder } = vote;
  return { ...tokenResult(vote), approver, verdict, reason, responder: responderResult(responder) };
}

export function verifyQuorum(input) {
  const expected = readExpected(input);
  const policy = readPolicy(input.policy);
  const call = readCall(input.call);
  const { votes } = input;
  checkInput(
    Array.isArray(votes) && votes.every((vote) => typeof vote === "string"),
    "votes must be a list of texts",
  );

  // Step 1
  check(votes.length <= MAX_VOTES, "too_large", `over ${MAX_VOTES} votes`);

  // Step 2
  const counted = votes.flatMap(
    (vote) => unlessRefused(() => countedVote(vote, expected, policy, call)) ?? [],
  );
  check(
    counted.every(({ verdict }) => verdict === "approve"),
    "not_approved",
    "an approver voted against",
  );

  // Step 3
  const approvers = [...new Set(counted.map(({ approver }) => approver))].sort(byUtf8);
  check(approvers.length >= policy.threshold, "quorum_not_met", `${approvers.length} approved`);

  return { approvers };
}

/** A vote that a quorum counts. A "deny" or an "abort" is counted whatever its dates. */
function countedVote(artifact, expected, policy, call) {
  const vote = openVote(artifact, expected, policy, call);
  if (vote.verdict === "approve") checkDates(vote, expected);
  return vote;
}

/** Steps 1 to 8 of a vote of either kind */
function openVote(artifact, expected, policy, call) {
  const bytes = decodeArtifact(artifact);
  const vote = (bytes[0] === PASSKEY_VOTE_HEAD ? openPasskeyVote : openEdgeVote)(bytes, policy);
  checkOccurrence(vote, expected);
  checkRequest(vote.callDigest, call.digest);
  return vote;
}

/** Step 10 of a vote of either kind */
function checkDates(vote, expected) {
  checkIssued(vote, expected);
  checkUnexpired(vote, expected);
}

function openEdgeVote(bytes, policy) {
  const vote = openEnvelope(bytes, "vote", policy.edgeKeys);
  const identity = identityOf(vote.responder);
  const entry = policy.vouched.find((each) => each.kid === vote.kid && each.identity === identity);
  check(entry !== undefined, "wrong_approver", "this edge may not vouch for this person");
  return { ...vote, approver: entry.approver };
}
