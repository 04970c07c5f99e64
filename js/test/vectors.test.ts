import assert from "node:assert/strict";
import { test } from "node:test";
import { respond } from "../src/vectors/index.js";
import { cases, runCases, vectorFiles } from "./support.js";

for (const file of vectorFiles()) {
  test(`every case of ${file} passes`, () => runCases(cases(file)));
}

test("an unknown operation gets no code", async () => {
  await assert.rejects(respond('{"id":1,"operation":"toString","input":{}}'), /unknown operation/);
});
