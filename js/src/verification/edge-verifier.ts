// Sections 5 and 13: the operations on what an edge asserts.

import { sameBytes } from "../encoding/bytes.js";
import { check } from "../errors.js";
import { type EdgePublicKey, readEdgePublicKey } from "../keys/edge-public-key.js";
import { type KeySource, onlyKeys } from "../keys/source.js";
import { readString } from "../values/input.js";
import {
  approvedDigest,
  type DecisionInput,
  type EncodedResponder,
  encodeResponder,
  type Responder,
  type ResponderInput,
  readDecision,
  readResponder,
  VERDICTS,
  type Verdict,
} from "../values/outcome.js";
import {
  callDigest,
  type OccurrenceInput,
  occurrenceDigest,
  readCall,
  readOccurrence,
  type ToolCallInput,
} from "../values/request.js";
import { digestOfScope, readGrantSeconds, readScope, type ScopeInput } from "../values/scope.js";
import { tokenResult, type VerifiedAssertion } from "./results.js";
import {
  checkOccurrence,
  checkRequest,
  Dates,
  decodeArtifact,
  openEnvelope,
  type VerifierOptions,
} from "./steps.js";

/** Verifies what one edge asserts. It rejects as `Verifier` does. */
export class EdgeVerifier {
  readonly #keys: KeySource;
  readonly #dates: Dates;

  constructor(key: EdgePublicKey, options: VerifierOptions = {}) {
    this.#keys = onlyKeys([readEdgePublicKey(key)]);
    this.#dates = new Dates(options);
  }

  /** The edge saw this person make this very decision on this proposed call. */
  async verifyResponderAssertion(
    assertion: string,
    occurrence: OccurrenceInput,
    call: ToolCallInput,
    decision: DecisionInput<Verdict>,
    responder: ResponderInput,
  ): Promise<VerifiedAssertion> {
    const at = readOccurrence(occurrence);
    const proposed = readCall(call);
    const decided = readDecision(decision, VERDICTS);
    const person = readResponder(responder);
    this.#dates.checkClock();

    // Steps 1 to 6
    const bytes = decodeArtifact(readString(assertion, "assertion"));
    const signed = await openEnvelope(bytes, "responder-assertion", this.#keys, "refused");
    // Step 7
    checkOccurrence(signed.occurrence_id, occurrenceDigest(at));
    // Step 8
    checkRequest(signed.proposed_digest, callDigest(proposed), "call");
    const sameDecision =
      signed.verdict === decided.verdict &&
      sameBytes(signed.approved_digest, approvedDigest(proposed, decided)) &&
      signed.reason === decided.reason;
    check(sameDecision, "wrong_request", "it was signed for another decision");
    checkResponder(signed.responder, person);
    // Step 10
    this.#dates.checkCurrent(signed);

    return Object.freeze({ ...tokenResult(signed), responder: person });
  }

  /** The edge saw this person allow exactly this scope for so many seconds, at this occurrence. */
  async verifyGrantAssertion(
    assertion: string,
    occurrence: OccurrenceInput,
    scope: ScopeInput,
    seconds: number,
    responder: ResponderInput,
  ): Promise<VerifiedAssertion> {
    const at = readOccurrence(occurrence);
    const allowed = readScope(scope);
    const lifetime = readGrantSeconds(seconds);
    const person = readResponder(responder);
    this.#dates.checkClock();

    // Steps 1 to 6
    const bytes = decodeArtifact(readString(assertion, "assertion"));
    const signed = await openEnvelope(bytes, "grant-assertion", this.#keys, "refused");
    // Step 7
    checkOccurrence(signed.occurrence_id, occurrenceDigest(at));
    // Step 8
    checkRequest(signed.scope_digest, digestOfScope(allowed), "scope");
    check(signed.seconds === lifetime, "wrong_request", "it was signed for another lifetime");
    checkResponder(signed.responder, person);
    // Step 10
    this.#dates.checkCurrent(signed);

    return Object.freeze({ ...tokenResult(signed), responder: person });
  }
}

function checkResponder(signed: EncodedResponder, expected: Responder): void {
  const samePerson = encodeResponder(expected).every((text, n) => text === signed[n]);
  check(samePerson, "wrong_request", "it was signed for another responder");
}
