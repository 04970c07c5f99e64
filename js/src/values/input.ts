// Reading what the caller gives. Each reader takes `unknown`, since types bind neither JavaScript
// nor parsed JSON, and `field`, which names the value in errors.

import { fitsUtf8, fromUtf8, isWellFormed } from "../encoding/bytes.js";
import { parseJson } from "../encoding/json.js";
import { checkInput, InvalidInputError } from "../errors.js";
import { MAX_ARGS_DEPTH, MAX_TEXT_BYTES } from "../limits.js";
import { excerpt } from "../printable.js";

/** JSON as text, as the UTF-8 of text, or already parsed, as `response.json()` gives it. */
export type JsonDocument = unknown;

/** Room for the largest prompt, even if each of its characters is written as an escape. */
const MAX_DOCUMENT_LENGTH = 67_108_864;
/** A prompt holds its arguments two levels down. */
const MAX_DOCUMENT_DEPTH = MAX_ARGS_DEPTH + 2;

const ADVICE: Record<string, string> = {
  Promise: "; await it first",
  Response: "; pass await response.text()",
  Request: "; pass await request.text()",
};

/** Such as "Object", "Null", "Map" or "Promise". */
function typeOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

/** The error names the type of the value and never the value, which may be a secret. */
export function wrongType(value: unknown, field: string, expected: string): InvalidInputError {
  if (value === undefined)
    return new InvalidInputError(field, `is missing; it must be ${expected}`);
  const type = typeOf(value);
  const advice = Object.hasOwn(ADVICE, type) ? ADVICE[type] : "";
  return new InvalidInputError(field, `must be ${expected}, not ${excerpt(type)}${advice}`);
}

/** A copy of the object's own members. It has no prototype, so nothing is inherited into it. */
export function readObject(value: unknown, field: string): Record<string, unknown> {
  checkObject(value, field);
  return Object.assign(Object.create(null), value);
}

/** A copy of an object that may have no other members than these. An absent one is undefined. */
export function readMembers<Name extends string>(
  value: unknown,
  field: string,
  names: readonly Name[],
): Record<Name, unknown> {
  checkObject(value, field);
  const unknown = Object.keys(value).find((name) => !names.includes(name as Name));
  if (unknown !== undefined) {
    const fold = (text: string) => text.replaceAll("_", "").toLowerCase();
    const meant = names.find((name) => fold(name) === fold(unknown));
    const advice = meant ? `write "${meant}"` : `it takes ${names.join(", ")}`;
    throw new InvalidInputError(field, `has the unknown member "${excerpt(unknown)}"; ${advice}`);
  }
  const members = {} as Record<Name, unknown>;
  for (const name of names) members[name] = Object.hasOwn(value, name) ? value[name] : undefined;
  return members;
}

function checkObject(value: unknown, field: string): asserts value is Record<string, unknown> {
  if (typeOf(value) !== "Object") throw wrongType(value, field, "an object");
}

/** Parses a document that is text or bytes, and passes any other value through. */
export function parseDocument(value: unknown, field: string): unknown {
  if (typeof value !== "string" && !(value instanceof Uint8Array)) return value;
  checkInput(value.length <= MAX_DOCUMENT_LENGTH, field, "is over 64 MiB");
  const text = typeof value === "string" ? value : fromUtf8(value);
  checkInput(text !== undefined, field, "is not UTF-8");
  // Some editors start a file with a byte order mark.
  return parseJson(text.replace(/^\ufeff/, ""), field, MAX_DOCUMENT_DEPTH);
}

/** Any string. What it holds is for the verifier's steps to judge. */
export function readString(value: unknown, field: string): string {
  if (typeof value !== "string") throw wrongType(value, field, "a string");
  return value;
}

export function readText(value: unknown, field: string, maxBytes = MAX_TEXT_BYTES): string {
  const text = readString(value, field);
  checkInput(fitsUtf8(text, maxBytes), field, `is over ${maxBytes} bytes of UTF-8`);
  checkInput(isWellFormed(text), field, "holds a lone surrogate");
  return text;
}

export function readFilledText(value: unknown, field: string, maxBytes = MAX_TEXT_BYTES): string {
  checkInput(value !== "", field, "is empty");
  return readText(value, field, maxBytes);
}

export function readBoolean(value: unknown, field: string): boolean {
  if (typeof value !== "boolean") throw wrongType(value, field, "true or false");
  return value;
}

export function readInteger(value: unknown, field: string, min: number, max: number): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= min && value <= max) {
    return value;
  }
  throw new InvalidInputError(field, `must be a whole number from ${min} to ${max}`);
}

export function readOneOf<T extends string>(value: unknown, field: string, names: readonly T[]): T {
  checkInput(names.includes(value as T), field, `must be one of ${names.join(", ")}`);
  return value as T;
}

export function readList<T>(
  value: unknown,
  field: string,
  maxLength: number,
  readItem: (item: unknown, field: string) => T,
): T[] {
  if (!Array.isArray(value)) throw wrongType(value, field, "an array");
  checkInput(value.length <= maxLength, field, `has over ${maxLength} items`);
  // Unlike map, a loop does not pass over holes.
  const items: T[] = [];
  for (let at = 0; at < value.length; at++) items.push(readItem(value[at], `${field}[${at}]`));
  return items;
}
