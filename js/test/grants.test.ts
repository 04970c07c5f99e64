import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { GrantVerifier, type ScopeInput, scopeDigest } from "../src/grants/index.js";
import { EdgeKey, EdgeSigner, EdgeVerifier, KeySet, occurrenceId } from "../src/index.js";
import { PROBE } from "../src/keys/webcrypto.js";
import { AT, cases, clock, invalid, NOW, PERSON, signingKeyOf } from "./support.js";

// The worked grant of section 13.
const SCOPE = {
  conversation_id: "c1",
  tool: "Bash",
  args: {},
  any: ["description"],
  command: "command",
  words: ["git", "add"],
  prefix: true,
  folder: "/srv/app",
};
const GRANT =
  "0oRYXKMBJwRYKzFJRzJ0TUg3SjJ3Ykpabk9mOExKelFpdEtmN0xNdm9BRWxzdURN" +
  "Vk01NFkQeChhcHBsaWNhdGlvbi92bmQuYW5zd2Vyc2VhbC5ncmFudC52MStjb3Nl" +
  "oFhRhhprSdIAGmtJ4BBYIHD7_pOndz8DlvS1XjRs1LPhnqJkD8IW-6lYQszPwhmn" +
  "WCDItaINZF6u7vFB3l7dZHxFqnQivkIDno0VByp3c2uZL_b2WEBOPk6rfLrZ1rL3" +
  "d8_-OIiMqLnUbD6udNxS3lu-LOB12jQwQgnmyAzI8oDpfzCBo81iawA7swGlVwhv" +
  "YEz6Wa8K";
const keys = await KeySet.parse({ keys: [{ kty: "OKP", crv: "Ed25519", x: PROBE.key }] });
const grants = new GrantVerifier(keys, { clock });

const key = await EdgeKey.generate();
const signer = new EdgeSigner(key, { clock });

test("the worked grant has its id, and only verifying gives its scope", async () => {
  const history = {
    kid: keys.live[0],
    issued_at: NOW,
    expires_at: NOW + 3600,
    id: "872965fd48f47f2085c240b00dda5cfe4e4f917c25a07db544188fef3ca5f66e",
    occurrence_id: occurrenceId(AT),
    responder: null,
    edge_kid: null,
  };
  const verified = await grants.verifyGrant(GRANT, SCOPE);
  assert.deepEqual(verified, { ...history, scope: { ...SCOPE, args: "{}", tenant_id: "" } });
  const { scope } = verified;
  assert([verified, scope, scope.any, scope.words].every(Object.isFrozen));
  assert.deepEqual(await grants.auditGrant(GRANT, scope), history);
});

test("a scope is copied before the first await", async () => {
  const words = ["git", "push"];
  const verifying = grants.verifyGrant(GRANT, { ...SCOPE, words });
  words[1] = "add";
  await assert.rejects(verifying, { code: "wrong_request" });
});

test("a scope has defaults, but not for its arguments, and no unknown members", () => {
  const least = { conversation_id: "c1", tool: "read", args: { id: 2n ** 64n } };
  const rest = { any: [], command: null, words: [], prefix: false, folder: null, tenant_id: "" };
  const whole = { ...least, ...rest, args: '{"id": 18446744073709551616}' };
  assert.equal(scopeDigest(least), scopeDigest(whole));
  assert.throws(() => scopeDigest({ ...least, args: undefined as never }), invalid("scope.args"));
  assert.throws(() => scopeDigest({ ...least, cwd: "/" } as never), invalid("scope", /"cwd"/));
});

test("every name is an ordinary one, even if it is empty or Object has it", () => {
  for (const name of ["", "__proto__", "constructor"]) {
    const args = `{"${name}":1}`;
    scopeDigest({ ...SCOPE, any: [name, name] });
    scopeDigest({ ...SCOPE, command: name });
    for (const twice of [
      { args, any: [name] },
      { args, command: name },
      { any: [name], command: name },
    ]) {
      assert.throws(() => scopeDigest({ ...SCOPE, ...twice }), invalid("scope", /more than one/));
    }
  }
});

test("grant assertions are those of the vectors, byte for byte", async () => {
  const signed = /^grants\/verify_grant_assertion\/(valid|sampled|seconds|no-command)/;
  const list = cases("grants.json").filter(({ id, expect }) => signed.test(id) && expect.result);
  assert(list.length > 0);
  for (const each of list) {
    const { id, input, expect } = each;
    const [issued, expires] = [Number(expect.result?.issued_at), Number(expect.result?.expires_at)];
    const own = new EdgeSigner(await signingKeyOf(each), { clock: () => issued });
    const given = [input.occurrence, input.scope, input.seconds, input.responder] as const;
    const assertion = await own.signGrantAssertion(...given, { ttl: expires - issued });
    assert.equal(assertion, input.artifact, id);
  }
});

test("a grant assertion lives 300 s, however long the grant", async () => {
  const given = [AT, SCOPE, 604_800, PERSON] as const;
  const assertion = await signer.signGrantAssertion(...given);
  const edge = new EdgeVerifier(key.publicKey(), { clock });
  assert.deepEqual(await edge.verifyGrantAssertion(assertion, ...given), {
    kid: key.kid,
    issued_at: NOW,
    expires_at: NOW + 300,
    responder: { ...PERSON, display_name: "" },
  });
  await assert.rejects(signer.signGrantAssertion(...given, { ttl: 301 }), invalid("ttl"));
});

test("a signer refuses a scope of another conversation or tenant", async () => {
  const sign = (change: Partial<ScopeInput>, tenant_id = "") =>
    signer.signGrantAssertion({ ...AT, tenant_id }, { ...SCOPE, ...change }, 60, PERSON);
  await assert.rejects(sign({ conversation_id: "c2" }), invalid("scope.conversation_id"));
  await assert.rejects(sign({ tenant_id: "acme" }), invalid("scope.tenant_id"));
  await assert.rejects(sign({}, "acme"), invalid("scope.tenant_id"));
  await sign({ tenant_id: "acme" }, "acme");
});

test("a signer refuses a lifetime that no verifier would take", async () => {
  for (const seconds of [0, 1.5, 604_801, NaN, "60" as never]) {
    await assert.rejects(signer.signGrantAssertion(AT, SCOPE, seconds, PERSON), invalid("seconds"));
  }
});

test("a bundle that verifies tokens has at most 25 KB, and no code for grants", async () => {
  const { outputFiles } = await build({
    stdin: {
      contents: 'export { KeySet, Verifier } from "./src/index.ts";',
      resolveDir: fileURLToPath(new URL("../..", import.meta.url)),
    },
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
  });
  const code = outputFiles.map(({ text }) => text).join("");
  assert.match(code, /verifyApprovalToken/);
  assert.doesNotMatch(code, /grant-scope|grant-use|(verify|audit|sign)Grant/);
  assert(gzipSync(code).length <= 25_000);
});
