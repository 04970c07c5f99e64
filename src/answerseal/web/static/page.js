// What every page shares: one state, and one function that draws the page from it.
//
// Events only change the state. No notice and no button is set anywhere else, so none can go stale.
// Each kind of page adds a view, with these optional members:
//
//   poll()        learns what the server now says
//   merge(page)   takes in a fresh copy of the page, beyond its [data-live] regions
//   draw()        draws what is its own
//   notice()      what the person should know now, if the view has something to say
//   actions       what its buttons do

import { announce } from "./news.js";
import { base, fetchPage, get, origin, Problem, token } from "./talk.js";

const POLL_MS = 2000;
const SLOW_MS = 1500;
const GUARD_MS = 1000;

export const main = document.querySelector("main");
export const byId = (id) => document.getElementById(id);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

export const state = {
  server: { ...main.dataset }, // what the inbox last said of this page
  heardAt: Date.now(),
  fault: null, // why that may be out of date
  barred: null, // why the page may no longer be shown
  busy: false, // an action is under way
  slow: false,
  refusal: null, // why the last action failed
  guarded: false, // the buttons have just changed, so a tap may be meant for the old ones
};

let view = {};
let title = document.title;

export function update(changes = {}) {
  Object.assign(state, changes);
  view.draw?.();
  byId("content").hidden = Boolean(state.barred);
  byId("barred").hidden = !state.barred;
  document.title = state.barred ? `${state.barred.title} · answerseal` : title;
  main.ariaBusy = state.busy ? "true" : null;
  // A disabled button would lose the keyboard's focus, so these only ignore clicks.
  for (const button of all("#content [data-action]")) {
    button.ariaDisabled = state.busy || (state.guarded && "decides" in button.dataset) ? "true" : null;
  }
  drawTimes();
  drawNotice(state.barred ?? view.notice?.() ?? usualNotice());
}

function usualNotice() {
  if (state.slow) return { title: "Still working on that", tone: "accent" };
  if (state.refusal) return { ...state.refusal, tone: "bad" };
  return state.fault && { ...state.fault, tone: "warn" };
}

let drawn = "null";

function drawNotice(notice) {
  const { title, detail = "", tone = "warn", link, button } = notice ?? {};
  const wanted = JSON.stringify(notice ? [title, detail, tone, link, button] : null);
  if (wanted === drawn) return;
  drawn = wanted;
  byId("notice").replaceChildren();
  if (!notice) return;
  const add = (parent, tag, members) => Object.assign(parent.appendChild(document.createElement(tag)), members);
  const box = add(byId("notice"), "div", { className: `notice ${tone}` });
  const words = add(box, "p");
  add(words, "strong", { textContent: title });
  words.append(` ${detail}`);
  if (link) add(box, "a", { className: "button", textContent: link.text, href: link.href });
  if (button) add(box, "button", { type: "button", textContent: button.text }).dataset.action = button.action;
}

// "5 minutes left" stops being true during a fault, and a time of day does not.
function drawTimes() {
  for (const time of all("time")) {
    const date = new Date(time.dateTime);
    time.title ||= date.toLocaleString();
    time.dataset.words ??= time.textContent;
    const isToday = date.toDateString() === new Date().toDateString();
    const fixed = `${time.dataset.lead ?? "at"} ${isToday ? date.toLocaleTimeString() : time.title}`;
    const words = state.fault ? fixed : time.dataset.words;
    if (time.textContent !== words) time.textContent = words;
  }
}

// ---- Second taps ----

let finger = null;
let guardTimer;

// Call this whenever the buttons that decide have changed or moved.
export function guard() {
  clearTimeout(guardTimer);
  guardTimer = setTimeout(() => update({ guarded: false }), GUARD_MS);
  update({ guarded: true });
}

// Move `group` down until none of its deciding buttons is where the last tap fell.
export function keepClear(group) {
  const isUnder = (button) => {
    const { left, right, top, bottom } = button.getBoundingClientRect();
    return finger.x > left - 16 && finger.x < right + 16 && finger.y > top - 16 && finger.y < bottom + 16;
  };
  group.style.paddingTop = "";
  for (let gap = 8; finger && gap < 600 && all("[data-decides]", group).some(isUnder); gap += 8) {
    group.style.paddingTop = `${gap}px`;
  }
}

// ---- Keeping the page current ----

const lastSeen = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));
let refreshes = 0;

// Fetch this page again, and replace the regions that have changed.
export async function refresh() {
  const ticket = ++refreshes;
  const page = await fetchPage();
  if (ticket !== refreshes) return; // A later one has been asked for.
  if (page.body.dataset.token !== token) return location.reload();
  const focused = document.activeElement.id;
  for (const region of all("[data-live]", page)) {
    if (lastSeen.get(region.id) === region.innerHTML) continue;
    lastSeen.set(region.id, region.innerHTML);
    byId(region.id)?.replaceChildren(...region.childNodes);
    if ("moves" in region.dataset) guard();
  }
  view.merge?.(page);
  if (focused && document.activeElement.id !== focused) byId(focused)?.focus({ preventScroll: true });
  title = page.title;
  update({ server: { ...page.querySelector("main").dataset }, heardAt: Date.now(), fault: null });
}

export function noteFault(problem) {
  if (problem.status === 401) {
    const link = { text: "Sign in again", href: location.pathname + location.search };
    update({ barred: { title: problem.title, detail: "What you entered is kept in this tab.", link } });
  } else if (problem.status === 404) {
    update({ barred: { ...problem, link: { text: "Go to the inbox", href: `${base}/` } } });
  } else {
    update({ fault: { title: problem.title, detail: `${problem.status === 503 ? "" : problem.detail} This page will catch up by itself.` } });
  }
}

async function poll() {
  const isSignedIn = "signedIn" in document.body.dataset;
  try {
    const news = await get(`${base}/news`);
    if (news.token !== token) return state.busy || location.reload(); // Another tab has signed in.
    announce(news.waiting);
    await view.poll?.();
    update({ barred: null, fault: null });
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    if (!isSignedIn) return;
    if (problem.status === 401 && !state.barred) announce("signed out");
    noteFault(problem);
  }
}

async function keepCurrent() {
  for (;;) {
    await poll().catch(reportError);
    await new Promise((go) => setTimeout(go, POLL_MS));
  }
}

// ---- Buttons ----

export async function run(action, button) {
  const timer = setTimeout(() => update({ slow: true }), SLOW_MS);
  update({ busy: true, refusal: null });
  try {
    await action(button);
  } catch (problem) {
    if (!(problem instanceof Problem)) reportError(problem);
    if (problem.status === 401) noteFault(problem);
    else state.refusal = { title: problem.title ?? "That did not work", detail: problem.detail };
  }
  clearTimeout(timer);
  update({ busy: false, slow: false });
}

function onClick(event) {
  const button = event.target.closest("[data-action]");
  if (!button || state.busy || button.ariaDisabled) return;
  finger = event.detail ? { x: event.clientX, y: event.clientY } : null;
  run(view.actions[button.dataset.action], button);
}

// The page stays busy while the next one loads.
export const leave = (go) => new Promise(go);

export function start(chosen) {
  view = chosen;
  if (location.origin !== origin) {
    const link = { text: "Open it there", href: origin + location.pathname + location.search + location.hash };
    return update({ barred: { title: "This page is at the wrong address", detail: `It belongs at ${origin}.`, link } });
  }
  main.addEventListener("click", onClick);
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  view.start?.();
  guard(); // The tap that opened this page may come twice.
  setInterval(update, 1000); // A deadline can pass while nothing else happens.
  if (!view.isStill) keepCurrent();
}
