// The official client, driven by lines of JSON.
//
//     node client.mjs URL
//     node client.mjs COMMAND [ARGUMENT...]
//
// Each line of input is [method, params]. Its reply holds `result` or `error`, with the `progress`
// that came and the HTTP requests that were `fetched` meanwhile. Each report of progress also
// prints the line "progress" at once.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { takeResult } from "@modelcontextprotocol/sdk/shared/responseMessage.js";
import { CreateMessageRequestSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [target, ...args] = process.argv.slice(2);
const progress = [];
const fetched = [];

function noted(url, options) {
  fetched.push([options?.method ?? "GET", String(url)]);
  return fetch(url, options);
}

const saved = {};
const redirectUrl = "http://127.0.0.1/callback"; // Never fetched: the code is read from `Location`.
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => (saved.verifier = verifier),
  async redirectToAuthorization(url) {
    const response = await noted(url, { redirect: "manual" });
    saved.code = new URL(response.headers.get("location")).searchParams.get("code");
  },
};

function transport(signIn) {
  const made = target.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(target), {
        fetch: noted,
        authProvider: signIn ? authProvider : undefined,
      })
    : new StdioClientTransport({ command: target, args, env: process.env });
  // Not `onprogress`, which misses a report that is read together with the result.
  made.onmessage = ({ method, params }) => {
    if (method !== "notifications/progress") return;
    progress.push(params);
    console.log("progress");
  };
  return made;
}

const capabilities = { sampling: {}, elicitation: { form: {} } };
const client = new Client({ name: "test", version: "1" }, { capabilities });
client.setRequestHandler(CreateMessageRequestSchema, () => ({
  model: "none",
  role: "assistant",
  content: { type: "text", text: "a sampled reply" },
}));
client.setRequestHandler(ElicitRequestSchema, () => ({
  action: "accept",
  content: { name: "Ann Elicited" },
}));

const methods = {
  connect: () => client.connect(transport()),
  async signIn() {
    const first = transport(true);
    try {
      await client.connect(first);
    } catch (error) {
      if (!(error instanceof UnauthorizedError)) throw error;
      await first.finishAuth(saved.code);
      await client.connect(transport(true));
    }
  },
  callTool: (params) => client.callTool(params, undefined, { onprogress() {} }),
  callAsTask: (params) =>
    takeResult(client.experimental.tasks.callToolStream(params, undefined, { task: {} })),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  const reply = {};
  try {
    reply.result = (await (methods[method] ?? client[method]).call(client, params)) ?? null;
  } catch (error) {
    reply.error = error.message;
  }
  console.log(JSON.stringify({ ...reply, progress: progress.splice(0), fetched: fetched.splice(0) }));
}
await client.close();
