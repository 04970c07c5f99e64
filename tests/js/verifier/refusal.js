/** A refusal that the format names. Any other exception is a bug in this verifier. */
export class Refusal extends Error {
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

export function check(holds, code, detail) {
  if (!holds) throw new Refusal(code, detail);
}

/** The caller's mistake, as against the peer's. */
export function checkInput(holds, detail) {
  check(holds, "invalid_input", detail);
}

/** What the function gives, or undefined if it refuses. */
export function unlessRefused(attempt) {
  try {
    return attempt();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return undefined;
  }
}
