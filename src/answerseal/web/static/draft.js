// What has been typed into a request's form. It outlives a reload and a new sign-in in this tab.

import { all, byId, main } from "./page.js";
import { token } from "./talk.js";

const key = `answerseal:${token}:${main.dataset.kind}:${main.dataset.url}`;
const isBox = (input) => input.type === "checkbox" || input.type === "radio";
const read = (input) => (isBox(input) ? input.checked : input.value);

function initial(input) {
  if (input.options) return [...input.options].find((option) => option.defaultSelected).value;
  return isBox(input) ? input.defaultChecked : input.defaultValue;
}

// Storage can be full or switched off. The page's state still holds the draft then.
export function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {}
}

// Each entry is a control that has been changed, with words for when the form has gone.
export function entriesIn(root) {
  const changed = all("input, select, textarea", root).filter((each) => read(each) !== initial(each));
  return changed.map((input) => ({
    id: input.id,
    value: read(input),
    label: input.dataset.label,
    words: input.dataset.words ?? (input.options ? input.selectedOptions[0].text : input.value),
  }));
}

export function put(entries) {
  for (const { id, value } of entries) {
    if (byId(id)) byId(id)[isBox(byId(id)) ? "checked" : "value"] = value;
  }
}

export const reset = (root) => put(entriesIn(root).map(({ id }) => ({ id, value: initial(byId(id)) })));
export const load = () => withStorage((storage) => JSON.parse(storage.getItem(key))) ?? [];

export function save(entries) {
  withStorage((storage) => (entries.length ? storage.setItem(key, JSON.stringify(entries)) : storage.removeItem(key)));
  return entries;
}
