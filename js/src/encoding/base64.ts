// Bytes have one spelling in each alphabet. A reader gives undefined for any other.

import { type Bytes, toLatin1 } from "./bytes.js";

export function toBase64url(bytes: Uint8Array): string {
  return btoa(toLatin1(bytes)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** The URL alphabet with no padding, no white space and no unused bits set. */
export function fromBase64url(text: string): Bytes | undefined {
  if (/[^\w-]/.test(text)) return undefined;
  const padding = "=".repeat(-text.length & 3);
  return fromBase64(text.replaceAll("-", "+").replaceAll("_", "/") + padding);
}

/** The standard alphabet with padding, no white space and no unused bits set. */
export function fromBase64(text: string): Bytes | undefined {
  let binary: string;
  try {
    binary = atob(text);
  } catch {
    return undefined;
  }
  // atob forgives all three faults, and encoding again shows them.
  if (btoa(binary) !== text) return undefined;
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}
