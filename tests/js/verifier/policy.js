// Section 10: policies.

import { readEdgeKey } from "./keys.js";
import { MAX_APPROVERS, MAX_CREDENTIAL_ID_BYTES, MAX_CREDENTIALS, MAX_VOTES } from "./limits.js";
import { digest, fromBase64url, isObject, isUnsigned } from "./notation.js";
import { readPasskeyKey } from "./passkey-keys.js";
import { checkInput } from "./refusal.js";
import { filledText, readResponder, RESPONDER_FIELDS, text } from "./values.js";

const HOST = /^[a-z0-9_-]+(\.[a-z0-9_-]+)*$/;
const ORIGIN = /^(https?):\/\/([^:]+)(?::([1-9][0-9]*))?$/;
const DEFAULT_PORTS = { https: 443, http: 80 };

/** What names a person at an edge: a responder without its display name. */
export const identityOf = (responder) => JSON.stringify(responder.slice(0, 3));

/** The policy with its credentials in two flat lists, in which each names its approver. */
export function readPolicy(policy) {
  checkMembers(policy, "a policy", ["threshold", "approvers"]);
  const { threshold } = policy;
  checkInput(Array.isArray(policy.approvers), "approvers must be a list");
  checkInput(policy.approvers.length <= MAX_APPROVERS, `over ${MAX_APPROVERS} approvers`);
  const highest = Math.min(MAX_VOTES, policy.approvers.length);
  checkInput(
    isUnsigned(threshold) && threshold >= 1 && threshold <= highest,
    `the threshold must be from 1 to ${highest}`,
  );

  const approvers = policy.approvers.map(readApprover);
  const names = approvers.map(({ name }) => name);
  const passkeys = approvers.flatMap((approver) => approver.passkeys);
  const vouched = approvers.flatMap((approver) => approver.vouched);
  checkInput(new Set(names).size === names.length, "two approvers have the same name");
  checkUnshared(passkeys, "publicKey");
  checkUnshared(vouched, "identity");

  const live = new Map(vouched.map(({ kid, jwk }) => [kid, jwk]));
  const edgeKeys = { live, retired: new Map(), revoked: new Set() };
  return { threshold, names, passkeys, vouched, edgeKeys };
}

function readApprover(approver) {
  checkMembers(approver, "an approver", ["name", "passkeys", "vouched"]);
  const name = filledText(approver.name, "an approver's name");
  const { passkeys = [], vouched = [] } = approver;
  checkInput([passkeys, vouched].every(Array.isArray), "passkeys and vouched must be lists");
  const count = passkeys.length + vouched.length;
  checkInput(count >= 1 && count <= MAX_CREDENTIALS, `not 1 to ${MAX_CREDENTIALS} credentials`);
  return {
    name,
    passkeys: passkeys.map((passkey) => ({ approver: name, ...readPasskey(passkey) })),
    vouched: vouched.map((entry) => ({ approver: name, ...readVouched(entry) })),
  };
}

function readVouched(entry) {
  checkMembers(entry, "a vouched entry", [...RESPONDER_FIELDS, "edge_key"]);
  const [[kid, jwk]] = readEdgeKey(entry).live;
  return { kid, jwk, identity: identityOf(readResponder({ display_name: "", ...entry })) };
}

function readPasskey(passkey) {
  checkMembers(passkey, "a passkey", ["credential_id", "public_key", "rp_id", "origin"]);
  const { length } = bytes(passkey.credential_id, "credential_id");
  checkInput(
    length >= 1 && length <= MAX_CREDENTIAL_ID_BYTES,
    `credential_id must have 1 to ${MAX_CREDENTIAL_ID_BYTES} bytes`,
  );
  const rpId = text(passkey.rp_id, "rp_id");
  const origin = text(passkey.origin, "origin");
  checkInput(HOST.test(rpId), "rp_id is not a host");
  checkOrigin(origin, rpId);
  const der = bytes(passkey.public_key, "public_key");
  return {
    id: digest("passkey", rpId, origin, der).toString("base64url"),
    rpId,
    origin,
    publicKey: passkey.public_key,
    signatureHolds: readPasskeyKey(der),
  };
}

function checkOrigin(origin, rpId) {
  const [, scheme, host, port] = ORIGIN.exec(origin) ?? [];
  checkInput(host !== undefined && HOST.test(host), "the origin is not a scheme and a host");
  const isUnder = (domain) => host === domain || host.endsWith(`.${domain}`);
  checkInput(scheme === "https" || isUnder("localhost"), "only localhost may use http");
  checkInput(
    port === undefined || (Number(port) <= 65535 && Number(port) !== DEFAULT_PORTS[scheme]),
    "the port is too high, or is the scheme's default",
  );
  checkInput(isUnder(rpId), "the origin's host is not under rp_id");
}

function bytes(value, name) {
  const decoded = typeof value === "string" ? fromBase64url(value) : undefined;
  checkInput(decoded !== undefined, `${name} is not strict base64url`);
  return decoded;
}

/** A required member that is absent fails later, at the check of its type. */
function checkMembers(value, what, allowed) {
  checkInput(isObject(value), `${what} must be an object`);
  checkInput(
    Object.keys(value).every((name) => allowed.includes(name)),
    `${what} has an unknown member`,
  );
}

function checkUnshared(credentials, field) {
  const owners = new Map(credentials.map((each) => [each[field], each.approver]));
  checkInput(
    credentials.every((each) => owners.get(each[field]) === each.approver),
    `two approvers have the same ${field}`,
  );
}
