// The protocol of docs/vectors.md, for any runtime.

import { InvalidInputError, VerificationError } from "../index.js";
import { type Input, OPERATIONS } from "./operations.js";

/**
 * The reply to one request line, without a line feed. It rejects for a request that it cannot
 * read, and for a bug, which with a code could pass for the refusal that a case expects.
 */
export async function respond(requestLine: string): Promise<string> {
  const request: { id: number; operation: string; input: Input } = JSON.parse(requestLine);
  const { id, operation, input } = request;
  const run = Object.hasOwn(OPERATIONS, operation) ? OPERATIONS[operation] : undefined;
  if (run === undefined) throw new Error(`unknown operation ${JSON.stringify(operation)}`);
  try {
    return `{"id":${JSON.stringify(id)},"result":${writeResult(await run(input))}}`;
  } catch (error) {
    if (!(error instanceof VerificationError || error instanceof InvalidInputError)) throw error;
    return JSON.stringify({ id, code: error.code, detail: error.message });
  }
}

/** JSON.stringify refuses a bigint, which an entry's time may be. */
function writeResult(result: object): string {
  const members = Object.entries(result).map(
    ([name, value]) => `"${name}":${typeof value === "bigint" ? value : JSON.stringify(value)}`,
  );
  return `{${members.join(",")}}`;
}
