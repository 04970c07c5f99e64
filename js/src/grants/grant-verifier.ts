// Section 13: the operations on grants.

import { bytesToHex } from "@noble/hashes/utils.js";
import { toLatin1 } from "../encoding/bytes.js";
import { type KeySource, readKeySource } from "../keys/source.js";
import { recordDigest } from "../log/entries.js";
import { readString } from "../values/input.js";
import { decodeResponder, type Responder } from "../values/outcome.js";
import { digestOfScope, readScope, type Scope, type ScopeInput } from "../values/scope.js";
import { tokenResult, type VerifiedToken } from "../verification/results.js";
import {
  checkRequest,
  Dates,
  decodeArtifact,
  openEnvelope,
  type Signed,
  type VerifierOptions,
} from "../verification/steps.js";

/** History, of any age. It permits nothing, and so it has no `scope`. */
export interface AuditedGrant extends VerifiedToken {
  /** The grant's id in hex, by which the log names its uses and its revocation. */
  readonly id: string;
  /** In hex, the request with whose approval the grant was given. */
  readonly occurrence_id: string;
  readonly responder: Responder | null;
  /** The edge key whose assertion vouched for the responder. */
  readonly edge_kid: string | null;
}

export interface VerifiedGrant extends AuditedGrant {
  /** The calls that may run, unless the grant has been revoked. */
  readonly scope: Scope;
}

/**
 * The digest of a scope, in lower-case hex. Two scopes match if their digests are equal.
 * @throws InvalidInputError
 */
export function scopeDigest(scope: ScopeInput): string {
  return bytesToHex(digestOfScope(readScope(scope)));
}

/**
 * Verifies the server's grants against the scope that the caller expects. It keeps no state, so it
 * cannot tell that a grant has been revoked. It rejects as `Verifier` does.
 */
export class GrantVerifier {
  readonly #keys: KeySource;
  readonly #dates: Dates;

  /** @param keys A `KeySet` or a `RemoteKeySet`. */
  constructor(keys: KeySource, options: VerifierOptions = {}) {
    this.#keys = readKeySource(keys);
    this.#dates = new Dates(options);
  }

  /** A person allowed every call in exactly this scope, and that has not expired. */
  async verifyGrant(grant: string, scope: ScopeInput): Promise<VerifiedGrant> {
    const expected = readScope(scope);

    // Steps 1 to 8
    const signed = await this.#open(readString(grant, "grant"), expected, "refused");
    // Step 10
    this.#dates.checkCurrent(signed);

    return Object.freeze({ ...grantResult(grant, signed), scope: expected });
  }

  /** A person allowed this scope, however long ago. It does not permit a call. */
  async auditGrant(grant: string, scope: ScopeInput): Promise<AuditedGrant> {
    const expected = readScope(scope);

    // Steps 1 to 8
    const signed = await this.#open(readString(grant, "grant"), expected, "admitted");
    // Step 10
    this.#dates.checkIssued(signed);

    return Object.freeze(grantResult(grant, signed));
  }

  /** Steps 1 to 8. There is no step 7, since a grant serves other occurrences than its own. */
  async #open(
    grant: string,
    scope: Scope,
    retiredKeys: "admitted" | "refused",
  ): Promise<Signed<"grant">> {
    this.#dates.checkClock();
    const signed = await openEnvelope(decodeArtifact(grant), "grant", this.#keys, retiredKeys);
    checkRequest(signed.scope_digest, digestOfScope(scope), "scope");
    return signed;
  }
}

function grantResult(grant: string, signed: Signed<"grant">): AuditedGrant {
  const { occurrence_id, responder, edge_kid } = signed;
  return {
    ...tokenResult(signed),
    id: bytesToHex(recordDigest(grant)),
    occurrence_id: bytesToHex(occurrence_id),
    responder: responder && decodeResponder(responder),
    edge_kid: edge_kid && toLatin1(edge_kid),
  };
}
