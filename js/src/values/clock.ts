import { checkInput } from "../errors.js";
import { wrongType } from "./input.js";

/** Gives the time in Unix seconds. A fraction is dropped. */
export type Clock = () => number;

/** In seconds this is the year 5138, and in milliseconds it is 1973. */
const MILLISECONDS_FROM = 1e11;

/** A clock that gives whole seconds or throws, since no artifact would expire at the time NaN. */
export function readClock(clock: unknown = () => Date.now() / 1000): Clock {
  if (typeof clock !== "function") throw wrongType(clock, "clock", "a function");
  return () => {
    const now: unknown = clock();
    checkInput(typeof now === "number" && now >= 0, "clock", "must give a number of Unix seconds");
    checkInput(
      now < MILLISECONDS_FROM,
      "clock",
      "must give Unix seconds, not milliseconds; use () => Date.now() / 1000",
    );
    return Math.floor(now);
  };
}
