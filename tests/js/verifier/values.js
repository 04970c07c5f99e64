// Section 2: what the caller expects, checked and turned into digests.

import { canonicalJson } from "./canonical-json.js";
import { MAX_ID_BYTES, MAX_LONG_TEXT_BYTES, MAX_OPTIONS, MAX_TEXT_BYTES } from "./limits.js";
import { digest, isFilledText, isObject, isText, isUnsigned, sha256 } from "./notation.js";
import { checkInput } from "./refusal.js";

export const RESPONDER_FIELDS = ["provider", "scope", "external_id", "display_name"];

export function text(value, name, maxBytes = MAX_TEXT_BYTES) {
  checkInput(isText(value, maxBytes), `${name} must be text of at most ${maxBytes} bytes`);
  return value;
}

export function filledText(value, name, maxBytes) {
  checkInput(value !== "", `${name} is empty`);
  return text(value, name, maxBytes);
}

export function occurrenceId(occurrence) {
  checkInput(isObject(occurrence), "the occurrence must be an object");
  const { index } = occurrence;
  checkInput(isUnsigned(index) && index < 2 ** 32, "index must be from 0 to 2^32-1");
  return digest(
    "occurrence",
    text(occurrence.tenant_id, "tenant_id", MAX_ID_BYTES),
    filledText(occurrence.conversation_id, "conversation_id", MAX_ID_BYTES),
    filledText(occurrence.turn_id, "turn_id", MAX_ID_BYTES),
    filledText(occurrence.call_id, "call_id", MAX_ID_BYTES),
    index,
  );
}

/** The question's digest, and what step 8 needs to judge an answer. */
export function readQuestion(question) {
  checkInput(isObject(question), "the question must be an object");
  const { options, multiple, default: defaultIndex } = question;
  checkInput(
    Array.isArray(options) && options.every(isObject),
    "options must be a list of objects",
  );
  checkInput(options.length <= MAX_OPTIONS, `more than ${MAX_OPTIONS} options`);
  checkInput(typeof multiple === "boolean", "multiple must be a boolean");
  checkInput(typeof question.allow_text === "boolean", "allow_text must be a boolean");
  checkInput(options.length > 0 || !multiple, "multiple needs options");
  checkInput(
    defaultIndex === null || (isUnsigned(defaultIndex) && defaultIndex < options.length),
    "default must name an option",
  );
  const allowText = question.allow_text || options.length === 0;
  const questionDigest = digest(
    "question",
    text(question.key, "key"),
    text(question.header, "header"),
    filledText(question.prompt, "prompt", MAX_LONG_TEXT_BYTES),
    options.map((option) => [
      filledText(option.label, "label"),
      text(option.description, "description"),
    ]),
    multiple,
    allowText,
    defaultIndex,
  );
  return { digest: questionDigest, optionCount: options.length, multiple, allowText, defaultIndex };
}

export function readCall(call) {
  checkInput(isObject(call), "the call must be an object");
  const name = filledText(call.name, "name");
  const canonicalArgs = canonicalJson(call.args);
  return { digest: digest("tool-call", name, sha256(canonicalArgs)), canonicalArgs };
}

/** Whether this is a responder in its encoded form, an array. */
export function isResponder(value) {
  if (!Array.isArray(value) || value.length !== RESPONDER_FIELDS.length) return false;
  const [provider, scope, externalId, displayName] = value;
  return (
    [provider, externalId].every((field) => isFilledText(field, MAX_TEXT_BYTES)) &&
    [scope, displayName].every((field) => isText(field, MAX_TEXT_BYTES))
  );
}

export function readResponder(responder) {
  checkInput(isObject(responder), "the responder must be an object");
  const fields = RESPONDER_FIELDS.map((name) => responder[name]);
  checkInput(isResponder(fields), "a field of the responder is empty, too long or not text");
  return fields;
}
