// A request's page. It never parses or formats a call's arguments, so it cannot round a number.
//
// Beyond what page.js keeps, its state has:
//
//   step       "decide", "edit", "review", "abort" or "decline"
//   draft      what has been typed and not sent
//   discarded  an edit that was cancelled, and can be brought back
//   attempt    the reply that was last tried: its verdict, and a status of "preparing", "prompting",
//              "sending", "unsure" (no answer came), "unsent", "late" or "done"
//   watched    whether the request was open here, and its ending is still news

import * as draft from "./draft.js";
import { all, byId, guard, keepClear, main, noteFault, refresh, state, update } from "./page.js";
import { sign } from "./passkeys.js";
import { get, parseHtml, post } from "./talk.js";

const NOUNS = { approve: "approval", deny: "denial", abort: "abort", answered: "answer", declined: "refusal to answer" };
const GRACE_SECONDS = 10; // A server that can be reached has told of a time-out by then.
const { url, shown, shape } = main.dataset;
const form = byId("reply");
const editor = byId("editor");
const send = (path, body) => post(`${url}/${path}`, { ...body, shown });

const isOpen = () => "open" in state.server;
const isOutdated = () => isOpen() && (state.server.shown !== shown || state.server.shape !== shape);
const serverTime = () => Number(state.server.now) + (Date.now() - state.heardAt) / 1000;
const isOverdue = () => Number(state.server.deadline) + (state.fault ? 0 : GRACE_SECONDS) <= serverTime();
const takesReplies = () => isOpen() && !isOutdated() && !isOverdue() && state.attempt?.status !== "done";
const hasChosenAndWritten = () =>
  Boolean(byId("choice-text") && byId("text").value.trim() && form.querySelector("[name=choice]:checked")?.value);

// ---- From the state to the page ----

function notice() {
  const { attempt, fault, slow } = state;
  const yours = attempt && `Your ${NOUNS[attempt.verdict]}`;
  const kept = state.draft.length ? " What you entered is still here." : "";
  if (attempt?.status === "sending" && state.server.own === attempt.verdict) return null; // Its own answer is about to say.
  if (!isOpen()) return state.watched ? ending(yours) : null;
  if (attempt?.status === "done") return { title: `${yours} was recorded`, detail: fault?.detail, tone: "good" };
  if (attempt?.status === "late") return { ...attempt.problem, tone: "warn" };
  if (isOutdated()) {
    const link = { text: "Reload", href: location.pathname + location.search };
    return { title: "This request has changed", detail: `Read it again before you reply.${kept}`, link };
  }
  if (slow && attempt?.status === "prompting") return { title: "Waiting for your passkey", tone: "accent" };
  if (slow) {
    const detail = attempt ? `${yours} is not confirmed yet.` : "";
    return { title: "The server is slow to answer", detail, tone: "accent" };
  }
  const unsure = attempt?.status === "unsure";
  if (isOverdue()) {
    const fate = unsure ? ` ${yours} is not confirmed.` : "";
    return { title: "The deadline has passed", detail: `The server has yet to say how it ended.${fate}` };
  }
  if (unsure && fault) {
    return { title: fault.title, detail: `${yours} is not confirmed. It is safe to send it again.${kept}`, tone: "bad" };
  }
  if (unsure) {
    return { title: `${yours} has not been recorded`, detail: `The request is still open, so you can send it again.${kept}` };
  }
  if (state.step === "decide" && hasChosenAndWritten()) {
    const detail = "This question takes one choice only. Clear your words, or choose “Something else”.";
    return { title: "You have both chosen and written", detail };
  }
  if (state.discarded && !state.refusal && !fault) {
    return { title: "Your edit was discarded", tone: "accent", button: { text: "Bring it back", action: "restore" } };
  }
  return null;
}

function ending(yours) {
  const { attempt, server } = state;
  const said = [];
  if (attempt) said.push(`That came first. ${yours} was not recorded.`);
  if (server.own) said.push(`Your ${attempt ? "earlier " : ""}${NOUNS[server.own]} is on record.`);
  if (!said.length) said.push("You had not replied.");
  if (state.draft.length) said.push("What you entered was not sent, and is kept on this page.");
  const link = byId("next") && { text: "Next request", href: byId("next").href };
  const title = byId("outcome").querySelector("strong").textContent;
  return { title, detail: said.join(" "), tone: attempt ? "bad" : "accent", link };
}

// A reply is over once the server shows it, whether or not its own answer ever came.
function hasLanded() {
  const { attempt, server } = state;
  if (attempt?.status === "done" && !isOpen()) return true;
  return ["unsure", "done"].includes(attempt?.status) && server.own === attempt.verdict;
}

function draw() {
  const landed = hasLanded();
  if (landed) {
    // If no answer came, the reply on record may be another of this person's, so the draft stays.
    if (state.attempt.status === "done" || isOpen()) {
      draft.reset(form);
      state.draft = draft.save([]);
    }
    Object.assign(state, { attempt: null, step: "decide", watched: isOpen() });
  }
  if (!isOpen()) state.attempt?.prompt.abort();
  if (form) {
    form.hidden = !isOpen();
    for (const part of all("[data-step]", form)) part.hidden = !takesReplies() || part.dataset.step !== state.step;
    if (editor) editor.hidden = state.step !== "edit";
    if (editor) byId("review").hidden = state.step !== "review";
  }
  byId("unsent-claim").hidden = Boolean(state.server.own);
  drawUnsent(state.draft.filter(({ id }) => !isOpen() || !byId(id)));
  if (landed) byId("outcome").focus();
}

let unsent = "[]";

function drawUnsent(entries) {
  if (unsent === (unsent = JSON.stringify(entries))) return;
  const pair = (tag, textContent) => Object.assign(document.createElement(tag), { textContent, dir: "auto" });
  byId("unsent").hidden = !entries.length;
  byId("unsent-entries").replaceChildren(...entries.flatMap((each) => [pair("dt", each.label), pair("dd", each.words)]));
}

// ---- What changes the state ----

let revision = null;

async function poll() {
  const latest = (await get(`${url}/revision`)).revision;
  if (latest !== revision || state.fault || state.barred || hasBeenAnswered()) await refresh();
  revision = latest;
}

const hasBeenAnswered = () => ["done", "late"].includes(state.attempt?.status) && isOpen();

function noteTyping() {
  const gone = state.draft.filter(({ id }) => !byId(id));
  update({ draft: draft.save([...gone, ...draft.entriesIn(form)]), refusal: null });
}

function onInput({ target }) {
  if (target.id === "text" && byId("choice-text") && !form.querySelector("[name=choice]:checked")) {
    byId("choice-text").checked = true;
  }
  // A value, "None" and "Leave out" rule each other out.
  for (const box of target.closest("[data-field]")?.querySelectorAll("[type=checkbox]") ?? []) {
    if (box !== target) box.checked = false;
  }
  noteTyping();
}

// Enter in a value of one line goes on, as in any form. Shift and Enter make a new line.
function onKey(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !("line" in event.target.dataset)) return;
  event.preventDefault();
  form.querySelector("[data-action=review]").click();
}

function goTo(step, focus) {
  Object.assign(state, { step, discarded: null });
  guard();
  form.querySelector(focus).focus();
  keepClear(form.querySelector(`[data-step=${step}]`));
}

// `submit` is given the attempt, whose status it moves on.
async function reply(verdict, submit) {
  const attempt = { verdict, status: "preparing", prompt: new AbortController() };
  update({ attempt, discarded: null });
  try {
    await submit(attempt);
    attempt.status = "done";
  } catch (problem) {
    const isLost = problem.status === 0 || problem.status >= 500;
    const status = problem.status === 409 ? "late" : isLost ? "unsure" : "unsent";
    Object.assign(attempt, { status, problem });
    if (isLost) return noteFault(problem);
    if (status === "unsent" && problem.status !== 412) throw problem;
    if (status === "unsent") state.refusal = { ...problem };
  }
  await refresh().catch(noteFault);
  if (isOpen()) keepClear(form.querySelector("[data-step=decide]"));
}

function decide(action, args) {
  const decision = { action, args, reason: byId("reason").value };
  return reply(action === "grant" ? "approve" : action, async (attempt) => {
    let [path, body] = ["decide", decision];
    if ("passkey" in state.server) {
      const { ballot, options } = await send("ballot", decision);
      attempt.status = "prompting";
      const settings = { signal: attempt.prompt.signal, otherCause: byId("uncounted")?.textContent };
      [path, body] = ["vote", { ballot, reply: await sign(options, settings) }];
    }
    attempt.status = "sending";
    await send(path, body);
  });
}

function answer(action) {
  const choices = all("[name=choice]:checked", form).filter((each) => each.value).map((each) => Number(each.value));
  return reply(action === "answer" ? "answered" : "declined", (attempt) => {
    attempt.status = "sending";
    return send("answer", { action, choices, text: byId("text")?.value ?? "" });
  });
}

function typedIn(field) {
  if (field.querySelector("[name=omit]:checked")) return null;
  return field.querySelector("[name=none]:checked") ? false : field.querySelector("[data-value]").value;
}

let reviewed; // the canonical text of the edit whose difference is on the page
const FIRST_FIELD = "[data-value], #editor summary";

const actions = {
  approve: () => decide("approve"),
  grant: () => decide("grant"),
  deny: () => decide("deny"),
  abort: () => decide("abort"),
  confirm: () => decide("approve", reviewed),
  answer: () => answer("answer"),
  decline: () => answer("decline"),
  askToAbort: () => goTo("abort", "#abort-title"),
  askToDecline: () => (byId("text")?.value.trim() ? goTo("decline", "#decline-title") : answer("decline")),
  back: () => goTo("decide", "#reply-title"),
  edit: () => goTo("edit", FIRST_FIELD),

  cancel() {
    const edit = draft.entriesIn(editor);
    draft.reset(editor);
    noteTyping();
    goTo("decide", "#reply-title");
    state.discarded = edit.length ? edit : null;
  },

  restore() {
    draft.put(state.discarded);
    noteTyping();
    goTo("edit", FIRST_FIELD);
  },

  async review() {
    state.attempt = null;
    const fields = all("[data-field]", form).map(typedIn);
    const before = JSON.stringify(draft.entriesIn(editor));
    const { args, html } = await send("review", { fields, others: byId("others").value });
    if (JSON.stringify(draft.entriesIn(editor)) !== before) return actions.review();
    reviewed = args;
    byId("changes").replaceChildren(...parseHtml(html).body.childNodes);
    goTo("review", "#review");
  },
};

function start() {
  Object.assign(state, { step: "decide", draft: draft.load(), discarded: null, attempt: null, watched: isOpen() });
  if (!form) return;
  draft.put(state.draft);
  // An edit must not lie hidden behind a button that approves the original.
  if (editor && draft.entriesIn(editor).length) state.step = "edit";
  if (byId("others")?.value) byId("others").closest("details").open = true;
  form.addEventListener("input", onInput);
  form.addEventListener("keydown", onKey);
  form.addEventListener("submit", (event) => event.preventDefault());
}

export default { start, poll, draw, notice, actions };
