// Section 10, "Policies".

import { checkInput } from "../errors.js";
import type { PublicKey } from "../keys/ed25519.js";
import { readEdgeJwk, type SeenKeys } from "../keys/jwk.js";
import { type KeySource, onlyKeys } from "../keys/source.js";
import { MAX_APPROVERS, MAX_CREDENTIALS, MAX_VOTES } from "../limits.js";
import { excerpt } from "../printable.js";
import {
  type JsonDocument,
  parseDocument,
  readFilledText,
  readInteger,
  readList,
  readMembers,
  wrongType,
} from "../values/input.js";
import { RESPONDER_MEMBERS, type Responder, readResponder } from "../values/outcome.js";
import { type Passkey, readPasskey } from "./passkey.js";

interface Vouched {
  readonly identity: string;
  readonly edgeKey: PublicKey;
}

interface Approver {
  readonly name: string;
  readonly passkeys: readonly Passkey[];
  readonly vouched: readonly Vouched[];
}

/** A policy's credentials, arranged for finding whose vote is whose. */
export interface Credentials {
  readonly edgeKeys: KeySource;
  /** The approver's name, if this edge may vouch for this person. */
  vouchedApprover(kid: string, responder: Responder): string | undefined;
  passkey(id: string): { readonly passkey: Passkey; readonly approver: string } | undefined;
}

const credentials = /* @__PURE__ */ new WeakMap<object, Credentials>();

/** Whose votes count, and how many people must approve. */
export class Policy {
  readonly threshold: number;
  /** The approvers' names, in the policy's order. */
  readonly approvers: readonly string[];
  /** The id of each passkey, in the policy's order. It is the `kid` of that passkey's votes. */
  readonly passkeyIds: readonly string[];

  private constructor(document: unknown) {
    const parsed = parseDocument(document, "policy");
    const members = readMembers(parsed, "policy", ["threshold", "approvers"]);
    const seen: SeenKeys = new Map();
    const approvers = readList(
      members.approvers,
      "policy.approvers",
      MAX_APPROVERS,
      (item, field) => readApprover(item, field, seen),
    );
    checkInput(approvers.length > 0, "policy.approvers", "is empty");
    const highest = Math.min(MAX_VOTES, approvers.length);
    this.threshold = readInteger(members.threshold, "policy.threshold", 1, highest);

    // One person must never count as two.
    checkUnshared(approvers, "name", ({ name }) => [name]);
    checkUnshared(approvers, "passkey", ({ passkeys }) => passkeys.map((each) => each.publicKey));
    checkUnshared(approvers, "identity", ({ vouched }) => vouched.map((each) => each.identity));

    this.approvers = Object.freeze(approvers.map(({ name }) => name));
    this.passkeyIds = Object.freeze(approvers.flatMap((each) => each.passkeys.map(({ id }) => id)));
    credentials.set(this, arrange(approvers));
    Object.freeze(this);
  }

  /**
   * Reads a policy in the JSON form of the format's section 10.
   * @throws InvalidInputError
   */
  static async parse(document: JsonDocument): Promise<Policy> {
    return new Policy(document);
  }
}

export function credentialsOf(policy: Policy): Credentials {
  const found = credentials.get(policy);
  if (found === undefined) throw wrongType(policy, "policy", "a Policy, from Policy.parse");
  return found;
}

function readApprover(value: unknown, field: string, seen: SeenKeys): Approver {
  const names = ["name", "passkeys", "vouched"] as const;
  const { name, passkeys = [], vouched = [] } = readMembers(value, field, names);
  const approver = {
    name: readFilledText(name, `${field}.name`),
    passkeys: readList(passkeys, `${field}.passkeys`, MAX_CREDENTIALS, readPasskey),
    vouched: readList(vouched, `${field}.vouched`, MAX_CREDENTIALS, (entry, at) =>
      readVouched(entry, at, seen),
    ),
  };
  const count = approver.passkeys.length + approver.vouched.length;
  checkInput(
    count >= 1 && count <= MAX_CREDENTIALS,
    field,
    `must have 1 to ${MAX_CREDENTIALS} credentials`,
  );
  return approver;
}

function readVouched(value: unknown, field: string, seen: SeenKeys): Vouched {
  const { edge_key, ...responder } = readMembers(value, field, [...RESPONDER_MEMBERS, "edge_key"]);
  return {
    identity: identityOf(readResponder(responder, field)),
    edgeKey: readEdgeJwk(edge_key, `${field}.edge_key`, seen),
  };
}

/** What names a person at an edge. A display name is never compared. */
function identityOf({ provider, scope, external_id }: Responder): string {
  return JSON.stringify([provider, scope, external_id]);
}

function checkUnshared(
  approvers: readonly Approver[],
  what: string,
  valuesOf: (approver: Approver) => string[],
): void {
  const owners = new Map<string, Approver>();
  for (const [at, approver] of approvers.entries()) {
    for (const value of valuesOf(approver)) {
      const owner = owners.get(value) ?? approver;
      const problem = `has the same ${what} as the earlier approver "${excerpt(owner.name)}"`;
      checkInput(owner === approver, `policy.approvers[${at}]`, problem);
      owners.set(value, approver);
    }
  }
}

function arrange(approvers: readonly Approver[]): Credentials {
  const edgeKeys: PublicKey[] = [];
  // A kid has a fixed length, so a kid and an identity can be joined with nothing between.
  const vouched = new Map<string, string>();
  const passkeys = new Map<string, { passkey: Passkey; approver: string }>();
  for (const { name, ...own } of approvers) {
    for (const passkey of own.passkeys) passkeys.set(passkey.id, { passkey, approver: name });
    for (const { edgeKey, identity } of own.vouched) {
      edgeKeys.push(edgeKey);
      vouched.set(edgeKey.kid + identity, name);
    }
  }
  return {
    edgeKeys: onlyKeys(edgeKeys),
    vouchedApprover: (kid, responder) => vouched.get(kid + identityOf(responder)),
    passkey: (id) => passkeys.get(id),
  };
}
