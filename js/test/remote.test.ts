// When a RemoteKeySet fetches. Its clocks and its fetch are stand-ins.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { RemoteKeySet, type RemoteKeySetOptions, Verifier } from "../src/index.js";
import { AT, CALL, clock, serverKey } from "./support.js";

const [first, second, stranger] = [serverKey(1), serverKey(2), serverKey(3)];
const UNKNOWN = { code: "unknown_key" };
const UNAVAILABLE = { name: "KeysUnavailableError", code: "keys_unavailable" };

function setUp(t: TestContext, options: RemoteKeySetOptions = {}) {
  const time = { wall: 1e9, monotonic: 0 };
  t.mock.method(Date, "now", () => time.wall * 1000);
  t.mock.method(performance, "now", () => time.monotonic * 1000);
  const background: Promise<unknown>[] = [];
  const errors: string[] = [];
  const server = {
    fetches: 0,
    jwks: { keys: [first.jwk] } as object,
    headers: {},
    reply: async () => Response.json(server.jwks, { headers: server.headers }),
  };
  const remote = new RemoteKeySet("https://keys.example/jwks.json?secret", {
    fetch: () => {
      server.fetches++;
      return server.reply();
    },
    waitUntil: (fetching) => background.push(fetching),
    onError: (error) => errors.push(error.message),
    ...options,
  });
  const verifier = new Verifier(remote, { clock });
  return {
    time,
    server,
    remote,
    errors,
    verify: (key = first) => verifier.verifyApprovalToken(key.token, AT, CALL),
    settle: () => Promise.all(background),
    pass(seconds: number) {
      time.wall += seconds;
      time.monotonic += seconds;
    },
    fail() {
      server.reply = async () => new Response(null, { status: 503 });
    },
    /** Runs `start` as in a request of workerd that ends at once: no reply and no timer comes. */
    drop(start: () => unknown) {
      const { reply } = server;
      server.reply = () => new Promise(() => {});
      const timers = (["setInterval", "setTimeout"] as const).map((name) =>
        t.mock.method(globalThis, name, () => 0),
      );
      start();
      for (const timer of timers) timer.mock.restore();
      server.reply = reply;
    },
  };
}

const many = (run: () => Promise<unknown>) => Promise.all(Array.from({ length: 50 }, run));

test("the first callers share one fetch", async (t) => {
  const { server, verify } = setUp(t);
  assert.equal(server.fetches, 0);
  await many(() => verify());
  assert.equal(server.fetches, 1);
});

test("unknown kids start one fetch in each cooldown", async (t) => {
  const { server, verify, pass } = setUp(t);
  await verify();
  await many(() => assert.rejects(verify(stranger), UNKNOWN));
  server.jwks = { keys: [first.jwk, second.jwk] };
  pass(9);
  await assert.rejects(verify(second), UNKNOWN);
  assert.equal(server.fetches, 2);
  pass(1);
  await many(() => verify(second));
  assert.equal(server.fetches, 3);
});

test("a known key does not wait for a routine fetch", async (t) => {
  const { server, verify, pass, settle } = setUp(t);
  await verify();
  let release = (_reply: Response) => {};
  server.reply = () => new Promise((resolve) => (release = resolve));
  pass(300);
  await many(() => verify());
  assert.equal(server.fetches, 2);
  release(Response.json({ keys: [], retired_keys: [first.jwk] }));
  await settle();
  await assert.rejects(verify(), { code: "retired_key" });
});

for (const [headers, due] of [
  [{}, 300],
  [{ "cache-control": "public, max-age=86400" }, 300],
  [{ "cache-control": "max-age=60", age: "20" }, 40],
  [{ "cache-control": "no-store" }, 10],
] as const) {
  test(`with ${JSON.stringify(headers)} keys are fetched again after ${due} s`, async (t) => {
    const { server, verify, pass, settle } = setUp(t);
    server.headers = headers;
    for (const seconds of [0, due - 1, 1]) {
      assert(server.fetches <= 1);
      pass(seconds);
      await verify();
    }
    await settle();
    assert.equal(server.fetches, 2);
  });
}

test("a revocation is kept when a later reply omits it", async (t) => {
  const { server, remote, verify } = setUp(t);
  server.jwks = { keys: [second.jwk], revoked_kids: [first.kid] };
  await remote.refresh();
  server.jwks = { keys: [first.jwk] };
  await remote.refresh();
  await assert.rejects(verify(), { code: "revoked_key" });
});

test("keys fail closed at maxStale less Age, and come back after a cooldown", async (t) => {
  const { server, verify, pass, fail, settle, errors } = setUp(t);
  const { reply } = server;
  server.headers = { age: "600" };
  await verify();
  fail();
  pass(2999);
  await verify();
  await settle();
  pass(1);
  server.reply = reply;
  await assert.rejects(verify(), { ...UNAVAILABLE, message: /503/ });
  assert.deepEqual(errors, ["cannot fetch https://keys.example/jwks.json: the status is 503"]);
  pass(9);
  await verify();
});

test("a reply whose Age has reached maxStale is a failure", async (t) => {
  const { server, remote } = setUp(t);
  server.headers = { age: "3600" };
  await assert.rejects(remote.refresh(), UNAVAILABLE);
});

test("time asleep counts, and a clock set back gives no extra life", async (t) => {
  const { time, verify, pass, fail, settle } = setUp(t);
  await verify();
  fail();
  time.wall -= 86_400;
  pass(1800);
  await verify();
  await settle();
  time.wall += 1800;
  await assert.rejects(verify(), UNAVAILABLE);
  time.wall -= 86_400;
  await assert.rejects(verify(), UNAVAILABLE);
});

test("the slow reply to an earlier fetch does not undo a later one", async (t) => {
  const { server, remote, verify } = setUp(t);
  let release = (_reply: Response) => {};
  server.reply = () => new Promise((resolve) => (release = resolve));
  const slow = remote.refresh();
  server.reply = async () => Response.json({ keys: [], retired_keys: [first.jwk] });
  await remote.refresh();
  release(Response.json({ keys: [first.jwk] }));
  await slow;
  await assert.rejects(verify(), { code: "retired_key" });
});

test("a dropped fetch neither hangs later callers nor starts a cooldown", async (t) => {
  const { server, verify, drop } = setUp(t);
  drop(() => verify());
  await many(() => verify());
  drop(() => verify(second));
  server.jwks = { keys: [second.jwk] };
  await many(() => verify(second));
  assert.equal(server.fetches, 4);
});

test("a dropped routine fetch is reported and tried again", async (t) => {
  const { server, verify, drop, pass, errors } = setUp(t);
  await verify();
  pass(300);
  drop(() => verify());
  pass(10);
  await verify();
  assert.equal(server.fetches, 3);
  assert.match(errors.join(), /waitUntil/);
});

test("a waitUntil that throws is reported, and changes no verdict", async (t) => {
  const waitUntil = () => assert.fail("Illegal invocation");
  const { server, verify, pass, errors } = setUp(t, { waitUntil });
  await verify();
  pass(300);
  await verify();
  assert.equal(server.fetches, 2);
  assert.match(errors.join(), /waitUntil threw: Illegal invocation/);
});

test("a fetch that ignores its signal still times out", async (t) => {
  const { server, verify } = setUp(t, { timeoutSeconds: 0.01 });
  server.reply = () => new Promise(() => {});
  await many(() => assert.rejects(verify(), { ...UNAVAILABLE, message: /took over/ }));
  assert.equal(server.fetches, 1);
});
