export type { Json, JsonObject } from "./encoding/json.js";
export {
  InvalidInputError,
  KeysUnavailableError,
  type VerificationCode,
  VerificationError,
} from "./errors.js";
export { EdgePublicKey } from "./keys/edge-public-key.js";
export { KeySet } from "./keys/key-set.js";
export type { KeySource } from "./keys/source.js";
export { printable } from "./printable.js";
export { RemoteKeySet } from "./remote/remote-key-set.js";
export type { RemoteKeySetOptions } from "./remote/settings.js";
export { EdgeKey } from "./signing/edge-key.js";
export { EdgeSigner, type SignerOptions, type SignOptions } from "./signing/edge-signer.js";
export { type Arguments, canonicalJson, parseArgs } from "./values/arguments.js";
export type { Clock } from "./values/clock.js";
export type { JsonDocument } from "./values/input.js";
export type {
  Answer,
  AnswerInput,
  Decision,
  DecisionInput,
  Responder,
  ResponderInput,
  State,
  Verdict,
} from "./values/outcome.js";
export { makeReply, type Reply, type ReplyOptions } from "./values/prompt.js";
export {
  type Occurrence,
  type OccurrenceInput,
  type Option,
  occurrenceId,
  type Question,
  type QuestionInput,
  type ToolCall,
  type ToolCallInput,
} from "./values/request.js";
export type { ScopeInput } from "./values/scope.js";
export { EdgeVerifier } from "./verification/edge-verifier.js";
export type {
  AuditedDecision,
  VerifiedAnswer,
  VerifiedApproval,
  VerifiedAssertion,
  VerifiedPrompt,
  VerifiedToken,
} from "./verification/results.js";
export type { VerifierOptions } from "./verification/steps.js";
export { type AuditOptions, Verifier } from "./verification/verifier.js";
