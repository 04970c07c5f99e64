/** The two clocks are rounded differently, so a smaller change between them means nothing. */
const NOISE_MS = 100;

/**
 * Seconds that only go forward, and that count time asleep. The monotonic clock may stop while
 * the machine sleeps, and the wall clock may be set back. So this follows the first, and adds
 * whatever the second gains on it.
 */
export class Stopwatch {
  #elapsed = 0;
  #monotonic = performance.now();
  #skew = Date.now() - this.#monotonic;

  read(): number {
    const monotonic = performance.now();
    this.#elapsed += Math.max(0, monotonic - this.#monotonic);
    this.#monotonic = monotonic;

    const gain = Date.now() - monotonic - this.#skew;
    if (Math.abs(gain) > NOISE_MS) {
      this.#skew += gain;
      this.#elapsed += Math.max(0, gain);
    }
    return this.#elapsed / 1000;
  }
}
