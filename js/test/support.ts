import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { ed25519 } from "@noble/curves/ed25519.js";
import { toBase64url } from "../src/encoding/base64.js";
import { EdgeKey } from "../src/index.js";
import { PublicKey } from "../src/keys/ed25519.js";
import { callDigest, occurrenceDigest, readCall, readOccurrence } from "../src/values/request.js";
import { respond } from "../src/vectors/index.js";
import type { Input } from "../src/vectors/operations.js";
import { type Domain, type Payload, writePayload } from "../src/verification/domains.js";
import { toBeSigned, writeEnvelope, writeHeader } from "../src/verification/envelope.js";

// Tests run from build/test.
const VECTORS = new URL("../../../vectors/v1/", import.meta.url);

export const NOW = 1_800_000_000;
export const clock = () => NOW;
export const AT = { conversation_id: "c1", turn_id: "t3", call_id: "call_9" };
export const CALL = { name: "refund", args: '{"amount":100}' };
export const PERSON = { provider: "slack", scope: "T01", external_id: "U42" };

export interface Case {
  id: string;
  operation: string;
  input: Input;
  expect: { result?: Record<string, unknown>; code?: string };
  trace?: Record<string, string>;
}

export function vectorFiles(): string[] {
  return readdirSync(VECTORS).filter((name) => name.endsWith(".json"));
}

export function cases(file: string): Case[] {
  const expand = (_name: string, value: { $runs?: [string, number][] } | null) =>
    value?.$runs?.map(([text, times]) => text.repeat(times)).join("") ?? value;
  return JSON.parse(readFileSync(new URL(file, VECTORS), "utf8"), expand).cases;
}

export function validCase(operation: string): Case {
  const found = cases("valid.json").find((each) => each.operation === operation);
  assert(found);
  return found;
}

/** The key that signed a case's artifact, from its trace. */
export function signingKeyOf({ trace }: Case): Promise<EdgeKey> {
  const base64url = (hex = "") => Buffer.from(hex, "hex").toString("base64url");
  const [x, d] = [base64url(trace?.public_key), base64url(trace?.private_key)];
  return EdgeKey.parse({ kty: "OKP", crv: "Ed25519", x, d });
}

export async function runCases(list: Case[]): Promise<void> {
  assert(list.length > 0);
  for (const { id, operation, input, expect } of list) {
    const { result, code } = JSON.parse(await respond(JSON.stringify({ id: 1, operation, input })));
    assert.deepEqual(code === undefined ? { result } : { code }, expect, id);
  }
}

/** A server's key, and a token by it for AT and CALL. */
export function serverKey(seed: number) {
  const secret = new Uint8Array(32).fill(seed);
  const { kid, jwk } = new PublicKey(Uint8Array.from(ed25519.getPublicKey(secret)), "key");
  const seal = <D extends Domain>(domain: D, fields: Payload<D>) => {
    const [header, payload] = [writeHeader(domain, kid), writePayload(domain, fields)];
    const signature = ed25519.sign(toBeSigned(domain, header, payload), secret);
    return writeEnvelope(header, payload, signature);
  };
  const mint = (call: unknown) =>
    seal("approval-token", {
      issued_at: NOW,
      expires_at: NOW + 900,
      occurrence_id: occurrenceDigest(readOccurrence(AT)),
      call_digest: callDigest(readCall(call)),
    });
  return { kid, jwk, d: toBase64url(secret), token: mint(CALL), mint, seal };
}

/** Runs `body` in a runtime whose `crypto.subtle` is this one. */
export async function withSubtle(subtle: object | undefined, body: () => Promise<void>) {
  const real = Object.getOwnPropertyDescriptor(globalThis, "crypto");
  assert(real);
  const value = { subtle, getRandomValues: crypto.getRandomValues.bind(crypto) };
  Object.defineProperty(globalThis, "crypto", { value, configurable: true });
  try {
    await body();
  } finally {
    Object.defineProperty(globalThis, "crypto", real);
  }
}

/** What `assert.throws` and `assert.rejects` should find in an InvalidInputError. */
export function invalid(field: string | RegExp, problem = /./) {
  return { name: "InvalidInputError", code: "invalid_input", field, problem };
}
