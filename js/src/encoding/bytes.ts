/** Bytes that WebCrypto takes, which is to say not in shared memory. */
export type Bytes = Uint8Array<ArrayBuffer>;

const encoder = /* @__PURE__ */ new TextEncoder();
// Section 1: a leading U+FEFF is a character like any other.
const decoder = /* @__PURE__ */ new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** The text must be well formed, since the encoder would replace a lone surrogate. */
export function toUtf8(text: string): Bytes {
  return encoder.encode(text);
}

export function fromUtf8(bytes: Uint8Array): string | undefined {
  try {
    return decoder.decode(bytes);
  } catch {
    return undefined;
  }
}

export function isWellFormed(text: string): boolean {
  return !/\p{Cs}/u.test(text);
}

/** A UTF-16 unit takes 1 to 3 bytes of UTF-8, so most texts are judged by their length alone. */
export function fitsUtf8(text: string, maxBytes: number): boolean {
  if (text.length > maxBytes) return false;
  return text.length * 3 <= maxBytes || toUtf8(text).length <= maxBytes;
}

/** One character for each byte, so that no two byte strings give the same text. */
export function toLatin1(bytes: Uint8Array): string {
  let text = "";
  // In pieces, since a call takes only so many arguments.
  for (let at = 0; at < bytes.length; at += 4096) {
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + 4096));
  }
  return text;
}

export function concat(parts: readonly ArrayLike<number>[]): Bytes {
  const joined = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let at = 0;
  for (const part of parts) {
    joined.set(part, at);
    at += part.length;
  }
  return joined;
}

/** Lexicographic order. Its time depends on the bytes, so it is not for secrets. */
export function compareBytes(a: Uint8Array, b: Uint8Array): number {
  for (let at = 0; at < a.length && at < b.length; at++) {
    if (a[at] !== b[at]) return (a[at] as number) - (b[at] as number);
  }
  return a.length - b.length;
}

/** Equality of byte strings, either of which may be null. Not for secrets. */
export function sameBytes(a: Uint8Array | null, b: Uint8Array | null): boolean {
  return a === null || b === null ? a === b : compareBytes(a, b) === 0;
}

export function startsWith(bytes: Uint8Array, prefix: Uint8Array): boolean {
  return sameBytes(bytes.subarray(0, prefix.length), prefix);
}

/** An order for `sort`, whose own order is that of UTF-16. */
export function byUtf8(a: string, b: string): number {
  return compareBytes(toUtf8(a), toUtf8(b));
}
