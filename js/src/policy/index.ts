export { Policy } from "./policy.js";
export { QuorumVerifier, type VerifiedQuorum, type VerifiedVote } from "./quorum-verifier.js";
