// Section 1: the deterministic CBOR of the few types that the format uses. The reader takes only
// what the writer would write, so a value has one spelling.

import { check } from "../errors.js";
import { type Bytes, concat, fromUtf8, toUtf8 } from "./bytes.js";

/** The reader gives a number below 2^53, and a bigint from there on. */
export type Unsigned = number | bigint;
export type Cbor = Unsigned | string | Uint8Array | boolean | null | readonly Cbor[];

const UNSIGNED = 0;
const BYTES = 2;
const TEXT = 3;
const ARRAY = 4;
const FALSE = 0xf4;
const TRUE = 0xf5;
const NULL = 0xf6;

/** Nothing that the format reads has more than an array in an array. */
const MAX_DEPTH = 2;

export function cbor(value: Cbor): Bytes {
  const parts: ArrayLike<number>[] = [];
  write(value, parts);
  return concat(parts);
}

function write(value: Cbor, parts: ArrayLike<number>[]): void {
  if (typeof value === "string") {
    const bytes = toUtf8(value);
    parts.push(head(TEXT, bytes.length), bytes);
  } else if (typeof value === "number" || typeof value === "bigint") {
    parts.push(head(UNSIGNED, value));
  } else if (typeof value === "boolean") {
    parts.push([value ? TRUE : FALSE]);
  } else if (value === null) {
    parts.push([NULL]);
  } else if (value instanceof Uint8Array) {
    parts.push(head(BYTES, value.length), value);
  } else {
    parts.push(head(ARRAY, value.length));
    for (const item of value) write(item, parts);
  }
}

function head(major: number, argument: Unsigned): number[] {
  const size = argumentSize(argument);
  if (size === 0) return [(major << 5) | Number(argument)];
  const bytes = [(major << 5) | (24 + Math.log2(size))];
  for (let shift = 8 * (size - 1); shift >= 0; shift -= 8) {
    bytes.push(Number((BigInt(argument) >> BigInt(shift)) & 0xffn));
  }
  return bytes;
}

/** How many bytes follow the first in the shortest head. */
function argumentSize(argument: Unsigned): number {
  if (argument < 24) return 0;
  if (argument < 2 ** 8) return 1;
  if (argument < 2 ** 16) return 2;
  return argument < 2 ** 32 ? 4 : 8;
}

/** Reads bytes from a peer in order. Each method throws `malformed` unless they are as it says. */
export class CborReader {
  readonly #bytes: Bytes;
  readonly #problem: string;
  #at = 0;

  /** `what` names the bytes in errors. */
  constructor(bytes: Bytes, what: string) {
    this.#bytes = bytes;
    this.#problem = `${what} does not have the format's layout`;
  }

  /** Exactly these bytes come next. */
  expect(...bytes: number[]): void {
    for (const byte of bytes) this.#require(this.#bytes[this.#at++] === byte);
  }

  /** Nothing comes next. */
  end(): void {
    this.#require(this.#at === this.#bytes.length);
  }

  bytes(minLength = 0, maxLength = Infinity): Bytes {
    const length = this.#head(BYTES);
    this.#require(length >= minLength && length <= maxLength);
    return this.#take(length);
  }

  text(): string {
    const text = fromUtf8(this.#take(this.#head(TEXT)));
    this.#require(text !== undefined);
    return text;
  }

  array(depth = 1): Cbor[] {
    const length = this.#head(ARRAY);
    this.#require(depth <= MAX_DEPTH && length <= this.#bytes.length - this.#at);
    const items: Cbor[] = [];
    while (items.length < length) items.push(this.#item(depth));
    return items;
  }

  #item(depth: number): Cbor {
    const first = this.#bytes[this.#at];
    this.#require(first !== undefined);
    if (first === FALSE || first === TRUE || first === NULL) {
      this.#at++;
      return first === NULL ? null : first === TRUE;
    }
    if (first >> 5 === BYTES) return this.bytes();
    if (first >> 5 === TEXT) return this.text();
    if (first >> 5 === ARRAY) return this.array(depth + 1);
    return this.#head(UNSIGNED);
  }

  #head(major: number): Unsigned {
    const first = this.#bytes[this.#at++];
    this.#require(first !== undefined && first >> 5 === major);
    const info = first & 31;
    if (info < 24) return info;
    const size = 2 ** (info - 24);
    let argument = 0n;
    for (const byte of this.#take(size)) argument = (argument << 8n) | BigInt(byte);
    // No shortest head has more than 8 bytes, so this also refuses an indefinite length.
    this.#require(argumentSize(argument) === size);
    return argument > Number.MAX_SAFE_INTEGER ? argument : Number(argument);
  }

  #take(length: Unsigned): Bytes {
    this.#require(length <= this.#bytes.length - this.#at);
    const start = this.#at;
    this.#at += Number(length);
    return this.#bytes.subarray(start, this.#at);
  }

  #require(holds: boolean): asserts holds {
    check(holds, "malformed", this.#problem);
  }
}

/** The array whose `cbor()` is exactly these bytes. */
export function readArray(bytes: Bytes, what: string): Cbor[] {
  const reader = new CborReader(bytes, what);
  const items = reader.array();
  reader.end();
  return items;
}

export function isUnsigned(value: Cbor | undefined): value is Unsigned {
  return typeof value === "number" || typeof value === "bigint";
}

/** Whether this is an array of unsigned integers that ascend without repeats. */
export function ascends(value: Cbor | undefined): value is readonly Unsigned[] {
  return (
    Array.isArray(value) && value.every((n, at) => isUnsigned(n) && (at === 0 || value[at - 1] < n))
  );
}
