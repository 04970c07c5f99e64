// When keys are fetched, and for how long they are trusted. Times are a Stopwatch's seconds.

import { KeysUnavailableError } from "../errors.js";
import { type KeySource, type KeyTable, keyTable } from "../keys/source.js";
import { printable } from "../printable.js";
import { Attempt } from "./attempt.js";
import { type Download, download } from "./download.js";
import { type RemoteKeySetOptions, readSettings, type Settings } from "./settings.js";
import { Stopwatch } from "./stopwatch.js";

const MAX_REASON_LENGTH = 200;

interface Fetched {
  readonly table: KeyTable;
  readonly serial: number;
  readonly refreshAt: number;
  readonly staleAt: number;
}

interface Fetching {
  readonly attempt: Attempt;
  /** Counts fetches in the order of their start. */
  readonly serial: number;
  readonly requestedAt: number;
}

/** A caller waits for the first two kinds of fetch. Nobody waits for a routine one. */
type Purpose = "needed" | "unknown kid" | "routine";

/**
 * The server's public keys, fetched from its JWKS address and kept fresh by use. Making one does
 * no I/O, and nothing runs between fetches, so there is nothing to close.
 */
export class RemoteKeySet implements KeySource {
  readonly #settings: Settings;
  readonly #stopwatch = new Stopwatch();
  /** Every table shares this set, which only grows. */
  readonly #revoked = new Set<string>();
  #fetched: Fetched | undefined;
  #fetching: Fetching | undefined;
  #failure: { readonly message: string; readonly retryAt: number } | undefined;
  #nextUnknownKidAt = 0;
  #started = 0;

  /** @throws InvalidInputError */
  constructor(url: string | URL, options: RemoteKeySetOptions = {}) {
    this.#settings = readSettings(url, options);
  }

  /**
   * Fetches at once, whatever the cooldown.
   * @throws KeysUnavailableError if that fails. The keys from before stay as usable as they were.
   */
  async refresh(): Promise<void> {
    const error = await this.#fetch("needed");
    if (error !== undefined) throw error;
  }

  [keyTable](suffices: (table: KeyTable) => boolean): KeyTable | Promise<KeyTable> {
    const known = this.#usable();
    if (known === undefined || !suffices(known.table)) return this.#tableAfterFetch();
    this.#refreshIfDue(known);
    return known.table;
  }

  async #tableAfterFetch(): Promise<KeyTable> {
    await this.#waitForOneFetch();
    const fetched = this.#usable();
    if (fetched !== undefined) return fetched.table;
    const reason = this.#failure?.message ?? "the last reply is older than maxStaleSeconds";
    throw new KeysUnavailableError(`no usable keys: ${reason}`);
  }

  #usable(): Fetched | undefined {
    const fetched = this.#fetched;
    return fetched !== undefined && this.#stopwatch.read() < fetched.staleAt ? fetched : undefined;
  }

  #refreshIfDue({ refreshAt }: Fetched): void {
    const { timeout, cooldown, waitUntil } = this.#settings;
    const now = this.#stopwatch.read();
    if (now < refreshAt || now < (this.#failure?.retryAt ?? 0)) return;
    if (this.#fetching !== undefined) {
      if (now < this.#fetching.requestedAt + Math.max(timeout, cooldown)) return;
      this.#report("a fetch never finished; in a Worker, set the option waitUntil");
    }
    const fetching = this.#fetch("routine");
    try {
      waitUntil(fetching);
    } catch (cause) {
      // The keys at hand are still good, so this must not change what verifies.
      this.#report(`the option waitUntil threw: ${describe(cause)}`);
    }
  }

  /** Waits for the fetch in progress, or else starts one if no cooldown forbids it. */
  async #waitForOneFetch(): Promise<void> {
    const before = this.#fetched;
    while (this.#fetching !== undefined) {
      const fetching = this.#fetching;
      if (await fetching.attempt.watch()) return;
      // A dropped fetch starts no cooldown, or one short request could lock the others out.
      if (this.#fetching === fetching) this.#fetching = undefined;
      // Another caller may have been the first to notice, and have fetched already.
      if (this.#fetched !== before) return;
    }
    const now = this.#stopwatch.read();
    if (now < (this.#failure?.retryAt ?? 0)) return;
    if (this.#usable() === undefined) await this.#fetch("needed");
    else if (now >= this.#nextUnknownKidAt) await this.#fetch("unknown kid");
  }

  /** Gives the error of a failed fetch, and never rejects. */
  async #fetch(purpose: Purpose): Promise<KeysUnavailableError | undefined> {
    const settings = this.#settings;
    const requestedAt = this.#stopwatch.read();
    const fetching = { attempt: new Attempt(), serial: ++this.#started, requestedAt };
    this.#fetching = fetching;
    try {
      const work = (signal: AbortSignal) => download(settings, signal);
      const reply = await fetching.attempt.run(work, settings.timeout, purpose !== "routine");
      this.#accept(reply, fetching);
      return undefined;
    } catch (cause) {
      const error = this.#report(describe(cause));
      this.#failure = {
        message: error.message,
        retryAt: this.#stopwatch.read() + settings.cooldown,
      };
      return error;
    } finally {
      if (this.#fetching === fetching) this.#fetching = undefined;
      if (purpose === "unknown kid") {
        this.#nextUnknownKidAt = this.#stopwatch.read() + settings.cooldown;
      }
    }
  }

  #accept({ table, age, freshFor }: Download, { serial, requestedAt }: Fetching): void {
    for (const kid of table.revoked) this.#revoked.add(kid);
    // Fetches can overlap, and the slow reply to an earlier one must not undo a later one.
    if (serial < (this.#fetched?.serial ?? 0)) return;
    const { cooldown, maxAge, maxStale } = this.#settings;
    this.#failure = undefined;
    this.#fetched = {
      table: { ...table, revoked: this.#revoked },
      serial,
      refreshAt: requestedAt + Math.max(cooldown, Math.min(maxAge, freshFor)),
      staleAt: requestedAt + maxStale - age,
    };
  }

  #report(reason: string): KeysUnavailableError {
    // The query is left out, as it may hold a secret.
    const { url, onError } = this.#settings;
    const error = new KeysUnavailableError(`cannot fetch ${url.origin}${url.pathname}: ${reason}`);
    try {
      onError(error);
    } catch {
      // A broken logger must not change what verifies.
    }
    return error;
  }
}

/** Node says only "fetch failed", and keeps the reason in the error's cause. */
function describe(error: unknown): string {
  const reasons = error instanceof Error ? [error, error.cause] : [];
  const text = reasons.flatMap((each) => (each instanceof Error && each.message) || []).join(": ");
  return printable(text.replace(/\?\S+/g, "").slice(0, MAX_REASON_LENGTH)) || "the fetch failed";
}
