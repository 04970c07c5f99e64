// One fetch of a key set, with no memory of any other.

import { type Bytes, concat } from "../encoding/bytes.js";
import { readKeyTable } from "../keys/key-set.js";
import type { KeyTable } from "../keys/source.js";
import { parseUrl, type Settings } from "./settings.js";

const MAX_BODY_BYTES = 1_048_576;
const MAX_REDIRECTS = 3;
const REDIRECTS = [301, 302, 303, 307, 308];

export interface Download {
  readonly table: KeyTable;
  /** The seconds that the reply had spent in caches. */
  readonly age: number;
  /** The seconds for which `Cache-Control` still calls it fresh. */
  readonly freshFor: number;
}

/** Throws an error that says why, for any reply but a usable key set. */
export async function download(settings: Settings, signal: AbortSignal): Promise<Download> {
  const response = await follow(settings, signal);
  if (response.status !== 200) throw new Error(`the status is ${response.status}`);
  const age = Number(/^\d+/.exec(response.headers.get("age") ?? "")?.[0] ?? 0);
  if (age >= settings.maxStale) throw new Error(`the reply had been in a cache for ${age} s`);
  const table = readKeyTable(await readBody(response, signal));
  return { table, age, freshFor: lifetime(response.headers.get("cache-control") ?? "") - age };
}

async function follow({ url, fetch }: Settings, signal: AbortSignal): Promise<Response> {
  // No header is set, so a browser sends no CORS preflight. Its own cache would hide both a new
  // key and the age of the reply, so it is told to revalidate, which it does with the ETag. Other
  // runtimes have no such cache, and some refuse the option.
  const init: RequestInit = { signal, redirect: "manual", credentials: "omit" };
  if (globalThis.location !== undefined) init.cache = "no-cache";

  let target = url;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await fetch(target.href, init);
    // A browser hides where a redirect leads, and a stand-in for fetch may follow one unasked.
    if (response.type === "opaqueredirect" || response.redirected) {
      throw new Error("it redirects where this runtime cannot check; give the final address");
    }
    if (!REDIRECTS.includes(response.status)) return response;
    const next = parseUrl(response.headers.get("location") ?? "", target);
    if (
      next?.protocol !== url.protocol ||
      next.host !== url.host ||
      next.username ||
      next.password
    ) {
      throw new Error("it redirects to another origin");
    }
    target = next;
  }
  throw new Error(`it redirects over ${MAX_REDIRECTS} times`);
}

/** The stream is already unpacked, so the limit also holds against a compressed body. */
async function readBody(response: Response, signal: AbortSignal): Promise<Bytes> {
  const chunks: Uint8Array[] = [];
  const reader = response.body?.getReader();
  let size = 0;
  try {
    while (reader !== undefined && !signal.aborted) {
      const { done, value } = await reader.read();
      if (done) break;
      size += value.length;
      if (size > MAX_BODY_BYTES) throw new Error("the reply is over 1 MiB");
      chunks.push(value);
    }
  } finally {
    reader?.cancel().catch(() => {});
  }
  return concat(chunks);
}

/** The shortest lifetime that any directive gives. */
function lifetime(cacheControl: string): number {
  const lifetimes = cacheControl.split(",").map((part) => {
    const directive = part.trim().toLowerCase();
    if (directive === "no-cache" || directive === "no-store") return 0;
    return Number(/^max-age="?(\d+)"?$/.exec(directive)?.[1] ?? Infinity);
  });
  return lifetimes.reduce((a, b) => Math.min(a, b));
}
