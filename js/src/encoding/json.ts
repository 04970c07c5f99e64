// Strict RFC 8259 JSON. JSON.parse will not do: it rounds big integers, hides repeated keys, and
// quotes the text, which may be a secret, in its errors.

import { InvalidInputError } from "../errors.js";
import { MAX_INTEGER_DIGITS } from "../limits.js";
import { excerpt } from "../printable.js";
import { isWellFormed } from "./bytes.js";

/** A JSON value, in which an integer that a number would round is a bigint. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json };

const NUMBER = /-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
const LITERALS = [true, false, null];
const WHITE_SPACE = [" ", "\t", "\n", "\r"];

/** The caller bounds the size of the text. `field` names it in errors. */
export function parseJson(text: string, field: string, maxDepth: number): Json {
  return new Parser(text, field, maxDepth).document();
}

class Parser {
  readonly #text: string;
  readonly #field: string;
  readonly #maxDepth: number;
  #at = 0;

  constructor(text: string, field: string, maxDepth: number) {
    this.#text = text;
    this.#field = field;
    this.#maxDepth = maxDepth;
  }

  document(): Json {
    const value = this.#value(1);
    if (this.#peek() !== "") this.#fail("is not JSON: expected the end");
    return value;
  }

  #value(depth: number): Json {
    const next = this.#peek();
    if (next === '"') return this.#string();
    if (next !== "{" && next !== "[") return this.#scalar();
    if (depth > this.#maxDepth) this.#fail(`nests deeper than ${this.#maxDepth} levels`);
    this.#at++;
    return next === "{" ? this.#object(depth) : this.#array(depth);
  }

  #object(depth: number): JsonObject {
    const members = new Map<string, Json>();
    if (this.#skip("}")) return {};
    do {
      if (this.#peek() !== '"') this.#fail("is not JSON: expected a key");
      const key = this.#string();
      if (members.has(key)) this.#fail(`repeats the key "${excerpt(key)}"`);
      this.#expect(":");
      members.set(key, this.#value(depth + 1));
    } while (this.#skip(","));
    this.#expect("}");
    // Unlike an assignment, this makes "__proto__" an ordinary key.
    return Object.fromEntries(members);
  }

  #array(depth: number): Json[] {
    const items: Json[] = [];
    if (this.#skip("]")) return items;
    do {
      items.push(this.#value(depth + 1));
    } while (this.#skip(","));
    this.#expect("]");
    return items;
  }

  #string(): string {
    const text = this.#text;
    let end = this.#at + 1;
    while (end < text.length && text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    const source = text.slice(this.#at, end + 1);
    let value: string;
    try {
      value = JSON.parse(source);
    } catch {
      this.#fail("is not JSON: a string is cut short, or has a bad escape or control character");
    }
    // The source counts too, or half a pair could be written raw and half as an escape.
    if (!isWellFormed(source) || !isWellFormed(value)) this.#fail("holds a lone surrogate");
    this.#at = end + 1;
    return value;
  }

  #scalar(): Json {
    NUMBER.lastIndex = this.#at;
    const match = NUMBER.exec(this.#text);
    if (match === null) return this.#literal();
    const [source, digits = "", fraction, exponent] = match;
    const isInteger = fraction === undefined && exponent === undefined;
    if (isInteger && digits.length > MAX_INTEGER_DIGITS) {
      this.#fail(`has an integer of over ${MAX_INTEGER_DIGITS} digits`);
    }
    const double = Number(source);
    if (!isInteger && !Number.isFinite(double)) this.#fail("has a number that overflows a double");
    this.#at += source.length;
    return isInteger && !Number.isSafeInteger(double) ? BigInt(source) : double;
  }

  #literal(): Json {
    const literal = LITERALS.find((each) => this.#text.startsWith(String(each), this.#at));
    if (literal === undefined) this.#fail("is not JSON: expected a value");
    this.#at += String(literal).length;
    return literal;
  }

  /** The next character that is not white space, or "" at the end. */
  #peek(): string {
    while (WHITE_SPACE.includes(this.#text.charAt(this.#at))) this.#at++;
    return this.#text.charAt(this.#at);
  }

  #skip(character: string): boolean {
    const found = this.#peek() === character;
    if (found) this.#at++;
    return found;
  }

  #expect(character: string): void {
    if (!this.#skip(character)) this.#fail(`is not JSON: expected "${character}"`);
  }

  #fail(problem: string): never {
    throw new InvalidInputError(this.#field, `${problem} (at offset ${this.#at})`);
  }
}
