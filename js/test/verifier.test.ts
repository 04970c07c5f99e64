import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { KeySet, makeReply, Verifier } from "../src/index.js";
import { LogVerifier } from "../src/log/index.js";
import { Policy, QuorumVerifier } from "../src/policy/index.js";
import { AT, CALL, cases, clock, invalid, NOW, PERSON, serverKey, validCase } from "./support.js";

const { jwk, kid, token, mint } = serverKey(1);
const jwks = JSON.stringify({ keys: [jwk] });
const keys = await KeySet.parse(jwks);
const verifier = new Verifier(keys, { clock });
const prompt = { occurrence: AT, call: { name: "refund", args: '{ "amount": 1e2 }' }, token };

async function shownQuestion() {
  const { input } = validCase("verify_answer_token");
  const { occurrence, question, artifact } = input;
  const checker = new Verifier(await KeySet.parse(input.keys), { clock: () => input.now });
  return checker.verifyPrompt({ occurrence, question, token: artifact });
}

test("a key set may be text, bytes or text with a byte order mark", async () => {
  for (const given of [`\ufeff${jwks}`, Buffer.from(jwks), JSON.parse(jwks)]) {
    assert.deepEqual((await KeySet.parse(given)).live, [kid]);
  }
});

test("ordinary slips are named", async () => {
  const pending = KeySet.parse(jwks) as never;
  assert.throws(() => new Verifier(pending), invalid("keys", /await it/));
  assert.throws(() => new Verifier(JSON.parse(jwks)), invalid("keys", /KeySet\.parse/));
  assert.throws(() => new QuorumVerifier(pending), invalid("policy", /await it/));
  assert.throws(() => new Verifier(keys, { leway: 1 } as never), invalid("options", /leeway/));
  await assert.rejects(KeySet.parse(new Response(jwks)), invalid("jwks", /response\.text/));
  await assert.rejects(Policy.parse("<html>"), invalid("policy", /not JSON/));
  await assert.rejects(verifier.verifyApproval(null as never, AT, CALL), invalid("record"));
});

test("a clock that does not give seconds is refused before the artifact is read", async () => {
  for (const bad of [Date.now, () => NaN, () => -1, () => new Date(), () => undefined]) {
    const checker = new Verifier(keys, { clock: bad as never });
    await assert.rejects(checker.verifyApprovalToken("", AT, CALL), invalid("clock", /seconds/));
  }
  await new Verifier(keys, { clock: () => NOW + 899.9 }).verifyApprovalToken(token, AT, CALL);
});

test("inputs are copied before the first await", async () => {
  const call = { name: "refund", args: { amount: 999 } };
  const verifying = verifier.verifyApprovalToken(token, AT, call);
  call.args.amount = 100;
  await assert.rejects(verifying, { code: "wrong_request" });
});

test("verifications that overlap do not disturb each other", async () => {
  const calls = Array.from({ length: 20 }, (_, n) => ({ name: "refund", args: { n } }));
  await Promise.all(calls.map((call) => verifier.verifyApprovalToken(mint(call), AT, call)));
});

test("a verified prompt is canonical and frozen, and hides its token", async () => {
  const shown = await verifier.verifyPrompt(JSON.stringify(prompt));
  assert.equal(shown.call ? shown.call.name : shown.question.prompt, "refund");
  assert.deepEqual(shown, {
    occurrence: { ...AT, index: 0, tenant_id: "" },
    question: null,
    call: CALL,
    kid,
    issued_at: NOW,
    expires_at: NOW + 900,
  });
  assert.equal(shown.token, token);
  assert([shown, shown.call, shown.occurrence].every(Object.isFrozen));
  assert(!(JSON.stringify(shown) + inspect(shown, { showHidden: true })).includes(token));
  const reply = makeReply(shown, { verdict: "approve" });
  assert(JSON.stringify(reply).includes(token) && !inspect(reply).includes(token));
});

test("a prompt given as text keeps the digits of arguments given as an object", async () => {
  const args = '{"id":12345678901234567891,"x":1e+21}';
  const rest = JSON.stringify({ occurrence: AT, token: mint({ name: "a", args }) });
  const shown = await verifier.verifyPrompt(`{"call":{"name":"a","args":${args}},${rest.slice(1)}`);
  assert.equal(shown.call?.args, args);
});

test("a prompt that was changed, or has another shape, is refused", async () => {
  const refuses = (change: object, error: object) =>
    assert.rejects(verifier.verifyPrompt({ ...prompt, ...change }), error);
  await refuses({ call: { name: "refund", args: "{}" } }, { code: "wrong_request" });
  await refuses({ call: null, question: { prompt: "Sure?" } }, { code: "wrong_domain" });
  await refuses({ question: { prompt: "Sure?" } }, invalid("prompt", /exactly one/));
  await refuses({ call: null }, invalid("prompt", /exactly one/));
  await refuses({ note: "" }, invalid("prompt", /unknown member/));
});

test("a reply to a call has every member, and canonical edits", async () => {
  const shown = await verifier.verifyPrompt(prompt);
  const vouched = { responder: PERSON, assertion: "text" };
  assert.deepEqual(makeReply(shown, { verdict: "approve", args: { b: 1n, a: 2 } }, vouched), {
    occurrence: shown.occurrence,
    token,
    answer: null,
    decision: { verdict: "approve", args: '{"a":2,"b":1}', reason: "" },
    responder: { ...PERSON, display_name: "" },
    assertion: "text",
  });
});

test("a reply to a call is refused unless a person may give it", async () => {
  const shown = await verifier.verifyPrompt(prompt);
  const refuses = (choice: object, field: string, options = {}) =>
    assert.throws(() => makeReply(shown, choice as never, options), invalid(field));
  refuses({ verdict: "timed_out" }, "decision.verdict");
  refuses({ verdict: "deny", args: "{}" }, "decision.args");
  refuses({ verdict: "approve", args: " " }, "decision.args");
  refuses({ state: "declined" }, "choice");
  refuses({ verdict: "approve" }, "options", { responder: PERSON });
  for (const other of [{ ...shown }, prompt]) {
    assert.throws(() => makeReply(other as never, { verdict: "deny" }), invalid("prompt"));
  }
});

test("a reply to a question is one that the question allows", async () => {
  const shown = await shownQuestion();
  const { answer } = makeReply(shown, { state: "answered", indices: [1] });
  assert.deepEqual(answer, { state: "answered", indices: [1], text: null });
  const refused = [
    { state: "cancelled" },
    { state: "answered" },
    { state: "answered", indices: [99] },
    { state: "answered", indices: [0, 0] },
    { state: "answered", text: "" },
    { state: "declined", indices: [0] },
    { verdict: "approve" },
  ];
  for (const choice of refused) {
    assert.throws(() => makeReply(shown, choice as never), invalid(/^(answer|choice)/));
  }
  const vouched = { responder: PERSON, assertion: "text" };
  assert.throws(() => makeReply(shown, { state: "declined" }, vouched), invalid("responder"));
});

test("an answer has the labels of its indices", async () => {
  const { input } = validCase("verify_answer");
  const checker = new Verifier(await KeySet.parse(input.keys), { clock: () => input.now });
  const answer = await checker.verifyAnswer(input.artifact, input.occurrence, input.question);
  const options = input.question.options as { label: string }[];
  assert(answer.indices.length > 0);
  assert.deepEqual(
    answer.labels,
    answer.indices.map((index) => options[index]?.label),
  );
  assert([answer, answer.indices, answer.labels].every(Object.isFrozen));
});

test("a verified checkpoint can be kept as it is", async () => {
  const found = cases("log.json").find(
    (c) => c.operation === "verify_checkpoint" && c.expect.result,
  );
  assert(found);
  const { keys: published, origin, artifact } = found.input;
  const log = new LogVerifier(await KeySet.parse(published), origin);
  const kept = await log.verifyCheckpoint(artifact);
  assert.deepEqual(await log.verifyConsistency(artifact, kept, []), kept);
});
