/** The first check of the format that an artifact failed. */
export type VerificationCode =
  | "too_large"
  | "malformed"
  | "wrong_domain"
  | "revoked_key"
  | "unknown_key"
  | "retired_key"
  | "bad_signature"
  | "wrong_occurrence"
  | "wrong_request"
  | "not_approved"
  | "not_yet_valid"
  | "expired"
  | "wrong_approver"
  | "wrong_origin"
  | "user_not_verified"
  | "quorum_not_met"
  | "wrong_log"
  | "not_consistent"
  | "not_included";

/** The sender's fault: an artifact does not verify. The error holds nothing unverified. */
export class VerificationError extends Error {
  override readonly name = "VerificationError";
  readonly code: VerificationCode;
  readonly detail: string;

  constructor(code: VerificationCode, detail: string) {
    super(`${code}: ${detail}`);
    this.code = code;
    this.detail = detail;
  }
}

/** The caller's mistake: a value, key or option that the format refuses. */
export class InvalidInputError extends Error {
  override readonly name = "InvalidInputError";
  readonly code = "invalid_input";
  /** Where the mistake is, such as `occurrence.turn_id` or `call.args.items[2]`. */
  readonly field: string;
  readonly problem: string;

  constructor(field: string, problem: string) {
    super(`${field}: ${problem}`);
    this.field = field;
    this.problem = problem;
  }
}

/** Nobody's fault: the keys are out of reach, so the artifact was not judged. */
export class KeysUnavailableError extends Error {
  override readonly name = "KeysUnavailableError";
  readonly code = "keys_unavailable";
}

export function check(holds: boolean, code: VerificationCode, detail: string): asserts holds {
  if (!holds) throw new VerificationError(code, detail);
}

export function checkInput(holds: boolean, field: string, problem: string): asserts holds {
  if (!holds) throw new InvalidInputError(field, problem);
}
