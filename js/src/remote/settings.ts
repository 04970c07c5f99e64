import { checkInput, type KeysUnavailableError } from "../errors.js";
import { readBoolean, readMembers, readString, wrongType } from "../values/input.js";

export interface RemoteKeySetOptions {
  /** The deadline of a whole fetch. The default is 5. */
  readonly timeoutSeconds?: number | undefined;
  /** The least time between fetches for unknown kids, retries or routine fetches. Default 10. */
  readonly cooldownSeconds?: number | undefined;
  /** The age at which keys are fetched again. `Cache-Control` can shorten it. Default 300. */
  readonly maxAgeSeconds?: number | undefined;
  /** How long keys stay usable after the last good fetch, `Age` included. Default 3,600. */
  readonly maxStaleSeconds?: number | undefined;
  /** Plain HTTP is otherwise for loopback addresses only. */
  readonly allowPlainHttp?: boolean | undefined;
  /** Stands in for the global `fetch`, as for a service binding. */
  readonly fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
  /** Is given each fetch that nobody waits for, so that a Worker can keep it running. */
  readonly waitUntil?: ((fetching: Promise<unknown>) => void) | undefined;
  /** Is told of each failed fetch. The default is `console.warn`. */
  readonly onError?: ((error: KeysUnavailableError) => void) | undefined;
}

type Hooks = "fetch" | "waitUntil" | "onError";

export type Settings = { readonly url: URL } & {
  readonly [Name in "timeout" | "cooldown" | "maxAge" | "maxStale"]: number;
} & { readonly [Name in Hooks]-?: NonNullable<RemoteKeySetOptions[Name]> };

// The URL parser has already brought every spelling of these addresses to one form.
const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;
const MAX_SECONDS = 604_800;

export function readSettings(url: unknown, options: unknown): Settings {
  const {
    timeoutSeconds: timeout = 5,
    cooldownSeconds: cooldown = 10,
    maxAgeSeconds: maxAge = 300,
    maxStaleSeconds: maxStale = 3600,
    allowPlainHttp = false,
    fetch = (target: string, init: RequestInit) => globalThis.fetch(target, init),
    waitUntil = () => {},
    onError = (error: Error) => console.warn(`answerseal: ${error.message}`),
  } = readMembers(options, "options", [
    "timeoutSeconds",
    "cooldownSeconds",
    "maxAgeSeconds",
    "maxStaleSeconds",
    "allowPlainHttp",
    "fetch",
    "waitUntil",
    "onError",
  ]);
  return {
    url: readUrl(url, readBoolean(allowPlainHttp, "allowPlainHttp")),
    timeout: readSeconds(timeout, "timeoutSeconds"),
    cooldown: cooldown === 0 ? 0 : readSeconds(cooldown, "cooldownSeconds"),
    maxAge: readSeconds(maxAge, "maxAgeSeconds"),
    maxStale: readSeconds(maxStale, "maxStaleSeconds"),
    fetch: readFunction(fetch, "fetch"),
    waitUntil: readFunction(waitUntil, "waitUntil"),
    onError: readFunction(onError, "onError"),
  };
}

function readUrl(value: unknown, allowPlainHttp: boolean): URL {
  const url = parseUrl(value instanceof URL ? value.href : readString(value, "url"));
  checkInput(url !== undefined && /^https?:$/.test(url.protocol), "url", "must be an https:// URL");
  checkInput(url.username + url.password === "", "url", "must hold no user name or password");
  checkInput(
    url.protocol === "https:" || allowPlainHttp || LOOPBACK.test(url.hostname),
    "url",
    "must use https, since whoever is on the path of plain HTTP can replace the keys; " +
      "on a network that you trust, set allowPlainHttp",
  );
  return url;
}

export function parseUrl(text: string, base?: URL): URL | undefined {
  try {
    return new URL(text, base);
  } catch {
    return undefined;
  }
}

function readSeconds(value: unknown, field: string): number {
  checkInput(
    typeof value === "number" && value > 0 && value <= MAX_SECONDS,
    field,
    "must be above 0 s and at most 7 days",
  );
  return value;
}

/** The wrapper calls it with no `this`, which the platform's own functions insist on. */
function readFunction<F>(value: unknown, field: string): F {
  if (typeof value !== "function") throw wrongType(value, field, "a function");
  return ((...args: unknown[]) => value(...args)) as F;
}
