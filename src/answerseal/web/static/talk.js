// Talking to the inbox. Whatever fails is thrown as a Problem, in words for the person.

export const { origin, base, token } = document.body.dataset;

export class Problem extends Error {
  // `status` is the response's, or 0 if none came.
  constructor(title, detail = "", status = 0) {
    super(title);
    Object.assign(this, { title, detail, status });
  }
}

const outOfReach = () => new Problem("The inbox is out of reach", "Check your connection.");
const signedOut = () => new Problem("You are signed out", "", 401);

async function ask(url, options = {}) {
  const signal = AbortSignal.timeout(options.method ? 90_000 : 30_000);
  let response, text;
  try {
    response = await fetch(url, { ...options, redirect: "manual", signal });
    text = await response.text();
  } catch {
    throw outOfReach();
  }
  // The inbox never redirects, so a redirect is a host or a proxy that asks for a sign-in.
  if (response.status === 401 || response.type === "opaqueredirect") throw signedOut();
  return { ok: response.ok, status: response.status, text };
}

// A proxy in front of the inbox may answer with anything.
function readJson({ ok, status, text }) {
  let data;
  try {
    data = JSON.parse(text);
  } catch {
    throw outOfReach();
  }
  if (ok) return data;
  throw data?.title ? Object.assign(new Problem(data.title, "", status), data) : outOfReach();
}

export const get = async (url) => readJson(await ask(url));

export async function post(url, body = {}) {
  const headers = { "content-type": "application/json", "x-answerseal-page": token };
  return readJson(await ask(url, { method: "POST", headers, body: JSON.stringify(body) }));
}

// The only HTML that the scripts insert is what the inbox's own templates have rendered.
const rules = { createHTML: (html) => html };
const rendered = window.trustedTypes?.createPolicy("answerseal", rules) ?? rules;
export const parseHtml = (html) =>
  new DOMParser().parseFromString(rendered.createHTML(html), "text/html");

// This page, as the inbox would send it now.
export async function fetchPage() {
  const { status, text } = await ask(location.pathname + location.search);
  const page = parseHtml(text);
  if (!page.body.dataset.token) throw outOfReach();
  if (page.querySelector("main").dataset.page !== "problem") return page;
  throw new Problem(page.querySelector("h1").textContent, page.getElementById("detail").textContent, status);
}
