import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { occurrenceDigest, readOccurrence } from "../src/values/request.js";
import { digestOfScope, readScope } from "../src/values/scope.js";
import { AT, CALL, NOW, serverKey } from "./support.js";

// Tests run from build/test.
const README = new URL("../../README.md", import.meta.url);
const page = readFileSync(README, "utf8");

const captures = (text: string, pattern: RegExp) =>
  [...text.matchAll(pattern)].map(([, captured = ""]) => captured);

/** What the page says that the server sent. */
function fromTheServer() {
  const { jwk, token, seal } = serverKey(1);
  const grant = seal("grant", {
    issued_at: NOW,
    expires_at: NOW + 3600,
    occurrence_id: occurrenceDigest(readOccurrence(AT)),
    scope_digest: digestOfScope(
      readScope({ conversation_id: "c1", tool: CALL.name, args: CALL.args }),
    ),
    responder: null,
    edge_kid: null,
  });
  return { jwks: { keys: [jwk] }, prompt: { occurrence: AT, call: CALL, token }, grant };
}

test("the README's blocks are one program, which prints what its comments say", async (t) => {
  const blocks = captures(page, /^```js\n(.*?)^```$/gms).join("\n");
  const program = blocks.replace(/from "answerseal(.*)"/g, (_match, subpath) => {
    return `from "${new URL(`../src${subpath}/index.js`, import.meta.url)}"`;
  });
  const given = `const { jwks, prompt, grant } = ${JSON.stringify(fromTheServer())};\n`;
  t.mock.method(Date, "now", () => NOW * 1000);
  t.mock.method(globalThis, "fetch", () => assert.fail("fetched"));
  const log = t.mock.method(console, "log", () => {});

  await import(`data:text/javascript,${encodeURIComponent(given + program)}`);

  const printed = log.mock.calls.map((call) => String(call.arguments[0]));
  assert(printed.length > 0);
  assert.deepEqual(printed, captures(blocks, /console\.log\(.*\); \/\/ (.*)/g));
});

test("the README's links lead to files", () => {
  for (const link of captures(page, /\]\(([^)#]+)/g))
    assert(existsSync(new URL(link, README)), link);
});
