import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { EdgeKey, EdgePublicKey, EdgeSigner, EdgeVerifier, KeySet } from "../src/index.js";
import { Policy, QuorumVerifier } from "../src/policy/index.js";
import {
  AT,
  CALL,
  cases,
  clock,
  invalid,
  NOW,
  PERSON,
  serverKey,
  signingKeyOf,
  withSubtle,
} from "./support.js";

const { jwk, d, kid } = serverKey(1);
const key = await EdgeKey.parse({ ...jwk, d });
const signer = new EdgeSigner(key, { clock });

async function reproduceAssertions() {
  const list = cases("valid.json").filter((c) => c.operation === "verify_responder_assertion");
  assert(list.length > 0);
  for (const each of list) {
    const { id, input, expect } = each;
    const [issued, expires] = [Number(expect.result?.issued_at), Number(expect.result?.expires_at)];
    const own = new EdgeSigner(await signingKeyOf(each), { clock: () => issued });
    const given = [input.occurrence, input.call, input.decision, input.responder] as const;
    const assertion = await own.signResponderAssertion(...given, { ttl: expires - issued });
    assert.equal(assertion, input.artifact, id);
  }
}

test("assertions are those of the vectors, byte for byte", reproduceAssertions);
test("they are the same without WebCrypto", () => withSubtle(undefined, reproduceAssertions));

test("a generated key survives its file, and its public half verifies", async () => {
  const fresh = await EdgeKey.generate();
  const again = await EdgeKey.parse(`\ufeff${fresh.toSecretJson()}\n`);
  const given = [AT, CALL, { verdict: "approve", args: { amount: 50 } }, PERSON] as const;
  const assertion = await new EdgeSigner(again).signResponderAssertion(...given);
  const published = await EdgePublicKey.parse(JSON.stringify(fresh.publicKey()));
  const verified = await new EdgeVerifier(published).verifyResponderAssertion(assertion, ...given);
  assert.equal(verified.kid, fresh.kid);
  assert.equal(verified.expires_at - verified.issued_at, 300);
});

test("a vote counts under a policy that names the edge", async () => {
  const vouched = [{ ...PERSON, ...key.publicKey().toJSON() }];
  const policy = await Policy.parse({ threshold: 1, approvers: [{ name: "ana", vouched }] });
  const quorum = new QuorumVerifier(policy, { clock });
  const vote = await signer.signVote(AT, CALL, { verdict: "approve" }, PERSON);
  assert.equal((await quorum.verifyVote(vote, AT, CALL)).expires_at, NOW + 86_400);
  assert.deepEqual(await quorum.verifyQuorum([vote], AT, CALL), { approvers: ["ana"], call: CALL });
  await assert.rejects(quorum.verifyQuorum(["?"], AT, CALL), { detail: /0 of the 1.*malformed/ });
});

test("a signer refuses what no verifier would take", async () => {
  const vote = (decision: object, options = {}) =>
    signer.signVote(AT, CALL, decision as never, PERSON, options);
  await assert.rejects(vote({ verdict: "cancelled" }), invalid("decision.verdict"));
  await assert.rejects(vote({ verdict: "approve", args: {} }), invalid("decision.args"));
  const reason = "x".repeat(2049);
  await assert.rejects(vote({ verdict: "deny", reason }), invalid("decision.reason"));
  for (const ttl of [0, 1.5, 604_801]) {
    await assert.rejects(vote({ verdict: "deny" }, { ttl }), invalid("ttl"));
  }
  const long = signer.signResponderAssertion(AT, CALL, { verdict: "deny" }, PERSON, { ttl: 301 });
  await assert.rejects(long, invalid("ttl"));
});

test("the secret shows in no log and no error", async () => {
  const file = key.toSecretJson();
  const mistakes = [
    EdgeKey.parse(file.slice(0, -3)),
    EdgeKey.parse(d),
    EdgeKey.parse({ ...jwk, d: `${d}A` }),
    EdgeKey.parse({ ...serverKey(2).jwk, d }),
    EdgeKey.parse(jwk),
    EdgePublicKey.parse(file),
    KeySet.parse({ keys: [{ ...jwk, d }] }),
  ];
  const outcomes = await Promise.allSettled(mistakes);
  assert(outcomes.every((each) => each.status === "rejected" && each.reason.field));
  const everything = [key, signer, key.publicKey(), outcomes];
  const shown = inspect(everything, { showHidden: true, depth: null }) + JSON.stringify(everything);
  assert(shown.includes(kid) && !shown.includes(d.slice(0, 12)));
});
