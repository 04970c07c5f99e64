// Section 1: the deterministic CBOR of the few types that the format uses. The reader takes only
// what the writer would write, so a value has one spelling.

import { check } from "../errors.js";
import { type Bytes, fromUtf8, toUtf8 } from "./bytes.js";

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

const NOT_ASCII = /[\x80-\uffff]/;

/** Nothing that the format reads has more than an array in an array. */
const MAX_DEPTH = 2;

export function cbor(value: Cbor): Bytes {
  return withCbor(value, (bytes) => bytes.slice());
}

/** Lends the encoding to `use`, which must neither keep it nor encode anything itself. */
export function withCbor<T>(value: Cbor, use: (bytes: Bytes) => T): T {
  const writer = new CborWriter();
  writer.item(value);
  return use(writer.written());
}

/** Every writer starts in this buffer, since to allocate one costs more than to hash it. */
const scratch = /* @__PURE__ */ new Uint8Array(1024);

class CborWriter {
  #buffer = scratch;
  #at = 0;

  written(): Bytes {
    return this.#buffer.subarray(0, this.#at);
  }

  item(value: Cbor): void {
    if (typeof value === "string") {
      this.#text(value);
    } else if (typeof value === "number" || typeof value === "bigint") {
      this.#head(UNSIGNED, value);
    } else if (typeof value === "boolean") {
      this.#byte(value ? TRUE : FALSE);
    } else if (value === null) {
      this.#byte(NULL);
    } else if (value instanceof Uint8Array) {
      this.#string(BYTES, value);
    } else {
      this.#head(ARRAY, value.length);
      for (const item of value) this.item(item);
    }
  }

  #text(text: string): void {
    if (NOT_ASCII.test(text)) {
      this.#string(TEXT, toUtf8(text));
    } else {
      this.#head(TEXT, text.length);
      for (let at = 0; at < text.length; at++) this.#byte(text.charCodeAt(at));
    }
  }

  #string(major: number, bytes: Uint8Array): void {
    this.#head(major, bytes.length);
    this.#reserve(bytes.length);
    this.#buffer.set(bytes, this.#at);
    this.#at += bytes.length;
  }

  #head(major: number, argument: Unsigned): void {
    const size = argumentSize(argument);
    this.#byte((major << 5) | (size === 0 ? Number(argument) : 24 + Math.log2(size)));
    if (size < 8) {
      this.#integer(Number(argument), size);
    } else {
      this.#integer(Number(BigInt(argument) >> 32n), 4);
      this.#integer(Number(BigInt(argument) & 0xffffffffn), 4);
    }
  }

  #integer(integer: number, size: number): void {
    for (let shift = 8 * (size - 1); shift >= 0; shift -= 8) this.#byte((integer >>> shift) & 0xff);
  }

  #byte(byte: number): void {
    this.#reserve(1);
    this.#buffer[this.#at++] = byte;
  }

  #reserve(length: number): void {
    if (this.#at + length <= this.#buffer.length) return;
    const larger = new Uint8Array(2 * (this.#at + length));
    larger.set(this.#buffer);
    this.#buffer = larger;
  }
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
    this.#require(size <= 8 && size <= this.#bytes.length - this.#at);
    const argument = size < 8 ? this.#integer(size) : this.#wideInteger();
    this.#require(argumentSize(argument) === size);
    return argument;
  }

  #integer(size: number): number {
    let integer = 0;
    for (let n = 0; n < size; n++) integer = 256 * integer + (this.#bytes[this.#at++] as number);
    return integer;
  }

  #wideInteger(): Unsigned {
    const integer = (BigInt(this.#integer(4)) << 32n) | BigInt(this.#integer(4));
    return integer > Number.MAX_SAFE_INTEGER ? integer : Number(integer);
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
