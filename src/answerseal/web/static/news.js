// The browser's own notification, while the inbox is open in a tab that is not in front.

import { base } from "./talk.js";

export const mayAsk = () => window.Notification?.permission === "default";

let latest = Infinity; // What waited before the page opened is not news.

function show(title, tag, path) {
  if (window.Notification?.permission !== "granted" || (!document.hidden && document.hasFocus())) return;
  try {
    // Tabs that give the same tag show one notification between them.
    const notification = new Notification(title, { tag: `${base}${tag}`, body: "Open it in answerseal." });
    notification.onclick = () => {
      notification.close();
      // This tab may hold a reply that is half typed.
      window.open(base + path, "answerseal-request")?.focus();
    };
  } catch {} // Phones let only a service worker show one.
}

// `waiting` is the newest first, or null while the inbox is catching up.
export function announce(waiting) {
  if (waiting === "signed out") return show("Sign in again to hear of requests", "signed-out", "/");
  if (!waiting) return;
  const fresh = waiting.filter((each) => each.sequence > latest);
  latest = waiting[0]?.sequence ?? 0;
  if (fresh.length === 1) show(`${fresh[0].subject} waits for you`, fresh[0].path, fresh[0].path);
  if (fresh.length > 1) show("Several requests wait for you", fresh[0].path, "/?newest");
}
