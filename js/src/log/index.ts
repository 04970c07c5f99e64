export {
  type KeptCheckpoint,
  LogVerifier,
  type VerifiedCheckpoint,
  type VerifiedInclusion,
} from "./log-verifier.js";
export { logOrigin } from "./origin.js";
