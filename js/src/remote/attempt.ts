// A fetch in progress, which other callers can wait for without sharing its promise.
//
// In workerd a fetch belongs to the request that started it. When that request ends, the fetch
// and its timers are dropped, and its promise never settles. So an attempt shows that it is alive
// with a timer of its own, and other callers watch that pulse with timers of theirs.

const PULSE_MS = 20;
/** Counted in the watcher's ticks and not in time, so that a busy thread is not taken for dead. */
const SILENT_TICKS = 10;

export class Attempt {
  #pulse = 0;
  #ended = false;

  /**
   * Runs `work` for at most `timeout` seconds, even if it ignores its signal.
   * @param awaited Whether a caller waits. If none does, the timers let a process exit.
   */
  async run<T>(
    work: (signal: AbortSignal) => Promise<T>,
    timeout: number,
    awaited: boolean,
  ): Promise<T> {
    const controller = new AbortController();
    let pulse: ReturnType<typeof setInterval> | undefined;
    let deadline: ReturnType<typeof setTimeout> | undefined;
    try {
      return await new Promise<T>((resolve, reject) => {
        pulse = setInterval(() => this.#pulse++, PULSE_MS);
        deadline = setTimeout(() => reject(new Error(`it took over ${timeout} s`)), timeout * 1000);
        if (!awaited) for (const timer of [pulse, deadline]) unref(timer);
        work(controller.signal).then(resolve, reject);
      });
    } finally {
      this.#ended = true;
      clearInterval(pulse);
      clearTimeout(deadline);
      // This also frees the connection of a reply whose body was not read.
      controller.abort();
    }
  }

  /** Waits for the attempt. It gives true if that ended, and false if it was dropped. */
  async watch(): Promise<boolean> {
    let silent = 0;
    do {
      const before = this.#pulse;
      await new Promise((resolve) => setTimeout(resolve, PULSE_MS));
      silent = this.#pulse === before ? silent + 1 : 0;
    } while (!this.#ended && silent < SILENT_TICKS);
    return this.#ended;
  }
}

/** Only where timers keep a process alive do they have this method. */
function unref(timer: unknown): void {
  (timer as { unref?: () => void }).unref?.();
}
