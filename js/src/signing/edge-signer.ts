// Section 4: the three domains that an edge signs.

import { checkInput } from "../errors.js";
import { MAX_VOTE_REASON_BYTES } from "../limits.js";
import { type Clock, readClock } from "../values/clock.js";
import { readInteger, readMembers, readText } from "../values/input.js";
import {
  approvedDigest,
  type DecisionInput,
  encodeResponder,
  PERSONS_VERDICTS,
  type ResponderInput,
  readDecision,
  readResponder,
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
import { DOMAINS, type Payload, writePayload } from "../verification/domains.js";
import { toBeSigned, writeEnvelope, writeHeader } from "../verification/envelope.js";
import { type EdgeKey, type Sign, signWith } from "./edge-key.js";

const DEFAULT_TTL = { "responder-assertion": 300, vote: 86_400, "grant-assertion": 300 };

type EdgeDomain = keyof typeof DEFAULT_TTL;

export interface SignerOptions {
  /** Gives Unix seconds. The default is the system's clock. */
  readonly clock?: Clock | undefined;
}

export interface SignOptions {
  /** The lifetime, in whole seconds. */
  readonly ttl?: number | undefined;
}

/**
 * Signs an edge's word that a person decided. It signs whatever it is given, so authenticate the
 * person first. Each method rejects with `InvalidInputError` if an argument is not valid.
 */
export class EdgeSigner {
  readonly #sign: Sign;
  readonly #kid: string;
  readonly #clock: Clock;

  constructor(key: EdgeKey, options: SignerOptions = {}) {
    this.#sign = signWith(key);
    this.#kid = key.kid;
    this.#clock = readClock(readMembers(options, "options", ["clock"]).clock);
  }

  /** This person made this decision on this proposed call. It lives 300 s, or a shorter `ttl`. */
  async signResponderAssertion(
    occurrence: OccurrenceInput,
    call: ToolCallInput,
    decision: DecisionInput,
    responder: ResponderInput,
    options: SignOptions = {},
  ): Promise<string> {
    const proposed = readCall(call);
    const decided = readDecision(decision, PERSONS_VERDICTS);
    return this.#seal("responder-assertion", {
      ...this.#dates("responder-assertion", options),
      occurrence_id: occurrenceDigest(readOccurrence(occurrence)),
      proposed_digest: callDigest(proposed),
      verdict: decided.verdict,
      approved_digest: approvedDigest(proposed, decided),
      reason: decided.reason,
      responder: encodeResponder(readResponder(responder)),
    });
  }

  /** This person gave this verdict on exactly this call. It lives a day, or a `ttl` up to 7. */
  async signVote(
    occurrence: OccurrenceInput,
    call: ToolCallInput,
    decision: DecisionInput,
    responder: ResponderInput,
    options: SignOptions = {},
  ): Promise<string> {
    const { verdict, args, reason } = readDecision(decision, PERSONS_VERDICTS);
    checkInput(args === null, "decision.args", "a vote allows no edits");
    return this.#seal("vote", {
      ...this.#dates("vote", options),
      occurrence_id: occurrenceDigest(readOccurrence(occurrence)),
      call_digest: callDigest(readCall(call)),
      verdict,
      reason: readText(reason, "decision.reason", MAX_VOTE_REASON_BYTES),
      responder: encodeResponder(readResponder(responder)),
    });
  }

  /**
   * This person allowed this scope for so many seconds, as they approved the call at this
   * occurrence. The assertion itself lives 300 s, or a shorter `ttl`.
   */
  async signGrantAssertion(
    occurrence: OccurrenceInput,
    scope: ScopeInput,
    seconds: number,
    responder: ResponderInput,
    options: SignOptions = {},
  ): Promise<string> {
    const at = readOccurrence(occurrence);
    const allowed = readScope(scope);
    // No verifier compares these, so only this keeps a grant within its own conversation.
    for (const name of ["tenant_id", "conversation_id"] as const) {
      checkInput(allowed[name] === at[name], `scope.${name}`, "is not that of the occurrence");
    }
    return this.#seal("grant-assertion", {
      ...this.#dates("grant-assertion", options),
      occurrence_id: occurrenceDigest(at),
      scope_digest: digestOfScope(allowed),
      seconds: readGrantSeconds(seconds),
      responder: encodeResponder(readResponder(responder)),
    });
  }

  #dates(domain: EdgeDomain, options: unknown) {
    const { ttl = DEFAULT_TTL[domain] } = readMembers(options, "options", ["ttl"]);
    const lifetime = readInteger(ttl, "ttl", 1, DOMAINS[domain].longest ?? 0);
    const now = this.#clock();
    return { issued_at: now, expires_at: now + lifetime };
  }

  async #seal<D extends EdgeDomain>(domain: D, fields: Payload<D>): Promise<string> {
    const header = writeHeader(domain, this.#kid);
    const payload = writePayload(domain, fields);
    return writeEnvelope(header, payload, await this.#sign(toBeSigned(domain, header, payload)));
  }
}
