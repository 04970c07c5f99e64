// Section 12, "Showing text".

import { checkInput } from "./errors.js";

// The group takes a character to escape. The other branch takes a symbol together with the U+FE0F
// that makes it an emoji, so that the group never sees that U+FE0F.
const HIDDEN =
  // biome-ignore lint/suspicious/noMisleadingCharacterClass: each mark is meant to match alone
  /(?! )([\p{C}\p{Z}\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\u{e0100}-\u{e01ef}])|[\u2190-\u2bff\u{1f000}-\u{1faff}]\ufe0f/gu;

const SHORT_ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
const MAX_QUOTED_LENGTH = 40;

/**
 * Writes each control, bidirectional and invisible character as a JSON escape, so that other
 * people's text cannot hide or reorder what a person reads. It does not escape HTML or Markdown.
 * With `multiline`, line feeds stay as they are.
 */
export function printable(text: string, options?: { multiline?: boolean | undefined }): string {
  checkInput(typeof text === "string", "text", "must be a string");
  const multiline = options?.multiline === true;
  return text.replace(HIDDEN, (match, hidden: string | undefined) => {
    if (hidden === undefined || (multiline && hidden === "\n")) return match;
    return SHORT_ESCAPES[hidden] ?? hidden.split("").map(escapeUnit).join("");
  });
}

/** Other people's text as an error may hold it: printable, and too short to be a whole key. */
export function excerpt(text: string): string {
  const rest = text.length > MAX_QUOTED_LENGTH ? "..." : "";
  return printable(text.slice(0, MAX_QUOTED_LENGTH)) + rest;
}

function escapeUnit(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
