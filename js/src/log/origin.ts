// Section 11: the name of a log.

import { bytesToHex } from "@noble/hashes/utils.js";
import { digest, label } from "../encoding/digest.js";
import { checkInput } from "../errors.js";
import { MAX_ID_BYTES } from "../limits.js";
import { readString, readText } from "../values/input.js";

const STORE_ID = /^[0-9a-f]{32}$/;
const ORIGIN = /^answerseal\/v1\/log\/[0-9a-f]{32}\/[0-9a-f]{64}$/;

/**
 * The name of the log that this store keeps for this tenant.
 * @throws InvalidInputError
 */
export function logOrigin(storeId: string, tenantId = ""): string {
  const isStoreId = STORE_ID.test(readString(storeId, "storeId"));
  checkInput(isStoreId, "storeId", "must be 32 hex digits in lower case");
  return label(`log/${storeId}/${tenantHex(readText(tenantId, "tenantId", MAX_ID_BYTES))}`);
}

export function readOrigin(value: unknown): string {
  const origin = readString(value, "origin");
  checkInput(ORIGIN.test(origin), "origin", "must be the name of a log, as logOrigin gives it");
  return origin;
}

export function tenantHex(tenantId: string): string {
  return bytesToHex(digest("tenant", tenantId));
}
