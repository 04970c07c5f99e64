export type { Scope, ScopeInput } from "../values/scope.js";
export {
  type AuditedGrant,
  GrantVerifier,
  scopeDigest,
  type VerifiedGrant,
} from "./grant-verifier.js";
