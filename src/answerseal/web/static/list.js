// A list. No row moves while a person may be about to tap it.
//
// A row that has ended keeps its place, and a new one is added only at the end. One that belongs
// higher up is held back, until the person asks for it or the tab is out of sight.

import { mayAsk } from "./news.js";
import { all, byId, refresh, state } from "./page.js";
import { base, post } from "./talk.js";

const MOST_ROWS = 400;
const rows = byId("rows");
const lastSeen = new Map(all("#rows > li").map((row) => [row.id, row.innerHTML]));
const place = (row) => Number(row.dataset.sequence) * ("newest" in rows.dataset ? -1 : 1);
let mayMove = false;

function end(row) {
  lastSeen.delete(row.id);
  if (!rows.dataset.gone || row.classList.contains("gone")) return;
  row.classList.add("gone");
  row.append(Object.assign(document.createElement("span"), { className: "pill plain", textContent: rows.dataset.gone }));
}

function merge(page) {
  const fresh = all("#rows > li", page);
  const isIdle = !rows.querySelector(":scope > :not(.gone)") && fresh.length > 0;
  if (mayMove || isIdle || document.hidden || rows.children.length > MOST_ROWS) rows.replaceChildren();
  mayMove = false;
  // A row may also be missing because it has moved to the next page, or the inbox is catching up.
  const horizon = page.getElementById("next-page") ? place(fresh.at(-1)) : Infinity;
  const isWhole = !page.querySelector("#condition strong");
  for (const row of all("#rows > li")) {
    row.style.height = `${row.getBoundingClientRect().height}px`;
    if (isWhole && !page.getElementById(row.id) && place(row) <= horizon) end(row);
  }
  state.heldBack = 0;
  for (const row of fresh) {
    const [known, html] = [byId(row.id), row.innerHTML];
    if (known && lastSeen.get(row.id) !== html) {
      known.replaceChildren(...row.childNodes);
      known.classList.remove("gone");
    } else if (!known && rows.lastElementChild && place(row) < place(rows.lastElementChild)) {
      state.heldBack += 1;
    } else if (!known) {
      rows.append(row);
    }
    lastSeen.set(row.id, html);
  }
}

function notice() {
  if (state.fault || state.refusal) return null;
  const [title, detail] = all("#condition > *").map((part) => part.textContent);
  if (title) return { title, detail };
  if (!state.heldBack) return null;
  return { title: `${state.heldBack} new`, tone: "accent", button: { text: "Show", action: "show" } };
}

function draw() {
  if (byId("notify")) byId("notify").style.visibility = mayAsk() ? "visible" : "hidden";
  if (byId("revoke-all")) byId("revoke-all").hidden = !rows.children.length;
}

async function revoke(path, body) {
  await post(`${base}/grants/${path}`, body);
  await refresh();
}

const actions = {
  revoke: (button) => revoke("revoke", { id: button.dataset.grant }),
  revokeAll: () => revoke("revoke-all"),
  notify: () => void Notification.requestPermission(),

  async show() {
    mayMove = true;
    await refresh();
    scrollTo(0, 0);
  },
};

function start() {
  addEventListener("resize", () => all("#rows > li").forEach((row) => (row.style.height = "")));
}

export default { start, poll: refresh, merge, draw, notice, actions };
