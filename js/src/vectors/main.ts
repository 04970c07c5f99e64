#!/usr/bin/env node
// The command for `answerseal vectors check --command`. No other file of the package needs Node.

import { stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import { respond } from "./index.js";

for await (const line of createInterface({ input: stdin, crlfDelay: Infinity })) {
  if (line.trim() !== "") stdout.write(`${await respond(line)}\n`);
}
