// A Worker that shows the prompts of server.py as a page, and passes each reply back.
// It holds no secret: the person signs in to the server through it. `env.SERVER` is its address.

import { makeReply, printable, RemoteKeySet, Verifier } from "answerseal";

const PAGE = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": "default-src 'none'; form-action 'self'; frame-ancestors 'none'",
  "cache-control": "no-store",
};
let verifier;

export default {
  async fetch(request, env) {
    verifier ??= new Verifier(new RemoteKeySet(`${env.SERVER}/.well-known/jwks.json`));
    const authorization = request.headers.get("authorization") ?? "";
    const headers = { authorization, "content-type": "application/json" };

    if (request.method === "POST") {
      const body = new URLSearchParams(await request.text()).get("reply");
      const taken = await fetch(`${env.SERVER}/replies`, { method: "POST", headers, body });
      return taken.ok ? Response.redirect(request.url, 303) : taken;
    }
    const listed = await fetch(`${env.SERVER}/prompts`, { headers });
    if (!listed.ok) return listed;
    const forms = await Promise.all((await listed.json()).map(form));
    const page = `<!doctype html><title>Requests</title>${forms.join("") || "Nothing waits."}`;
    return new Response(page, { headers: PAGE });
  },
};

async function form(prompt) {
  let shown;
  try {
    shown = await verifier.verifyPrompt(prompt);
  } catch (error) {
    return `<p>A request was not shown: ${html(error.message)}</p>`;
  }
  const button = (label, choice) => {
    const reply = JSON.stringify(makeReply(shown, choice));
    return `<button name="reply" value="${escaped(reply)}">${html(label)}</button>`;
  };
  const { call, question } = shown;
  const buttons = call
    ? [button("Approve", { verdict: "approve" }), button("Deny", { verdict: "deny" })]
    : question.options.map(({ label }, i) => button(label, { state: "answered", indices: [i] }));
  const text = call ? `${call.name} ${call.args}` : question.prompt;
  return `<form method="post"><p>${html(text)}</p>${buttons.join(" ")}</form>`;
}

const escaped = (text) => text.replace(/[&<>"']/g, (each) => `&#${each.charCodeAt(0)};`);
const html = (text) => escaped(printable(text));
