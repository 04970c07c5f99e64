// The inbox's only script. It keeps pages current, sends replies, and talks to passkeys.
//
// It never parses or formats a call's arguments, so it cannot round a number. The only HTML that
// it inserts is what the inbox's own templates have rendered. It leaves a page only after a reply
// has been recorded, so a failure loses nothing that was typed.

const POLL_MS = 2000;
const { origin, base, token } = document.body.dataset;
const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const form = byId("reply");

// ---- Talking to the inbox ----

class Problem extends Error {
  constructor(title, detail = "", status = 0) {
    super(title);
    Object.assign(this, { detail, status });
  }
}

const outOfReach = () => new Problem("The inbox is out of reach", "Check your connection.");

async function ask(url, options = {}) {
  const signal = AbortSignal.timeout(options.method ? 90_000 : 30_000);
  try {
    const response = await fetch(url, { ...options, redirect: "error", signal });
    return { ok: response.ok, status: response.status, text: await response.text() };
  } catch {
    throw outOfReach();
  }
}

// A proxy in front of the inbox may answer with anything.
function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw outOfReach();
  }
}

async function post(url, body = {}) {
  const headers = { "content-type": "application/json", "x-answerseal-page": token };
  const response = await ask(url, { method: "POST", headers, body: JSON.stringify(body) });
  const data = parseJson(response.text);
  if (response.ok) return data;
  throw data.title ? new Problem(data.title, data.detail, response.status) : outOfReach();
}

const rules = { createHTML: (html) => html };
const rendered = window.trustedTypes?.createPolicy("answerseal", rules) ?? rules;
const parseHtml = (html) => new DOMParser().parseFromString(rendered.createHTML(html), "text/html");

function tell(place, problem, tone, more = "") {
  const words = problem ? `${problem.detail ?? ""} ${more}`.trim() : "";
  if (place.textContent === (problem ? `${problem.message} ${words}` : "")) return;
  place.replaceChildren();
  if (!problem) return;
  const notice = place.appendChild(document.createElement("p"));
  notice.className = `notice ${tone}`;
  notice.appendChild(document.createElement("strong")).textContent = problem.message;
  notice.append(` ${words}`);
}

// ---- Keeping the page current ----

const lastSeen = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));
let revision = main.dataset.revision;
let closed = main.dataset.page === "request" && !("open" in main.dataset);

function showLocalTimes() {
  for (const time of all("time")) time.title = new Date(time.dateTime).toLocaleString();
}

// Fetch this page again, and replace the regions that have changed. The form is not one of them.
async function refresh() {
  const response = await ask(location.pathname + location.search);
  if (response.status === 401) throw new Problem("You are signed out", "Reload to sign in again.");
  const page = parseHtml(response.text);
  const fresh = page.querySelector("main")?.dataset;
  if (fresh?.page === "problem") {
    const [title, detail] = all("h1, #detail", page).map((element) => element.textContent);
    throw new Problem(title, detail);
  }
  if (fresh?.page !== main.dataset.page) throw outOfReach();
  if (page.body.dataset.token !== token || fresh.shown !== main.dataset.shown) {
    throw new Problem("This page is out of date", "Reload it before you go on.");
  }
  const focused = document.activeElement.id;
  for (const region of all("[data-live]", page)) {
    if (lastSeen.get(region.id) === region.innerHTML) continue;
    lastSeen.set(region.id, region.innerHTML);
    byId(region.id)?.replaceChildren(...region.childNodes);
  }
  if (focused && document.activeElement.id !== focused) byId(focused)?.focus({ preventScroll: true });
  document.title = page.title;
  showLocalTimes();
  if (form && !closed && !("open" in fresh)) closeForm();
}

async function poll() {
  try {
    if (main.dataset.page === "list") {
      await refresh();
    } else {
      const response = await ask(`${main.dataset.url}/revision`);
      const latest = response.ok ? parseJson(response.text).revision : null;
      if (latest === null || latest !== revision) await refresh();
      revision = latest;
    }
    tell(byId("connection"), null);
  } catch (problem) {
    revision = null;
    const isTold = byId("problem")?.textContent.startsWith(problem.message);
    tell(byId("connection"), isTold ? null : problem, "warn", kept());
  }
}

async function keepCurrent() {
  // A list is kept current in a hidden tab too, for the count in its title.
  if (!closed && (!document.hidden || main.dataset.page === "list")) await poll();
  setTimeout(keepCurrent, document.hidden ? 5 * POLL_MS : POLL_MS);
}

// ---- What has been typed ----

// A draft outlives a reload and a new sign-in. It is for one person and one question or call.
const draftKey = `answerseal:${token}:${main.dataset.url}:${main.dataset.shown}`;
const isBox = (input) => input.type === "checkbox" || input.type === "radio";
const inputs = () => (form ? all("input, textarea", form) : []);
const isTouched = (input) =>
  isBox(input) ? input.checked !== input.defaultChecked : input.value !== input.defaultValue;
const kept = () => (inputs().some(isTouched) ? "What you entered is still here." : "");

// Storage can be full or switched off. The form itself still holds the text then.
function withStorage(use) {
  try {
    use(sessionStorage);
  } catch {}
}

function saveDraft() {
  const touched = inputs().filter(isTouched);
  const draft = touched.map((input) => [input.id, isBox(input) ? input.checked : input.value]);
  withStorage((storage) => storage.setItem(draftKey, JSON.stringify(draft)));
}

function restoreDraft() {
  withStorage((storage) => {
    for (const [id, value] of JSON.parse(storage.getItem(draftKey) ?? "[]")) {
      byId(id)[isBox(byId(id)) ? "checked" : "value"] = value;
    }
  });
  // An edit must not lie hidden behind a button that approves the original.
  if (byId("editor") && all("input, textarea", byId("editor")).some(isTouched)) showStep("edit");
}

function onInput({ target }) {
  if (target.id === "text" && target.value && byId("choice-text")) byId("choice-text").checked = true;
  const omit = target.closest("[data-field]")?.querySelector("input");
  if (omit && target !== omit) omit.checked = false;
  saveDraft();
}

// The request was settled elsewhere. The form stays only to keep what was typed in it.
function closeForm() {
  closed = true;
  if (!kept() && !byId("problem").textContent) return form.remove();
  if (byId("editor") && !byId("review").hidden) showStep("edit");
  for (const step of all("[data-step]", form)) step.remove();
  for (const input of inputs()) input[isBox(input) ? "disabled" : "readOnly"] = true;
  if (!byId("problem").textContent) {
    tell(byId("problem"), new Problem("This request is no longer open"), "warn", kept());
  }
}

function showStep(name) {
  for (const step of all("[data-step]", form)) step.hidden = step.dataset.step !== name;
  byId("editor").hidden = name !== "edit";
  byId("review").hidden = name !== "review";
}

// ---- Passkeys ----

const decode = (text) =>
  Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const encode = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes)))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
const decodeIds = (credentials = []) => credentials.map((each) => ({ ...each, id: decode(each.id) }));

async function useAuthenticator(method, publicKey) {
  if (!window.PublicKeyCredential) throw new Problem("This browser cannot use passkeys");
  try {
    publicKey.challenge = decode(publicKey.challenge);
    return await navigator.credentials[method]({ publicKey });
  } catch (error) {
    if (error.name === "InvalidStateError") {
      throw new Problem("This device already has your passkey", "Use another to add one.");
    }
    const detail = error.name === "NotAllowedError" ? "It was cancelled, or took too long." : error.message;
    throw new Problem("The passkey was not used", `${detail} Nothing was sent.`, 400);
  }
}

async function sign(options) {
  const allowCredentials = decodeIds(options.allowCredentials);
  const { rawId, response } = await useAuthenticator("get", { ...options, allowCredentials });
  const parts = ["authenticatorData", "clientDataJSON", "signature"];
  return {
    id: encode(rawId),
    response: Object.fromEntries(parts.map((name) => [name, encode(response[name])])),
  };
}

// ---- What the buttons do ----

let reviewed; // The canonical text of the edit whose difference is on the page.
let created; // A passkey that has been made and has yet to prove itself.
const invitation = location.hash.slice(1);
const send = (path, body) => post(`${main.dataset.url}/${path}`, { ...body, shown: main.dataset.shown });

// The buttons stay off while the next page loads.
const leave = (go) => new Promise(go);

function replied() {
  closed = true;
  withStorage((storage) => {
    storage.removeItem(draftKey);
    storage.setItem("answerseal:replied", main.dataset.url);
  });
  history.scrollRestoration = "manual";
  return leave(() => location.reload());
}

async function decide(action, args) {
  const decision = { action, args, reason: byId("reason").value };
  if ("passkey" in form.dataset) {
    const { ballot, options } = await send("ballot", decision);
    await send("vote", { ballot, reply: await sign(options) });
  } else {
    await send("decide", decision);
  }
  await replied();
}

async function answer(action) {
  const chosen = all("[name=choice]:checked", form).filter((input) => input.value);
  const choices = chosen.map((input) => Number(input.value));
  await send("answer", { action, choices, text: byId("text")?.value ?? "" });
  await replied();
}

const actions = {
  approve: () => decide("approve"),
  grant: () => decide("grant"),
  deny: () => decide("deny"),
  abort: () => decide("abort"),
  confirm: () => decide("approve", reviewed),
  answer: () => answer("answer"),
  decline: () => answer("decline"),

  edit() {
    showStep("edit");
    form.querySelector("[data-field] textarea, #editor summary").focus();
  },

  cancel() {
    showStep("decide");
    form.querySelector("[data-action=edit]").focus();
  },

  async review() {
    const fields = all("[data-field]", form).map((field) =>
      field.querySelector("input").checked ? null : field.querySelector("textarea").value,
    );
    const { args, html } = await send("review", { fields, others: byId("others").value });
    reviewed = args;
    byId("changes").replaceChildren(...parseHtml(html).body.childNodes);
    showStep("review");
    byId("review").focus();
  },

  // The list stays as it is until the next poll, so a second tap cannot land on another grant.
  async revoke(button) {
    await post(`${base}/grants/revoke`, { id: button.dataset.grant });
    button.textContent = "Revoked";
  },

  async revokeAll() {
    await post(`${base}/grants/revoke-all`);
    await refresh();
  },

  async signIn() {
    const { ticket, options } = await post(`${base}/sign-in/begin`);
    await post(`${base}/sign-in`, { ticket, reply: await sign(options) });
    await leave(() => location.reload());
  },

  async signOut() {
    await post(`${base}/sign-out`);
    withStorage((storage) => storage.clear());
    await leave(() => location.assign(`${base}/`));
  },

  async enrol(button) {
    const { ticket, options, create } = await post(`${base}/enrol/begin`, { invitation });
    created ??= await useAuthenticator("create", {
      ...create,
      user: { ...create.user, id: decode(create.user.id) },
      excludeCredentials: decodeIds(create.excludeCredentials),
    });
    button.textContent = "Confirm your passkey";
    const id = encode(created.rawId);
    await post(`${base}/enrol`, {
      invitation,
      ticket,
      credential_id: id,
      public_key: encode(created.response.getPublicKey()),
      reply: await sign({ ...options, allowCredentials: [{ type: "public-key", id }] }),
    });
    await leave(() => location.replace(`${base}/account?enrolled`));
  },

  async copy(button) {
    await navigator.clipboard.writeText(byId("entry").textContent);
    button.textContent = "Copied";
  },
};

// A disabled button would lose the keyboard's focus, so a busy page ignores clicks instead.
async function onClick(event) {
  const button = event.target.closest("[data-action]");
  if (!button || main.hasAttribute("aria-busy") || event.detail > 1) return;
  main.setAttribute("aria-busy", "true");
  tell(byId("problem"), null);
  try {
    await actions[button.dataset.action](button);
  } catch (problem) {
    const isUnsure = form && (problem.status === 0 || problem.status === 503);
    const more = isUnsure ? "Your reply is not confirmed, and it is safe to send it again." : "";
    tell(byId("problem"), problem, "bad", `${more} ${problem.status === 422 ? "" : kept()}`.trim());
    tell(byId("connection"), null);
    byId("problem").scrollIntoView({ block: "nearest" });
    if (problem.status === 409) await refresh().catch(() => {});
  }
  main.removeAttribute("aria-busy");
}

async function greet() {
  try {
    const { user } = (await post(`${base}/enrol/begin`, { invitation })).create;
    const isPlain = user.displayName === user.name;
    byId("invited").textContent = isPlain ? user.name : `${user.displayName} (${user.name})`;
    for (const part of all("[data-invited]")) part.hidden = false;
  } catch (problem) {
    tell(byId("problem"), problem, "bad");
  }
}

// ---- Starting ----

main.addEventListener("click", onClick);
showLocalTimes();
if (form) {
  form.addEventListener("input", onInput);
  form.addEventListener("submit", (event) => event.preventDefault());
  restoreDraft();
}
withStorage((storage) => {
  if (storage.getItem("answerseal:replied") === main.dataset.url) byId("outcome").focus();
  storage.removeItem("answerseal:replied");
});
if (location.origin !== origin) {
  const problem = new Problem("This page is at the wrong address", `Open it at ${origin}${base}/`);
  tell(byId("connection"), problem, "warn");
} else if (main.dataset.page === "invitation") {
  addEventListener("hashchange", () => location.reload());
  greet();
} else if (main.dataset.page === "list" || main.dataset.page === "request") {
  setTimeout(keepCurrent, POLL_MS);
}
