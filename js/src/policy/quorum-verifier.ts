// Section 10: verifying a vote, and verifying a quorum.

import { type Bytes, byUtf8 } from "../encoding/bytes.js";
import { check, type VerificationCode, VerificationError } from "../errors.js";
import { MAX_VOTES } from "../limits.js";
import { excerpt } from "../printable.js";
import { readList, readString } from "../values/input.js";
import { decodeResponder, type PersonsVerdict, type Responder } from "../values/outcome.js";
import {
  callDigest,
  type Occurrence,
  type OccurrenceInput,
  occurrenceDigest,
  readCall,
  readOccurrence,
  type ToolCall,
  type ToolCallInput,
} from "../values/request.js";
import { tokenResult, type VerifiedToken } from "../verification/results.js";
import {
  checkOccurrence,
  checkRequest,
  Dates,
  decodeArtifact,
  openEnvelope,
  type VerifierOptions,
} from "../verification/steps.js";
import { openPasskeyVote, PASSKEY_VOTE_HEAD } from "./passkey-vote.js";
import { type Credentials, credentialsOf, type Policy } from "./policy.js";

/** One person's word, which may be a denial. It does not permit the call. */
export interface VerifiedVote extends VerifiedToken {
  readonly approver: string;
  readonly verdict: PersonsVerdict;
  readonly reason: string;
  /** Null for a passkey's vote. */
  readonly responder: Responder | null;
}

export interface VerifiedQuorum {
  /** The names of those who approved, each once, sorted by their UTF-8 bytes. */
  readonly approvers: readonly string[];
  /** The call that may run. */
  readonly call: ToolCall;
}

/** Verifies votes under one policy. It needs none of the server's keys. It rejects as `Verifier`. */
export class QuorumVerifier {
  readonly #credentials: Credentials;
  readonly #threshold: number;
  readonly #dates: Dates;

  constructor(policy: Policy, options: VerifierOptions = {}) {
    this.#credentials = credentialsOf(policy);
    this.#threshold = policy.threshold;
    this.#dates = new Dates(options);
  }

  /** An approver gave this vote, of either kind and any verdict, on exactly this call. */
  async verifyVote(
    vote: string,
    occurrence: OccurrenceInput,
    call: ToolCallInput,
  ): Promise<VerifiedVote> {
    const at = readOccurrence(occurrence);
    const expected = callDigest(readCall(call));
    this.#dates.checkClock();

    // Steps 1 to 8
    const signed = await this.#open(readString(vote, "vote"), at, expected);
    // Step 10
    this.#dates.checkCurrent(signed);

    const { approver, verdict, reason, responder } = signed;
    return Object.freeze({ ...tokenResult(signed), approver, verdict, reason, responder });
  }

  /** Enough people approve exactly this call, and none of these votes is against it. */
  async verifyQuorum(
    votes: readonly string[],
    occurrence: OccurrenceInput,
    call: ToolCallInput,
  ): Promise<VerifiedQuorum> {
    const at = readOccurrence(occurrence);
    const toRun = readCall(call);
    const expected = callDigest(toRun);
    const offered = readList(votes, "votes", Infinity, readString);
    this.#dates.checkClock();

    // Step 1
    check(offered.length <= MAX_VOTES, "too_large", `there are over ${MAX_VOTES} votes`);

    // Step 2
    const approvers = new Set<string>();
    const refusals = new Set<VerificationCode>();
    for (const text of offered) {
      const vote = await this.#count(text, at, expected);
      if (vote instanceof VerificationError) {
        refusals.add(vote.code);
        continue;
      }
      const { approver, verdict } = vote;
      check(verdict === "approve", "not_approved", `"${excerpt(approver)}" voted to ${verdict}`);
      approvers.add(approver);
    }

    // Step 3
    const uncounted = refusals.size > 0 ? `; not counted: ${[...refusals].join(", ")}` : "";
    const tally = `${approvers.size} of the ${this.#threshold} needed have approved${uncounted}`;
    check(approvers.size >= this.#threshold, "quorum_not_met", tally);

    return Object.freeze({ approvers: Object.freeze([...approvers].sort(byUtf8)), call: toRun });
  }

  /** The vote if it is counted, and otherwise why not. A vote against counts whatever the time. */
  async #count(text: string, at: Occurrence, expected: Uint8Array) {
    try {
      const vote = await this.#open(text, at, expected);
      if (vote.verdict === "approve") this.#dates.checkCurrent(vote);
      return vote;
    } catch (error) {
      if (error instanceof VerificationError) return error;
      throw error;
    }
  }

  /** Steps 1 to 8 of a vote of either kind. */
  async #open(text: string, at: Occurrence, expected: Uint8Array) {
    const bytes = decodeArtifact(text);
    const open = bytes[0] === PASSKEY_VOTE_HEAD ? openPasskeyVote : openEdgeVote;
    const vote = await open(bytes, this.#credentials);
    checkOccurrence(vote.occurrence_id, occurrenceDigest(at));
    checkRequest(vote.call_digest, expected, "call");
    return vote;
  }
}

/** Steps 2 to 6 of an edge's vote, and then whose it is. */
async function openEdgeVote(bytes: Bytes, credentials: Credentials) {
  const vote = await openEnvelope(bytes, "vote", credentials.edgeKeys, "refused");
  const responder = decodeResponder(vote.responder);
  const approver = credentials.vouchedApprover(vote.kid, responder);
  check(approver !== undefined, "wrong_approver", "this edge may not vouch for this person");
  return { ...vote, approver, responder };
}
