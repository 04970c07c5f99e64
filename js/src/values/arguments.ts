// Section 3: canonical JSON.

import { fitsUtf8, isWellFormed } from "../encoding/bytes.js";
import { type JsonObject, parseJson } from "../encoding/json.js";
import { checkInput, InvalidInputError } from "../errors.js";
import { MAX_ARGS_BYTES, MAX_ARGS_DEPTH, MAX_INTEGER_DIGITS } from "../limits.js";
import { excerpt } from "../printable.js";
import { readString, wrongType } from "./input.js";

/** A tool's arguments: JSON text, which keeps every digit, or a plain object of JSON values. */
export type Arguments = string | object;

const INTEGER_BOUND = 10n ** BigInt(MAX_INTEGER_DIGITS);
const MAX_SHOWN_PATH = 8;

/**
 * The canonical text of a tool's arguments, which is what signatures cover.
 * @throws InvalidInputError for anything that JSON would drop, change or round.
 */
export function canonicalJson(args: Arguments): string {
  return readArguments(args, "args");
}

/**
 * The values of the canonical text. An integer beyond `Number.MAX_SAFE_INTEGER` is a bigint.
 * @throws InvalidInputError
 */
export function parseArgs(text: string): JsonObject {
  return parseJson(canonicalJson(readString(text, "args")), "args", MAX_ARGS_DEPTH) as JsonObject;
}

export function isBlank(text: string): boolean {
  return !/[^ \t\n\r]/.test(text);
}

/** `exact` says that an object came from `parseJson`, and so holds no rounded integer. */
export function readArguments(args: unknown, field: string, exact = false): string {
  if (typeof args !== "string") return new Writer(field, exact).document(args);
  checkInput(fitsUtf8(args, MAX_ARGS_BYTES), field, "is over 8 MiB");
  if (isBlank(args)) return "{}";
  return new Writer(field, true).document(parseJson(args, field, MAX_ARGS_DEPTH));
}

/** Also true of an object from another realm, such as a frame, which has its own prototype. */
function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** RFC 8785 defines its strings and doubles as what JSON.stringify writes. */
class Writer {
  readonly #field: string;
  readonly #exact: boolean;
  readonly #path: (string | number)[] = [];
  #text = "";

  constructor(field: string, exact: boolean) {
    this.#field = field;
    this.#exact = exact;
  }

  document(args: unknown): string {
    if (!isPlainObject(args)) throw wrongType(args, this.#field, "a plain object or its JSON text");
    this.#value(args);
    this.#checkSize(fitsUtf8(this.#text, MAX_ARGS_BYTES));
    return this.#text;
  }

  #value(value: unknown): void {
    if (typeof value === "string") this.#string(value);
    else if (typeof value === "number") this.#number(value);
    else if (typeof value === "bigint") this.#bigint(value);
    else if (typeof value === "boolean" || value === null) this.#write(String(value));
    else if (Array.isArray(value)) this.#array(value);
    else if (isPlainObject(value)) this.#object(value);
    else throw wrongType(value, this.#where(), "a JSON value, bigint, array or plain object");
  }

  #string(text: string): void {
    this.#checkSize(text.length <= MAX_ARGS_BYTES);
    if (!isWellFormed(text)) this.#fail("holds a lone surrogate");
    this.#write(JSON.stringify(text));
  }

  #number(number: number): void {
    if (!Number.isFinite(number)) this.#fail(`is ${number}, which JSON cannot hold`);
    if (!this.#exact && Math.abs(number) > Number.MAX_SAFE_INTEGER) {
      this.#fail(
        "is an integer beyond 2^53-1, which JSON.parse may have rounded; " +
          "read the original text with parseArgs, or use a bigint",
      );
    }
    this.#write(JSON.stringify(number));
  }

  #bigint(integer: bigint): void {
    if (integer >= INTEGER_BOUND || integer <= -INTEGER_BOUND) {
      this.#fail(`has over ${MAX_INTEGER_DIGITS} digits`);
    }
    this.#write(String(integer));
  }

  #array(items: unknown[]): void {
    this.#open("[");
    for (let at = 0; at < items.length; at++) {
      if (at > 0) this.#write(",");
      this.#child(at, items[at]);
    }
    this.#write("]");
  }

  #object(members: Record<string, unknown>): void {
    if (Object.getOwnPropertySymbols(members).length > 0) this.#fail("has a symbol as a key");
    this.#open("{");
    // The default order is that of UTF-16 code units, as RFC 8785 asks.
    for (const [at, key] of Object.keys(members).sort().entries()) {
      if (at > 0) this.#write(",");
      this.#string(key);
      this.#write(":");
      this.#child(key, members[key]);
    }
    this.#write("}");
  }

  #open(bracket: string): void {
    if (this.#path.length >= MAX_ARGS_DEPTH) {
      this.#fail(`nests deeper than ${MAX_ARGS_DEPTH} levels, or holds itself`);
    }
    this.#write(bracket);
  }

  #child(step: string | number, value: unknown): void {
    this.#path.push(step);
    this.#value(value);
    this.#path.pop();
  }

  /** The size is checked on the way, since a small object that shares parts can have vast text. */
  #write(text: string): void {
    this.#text += text;
    this.#checkSize(this.#text.length <= MAX_ARGS_BYTES);
  }

  #checkSize(fits: boolean): void {
    checkInput(fits, this.#field, "is over 8 MiB in canonical form");
  }

  #where(): string {
    const steps = this.#path
      .slice(0, MAX_SHOWN_PATH)
      .map((step) => (typeof step === "number" ? `[${step}]` : `.${excerpt(step)}`));
    return this.#field + steps.join("") + (this.#path.length > MAX_SHOWN_PATH ? "..." : "");
  }

  #fail(problem: string): never {
    throw new InvalidInputError(this.#where(), problem);
  }
}
