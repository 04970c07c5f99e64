// What a RemoteKeySet takes from a real server on this machine.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { type TestContext, test } from "node:test";
import { gzipSync } from "node:zlib";
import { RemoteKeySet } from "../src/index.js";
import { invalid, serverKey } from "./support.js";

const JWKS = JSON.stringify({ keys: [serverKey(1).jwk] });

async function serve(t: TestContext, listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const refresh = (url: string, timeout = 60) =>
  new RemoteKeySet(url, { timeoutSeconds: timeout, onError() {} }).refresh();
const failure = (message: RegExp) => ({ code: "keys_unavailable", message });

test("only https and loopback addresses are taken, and making one fetches nothing", () => {
  const fetch = () => assert.fail("fetched");
  for (const url of ["https://a.example", "http://localhost:1", "http://[::1]", "http://127.1"]) {
    new RemoteKeySet(url, { fetch });
  }
  new RemoteKeySet(new URL("http://a.example"), { fetch, allowPlainHttp: true });
  const refused = ["http://a.example", "http://127.0.0.1.example", "https://u:p@a.example"];
  for (const url of [...refused, "file:///jwks.json", "/jwks.json"]) {
    assert.throws(() => new RemoteKeySet(url, { fetch }), invalid("url"));
  }
  for (const maxStaleSeconds of [0, NaN, Infinity, 3_600_000]) {
    const make = () => new RemoteKeySet("https://a.example", { maxStaleSeconds });
    assert.throws(make, invalid("maxStaleSeconds"));
  }
});

test("the request sets no header and asks for no credentials", async () => {
  const fetch = async (_url: string, init: RequestInit) => {
    assert.deepEqual([init.headers, init.credentials], [undefined, "omit"]);
    return new Response(JWKS);
  };
  await new RemoteKeySet("https://a.example", { fetch }).refresh();
});

test("three redirects are followed, and no more", async (t) => {
  const url = await serve(t, (request, response) => {
    const left = Number(request.url?.slice(1));
    if (left > 0) response.writeHead(302, { location: `/${left - 1}` });
    response.end(JWKS);
  });
  await refresh(`${url}/3`);
  await assert.rejects(refresh(`${url}/4`), failure(/over 3 times/));
});

test("a redirect to another origin is not followed", async (t) => {
  let visits = 0;
  const location = await serve(t, (_request, response) => response.end(JWKS, () => visits++));
  const url = await serve(t, (_request, response) => response.writeHead(307, { location }).end());
  await assert.rejects(refresh(url), failure(/another origin/));
  assert.equal(visits, 0);
});

test("a reply may have 1 MiB once unpacked", async (t) => {
  const url = await serve(t, (request, response) => {
    const body = JWKS.padEnd(Number(request.url?.slice(1)));
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(body));
  });
  await refresh(`${url}/1048576`);
  await assert.rejects(refresh(`${url}/1048577`), failure(/over 1 MiB/));
});

test("a body that never ends is cut at the limit, or at the deadline", async (t) => {
  const url = await serve(t, (request, response) => {
    response.write(request.url === "/large" ? " ".repeat(2_000_000) : "{");
  });
  await assert.rejects(refresh(`${url}/large`), failure(/over 1 MiB/));
  await assert.rejects(refresh(`${url}/slow`, 0.05), failure(/took over/));
});

test("a reply that is no key set is a failed fetch", async (t) => {
  const url = await serve(t, (_request, response) => response.end("<html>"));
  await assert.rejects(refresh(url), failure(/not JSON/));
});
