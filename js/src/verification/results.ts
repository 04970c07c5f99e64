// What verification gives. Every result is frozen, and times are Unix seconds.

import type { Unsigned } from "../encoding/cbor.js";
import type { Answer, Responder, State, Verdict } from "../values/outcome.js";
import type { Asked } from "../values/prompt.js";
import type { Occurrence, ToolCall } from "../values/request.js";

export interface VerifiedToken {
  /** The key that signed. */
  readonly kid: string;
  readonly issued_at: number;
  readonly expires_at: number;
}

/** A request that the server really made. Show this one, and not the JSON that it came from. */
export type VerifiedPrompt = VerifiedToken &
  Asked & {
    readonly occurrence: Occurrence;
    /** Whoever holds it can reply. It is not enumerable, so logs and copies leave it out. */
    readonly token: string;
  };

export interface VerifiedAnswer extends Answer<State> {
  readonly kid: string;
  readonly issued_at: number;
  /** The labels of the options that `indices` names. */
  readonly labels: readonly string[];
  readonly responder: Responder | null;
}

interface RecordedDecision extends VerifiedToken {
  /** Whether the approved arguments differ from those that were proposed. */
  readonly edited: boolean;
  readonly reason: string;
  readonly responder: Responder | null;
  /** The edge key whose assertion vouched for the responder. */
  readonly edge_kid: string | null;
}

export interface VerifiedApproval extends RecordedDecision {
  /** The call that may run. */
  readonly call: ToolCall;
}

/** History, of any verdict and any age. It permits nothing, and so it has no `call`. */
export interface AuditedDecision extends RecordedDecision {
  readonly verdict: Verdict;
}

export interface VerifiedAssertion extends VerifiedToken {
  readonly responder: Responder;
}

/** After step 10 the times are near the clock's, so a number holds them exactly. */
export function tokenResult(signed: {
  kid: string;
  issued_at: Unsigned;
  expires_at: Unsigned;
}): VerifiedToken {
  const { kid, issued_at, expires_at } = signed;
  return Object.freeze({ kid, issued_at: Number(issued_at), expires_at: Number(expires_at) });
}
