// Times the npm package against jose, for javascript.py. It reads the work as JSON, and prints each
// contender's seconds for one token, round by round.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { KeySet, Verifier } from "answerseal";
import { createLocalJWKSet, exportJWK, generateKeyPair, jwtVerify, SignJWT } from "jose";

const { keys, prompts, rounds } = JSON.parse(readFileSync(0, "utf8"));
const BATCH = 64;
const IDS = ["tenant_id", "conversation_id", "turn_id", "call_id", "index"];
const TYP = "approval-token+jwt";

// jose hashes the arguments as they are given. We also parse them, and make them canonical.
const hashOf = ({ name, args }) =>
  createHash("sha256").update(`${name}\n${args}`).digest("base64url");

const pair = await generateKeyPair("EdDSA");
const joseKeys = createLocalJWKSet({ keys: [{ ...(await exportJWK(pair.publicKey)), kid: "1" }] });
for (const prompt of prompts) {
  prompt.jwt = await new SignJWT({ ...prompt.occurrence, call: hashOf(prompt.call) })
    .setProtectedHeader({ alg: "EdDSA", typ: TYP, kid: "1" })
    .setIssuedAt()
    .setExpirationTime("15m")
    .sign(pair.privateKey);
}

const joseWith =
  (key) =>
  async ({ jwt, occurrence, call }) => {
    const options = { algorithms: ["EdDSA"], typ: TYP, requiredClaims: ["iat", "exp"] };
    const { payload } = await jwtVerify(jwt, key, options);
    if (IDS.some((id) => payload[id] !== occurrence[id]) || payload.call !== hashOf(call)) {
      throw new Error("bound to something else");
    }
  };
const verifier = new Verifier(await KeySet.parse(keys));
const contenders = {
  ours: ({ token, occurrence, call }) => verifier.verifyApprovalToken(token, occurrence, call),
  "jose, one key": joseWith(pair.publicKey),
  "jose, a key set": joseWith(joseKeys),
};

const jobs = [];
for (const [name, verify] of Object.entries(contenders)) {
  const [first, other] = prompts;
  await assert.rejects(verify({ ...first, occurrence: other.occurrence }));
  await assert.rejects(verify({ ...first, call: other.call }));
  const inTurn = async (batch) => {
    for (const prompt of batch) await verify(prompt);
  };
  jobs.push([`${name}, in turn`, inTurn]);
  jobs.push([`${name}, at once`, (batch) => Promise.all(batch.map(verify))]);
}

const samples = Object.fromEntries(jobs.map(([name]) => [name, []]));
for (let round = -rounds / 2; round < rounds; round++) {
  const start = (Math.abs(round) * BATCH) % prompts.length;
  const batch = prompts.slice(start, start + BATCH);
  jobs.push(jobs.shift());
  for (const [name, run] of jobs) {
    const began = performance.now();
    await run(batch);
    if (round >= 0) samples[name].push((performance.now() - began) / 1000 / BATCH);
  }
}
console.log(JSON.stringify(samples));
