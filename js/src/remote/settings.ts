import { checkInput, type KeysUnavailableError } from "../errors.js";
import { readBoolean, readMembers, readString, wrongType } from "../values/input.js";

/** Times are in seconds. */
export interface RemoteKeySetOptions {
  /** The deadline of a whole fetch. The default is 5. */
  readonly timeout?: number | undefined;
  /** The least time between fetches for unknown kids, retries or routine fetches. Default 10. */
  readonly cooldown?: number | undefined;
  /** The age at which keys are fetched again. `Cache-Control` can shorten it. Default 300. */
  readonly maxAge?: number | undefined;
  /** How long keys stay usable after the last good fetch, `Age` included. Default 3,600. */
  readonly maxStale?: number | undefined;
  /** Plain HTTP is otherwise for loopback addresses only. */
  readonly allowPlainHttp?: boolean | undefined;
  /** Stands in for the global `fetch`, as for a service binding. */
  readonly fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
  /** Is given each fetch that nobody waits for, so that a Worker can keep it running. */
  readonly waitUntil?: ((fetching: Promise<unknown>) => void) | undefined;
  /** Is told of each failed fetch. The default is `console.warn`. */
  readonly onError?: ((error: KeysUnavailableError) => void) | undefined;
}

export type Settings = { readonly url: URL } & {
  readonly [Name in Exclude<keyof RemoteKeySetOptions, "allowPlainHttp">]-?: NonNullable<
    RemoteKeySetOptions[Name]
  >;
};

// The URL parser has already brought every spelling of these addresses to one form.
const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;
/** A timer that is set for longer than 2^31 ms fires at once. */
const MAX_TIMEOUT = 2_000_000;

export function readSettings(url: unknown, options: unknown): Settings {
  const {
    timeout = 5,
    cooldown = 10,
    maxAge = 300,
    maxStale = 3600,
    allowPlainHttp = false,
    fetch = (target: string, init: RequestInit) => globalThis.fetch(target, init),
    waitUntil = () => {},
    onError = (error: Error) => console.warn(`answerseal: ${error.message}`),
  } = readMembers(options, "options", [
    "timeout",
    "cooldown",
    "maxAge",
    "maxStale",
    "allowPlainHttp",
    "fetch",
    "waitUntil",
    "onError",
  ]);
  return {
    url: readUrl(url, readBoolean(allowPlainHttp, "allowPlainHttp")),
    timeout: Math.min(readSeconds(timeout, "timeout"), MAX_TIMEOUT),
    cooldown: cooldown === 0 ? 0 : readSeconds(cooldown, "cooldown"),
    maxAge: readSeconds(maxAge, "maxAge"),
    maxStale: readSeconds(maxStale, "maxStale"),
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
    typeof value === "number" && Number.isFinite(value) && value > 0,
    field,
    "must be a finite number of seconds above 0",
  );
  return value;
}

/** The wrapper calls it with no `this`, which the platform's own functions insist on. */
function readFunction<F>(value: unknown, field: string): F {
  if (typeof value !== "function") throw wrongType(value, field, "a function");
  return ((...args: unknown[]) => value(...args)) as F;
}
