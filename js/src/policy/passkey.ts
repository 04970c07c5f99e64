// Section 10, "A passkey's members".

import { fromBase64url, toBase64url } from "../encoding/base64.js";
import type { Bytes } from "../encoding/bytes.js";
import { digest } from "../encoding/digest.js";
import { checkInput } from "../errors.js";
import { MAX_CREDENTIAL_ID_BYTES } from "../limits.js";
import { readFilledText, readMembers, readText } from "../values/input.js";
import { readPasskeyKey, type SignatureCheck } from "./passkey-key.js";

const HOST = /^[a-z0-9_-]+(\.[a-z0-9_-]+)*$/;
const ORIGIN = /^(https?):\/\/([^:]+)(?::([1-9][0-9]*))?$/;

export interface Passkey {
  readonly id: string;
  readonly rpId: string;
  readonly origin: string;
  /** In base64url. A key has one spelling, so equal keys are equal texts. */
  readonly publicKey: string;
  readonly signatureHolds: SignatureCheck;
}

export function readPasskey(value: unknown, field: string): Passkey {
  const members = readMembers(value, field, ["credential_id", "public_key", "rp_id", "origin"]);
  checkInput(
    readBytes(members.credential_id, `${field}.credential_id`).length <= MAX_CREDENTIAL_ID_BYTES,
    `${field}.credential_id`,
    `is over ${MAX_CREDENTIAL_ID_BYTES} bytes`,
  );
  const rpId = readText(members.rp_id, `${field}.rp_id`);
  checkInput(HOST.test(rpId), `${field}.rp_id`, "must be a host in lower case");
  const origin = readOrigin(members.origin, `${field}.origin`, rpId);
  const spki = readBytes(members.public_key, `${field}.public_key`);
  return {
    id: toBase64url(digest("passkey", rpId, origin, spki)),
    rpId,
    origin,
    publicKey: toBase64url(spki),
    signatureHolds: readPasskeyKey(spki, `${field}.public_key`),
  };
}

/** The format's three rules are the whole check. A URL parser would forgive other spellings. */
function readOrigin(value: unknown, field: string, rpId: string): string {
  const origin = readText(value, field);
  const [, scheme, host = "", port] = ORIGIN.exec(origin) ?? [];
  const isUnder = (domain: string) => host === domain || host.endsWith(`.${domain}`);
  checkInput(HOST.test(host), field, "must be https:// and a host in lower case, with no path");
  checkInput(scheme === "https" || isUnder("localhost"), field, "may use http only on localhost");
  checkInput(Number(port ?? 1) <= 65_535, field, "has a port above 65535");
  checkInput(port !== (scheme === "https" ? "443" : "80"), field, "must leave out a default port");
  checkInput(isUnder(rpId), field, "must have a host that is rp_id or is under it");
  return origin;
}

function readBytes(value: unknown, field: string): Bytes {
  const bytes = fromBase64url(readFilledText(value, field));
  checkInput(bytes !== undefined, field, "must be base64url without padding");
  return bytes;
}
