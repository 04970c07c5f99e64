import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { cbor, readArray } from "../src/encoding/cbor.js";
import { canonicalJson, occurrenceId, parseArgs, printable } from "../src/index.js";
import { AT, invalid } from "./support.js";

test("integers keep their digits, as text and as bigints", () => {
  const text = '{"id":12345678901234567891,"n":1,"x":1e+21}';
  assert.equal(canonicalJson('{ "x": 1e21, "n": 1.0, "id": 12345678901234567891 }'), text);
  assert.deepEqual(parseArgs(text), { id: 12345678901234567891n, n: 1, x: 1e21 });
  assert.equal(canonicalJson({ n: -0, id: 2n ** 64n }), '{"id":18446744073709551616,"n":0}');
});

test("a number that may have been rounded is refused", () => {
  assert.equal(canonicalJson({ id: 2 ** 53 - 1 }), '{"id":9007199254740991}');
  for (const id of [2 ** 53, -(2 ** 53), 1e300]) {
    assert.throws(() => canonicalJson({ ids: [0, id] }), invalid("args.ids[1]", /parseArgs/));
  }
});

test("what JSON would drop or change is refused", () => {
  const values = [undefined, NaN, Infinity, new Date(), new Map(), new Uint8Array(1), () => {}];
  const more = [Symbol(), "\ud800", { "\udc00": 1 }, { [Symbol()]: 1 }, new (class {})()];
  for (const value of [...values, ...more, new Array(1), 10n ** 1000n]) {
    assert.throws(() => canonicalJson({ value }), invalid(/^args\.value/));
  }
  assert.throws(() => canonicalJson([]), invalid("args"));
  assert.throws(() => canonicalJson('{"a":"\ud83d\\ude00"}'), invalid("args", /surrogate/));
});

test("a cycle, a deep nest and a vast text from shared parts are refused", () => {
  const cycle: Record<string, unknown> = {};
  cycle.self = cycle;
  assert.throws(() => canonicalJson(cycle), invalid(/^args\.self/, /holds itself/));
  assert.throws(() => canonicalJson(`{"a":${"[".repeat(1e6)}`), invalid("args", /128 levels/));
  let shared: unknown = "x".repeat(1000);
  for (let n = 0; n < 100; n++) shared = [shared, shared];
  assert.throws(() => canonicalJson({ shared }), invalid("args", /8 MiB/));
});

test("__proto__ is an ordinary key", () => {
  const text = '{"__proto__":{"admin":true}}';
  const args = parseArgs(text);
  assert.equal(Object.getPrototypeOf(args), Object.prototype);
  assert.equal(canonicalJson(args), text);
});

test("objects from another realm, or with no prototype, are plain", () => {
  assert.equal(canonicalJson(runInNewContext("({a: [{}]})")), '{"a":[{}]}');
  assert.equal(canonicalJson(Object.create(null)), "{}");
});

test("an occurrence has defaults, no unknown members and no inherited ones", () => {
  const id = "70fbfe93a7773f0396f4b55e346cd4b3e19ea2640fc216fba95842cccfc219a7";
  assert.equal(occurrenceId(AT), id);
  assert.equal(occurrenceId(Object.assign(Object.create({ index: 7 }), AT)), id);
  const camel = { ...AT, tenantId: "acme" };
  assert.throws(() => occurrenceId(camel), invalid("occurrence", /write "tenant_id"/));
  const hostile = { ...AT, "\u202eevil": 1 };
  assert.throws(() => occurrenceId(hostile), invalid("occurrence", /"\\u202eevil"/));
});

test("CBOR reads back what it wrote, at each size of head", () => {
  const integers = [0, 23, 24, 255, 256, 65_535, 65_536, 2 ** 32 - 1, 2 ** 32, 2n ** 64n - 1n];
  const value = [integers, "é".repeat(3000), "a".repeat(70_000), new Uint8Array(300), null, true];
  const bytes = cbor(value);
  cbor(["another value must not overwrite it"]);
  assert.deepEqual(readArray(bytes, "the value"), value);
});

test("printable escapes what hides or reorders, and nothing else", () => {
  const pairs: [string, string][] = [
    ["invoice\u202efdp.exe", "invoice\\u202efdp.exe"],
    ["a b\\ é 日本 😀", "a b\\ é 日本 😀"],
    ["\n\r\t\b\x7f\xa0\u2028", "\\n\\r\\t\\u0008\\u007f\\u00a0\\u2028"],
    ["\u034f\u3164\ufe00\ud800", "\\u034f\\u3164\\ufe00\\ud800"],
    ["\u{e0100}\u{e0041}", "\\udb40\\udd00\\udb40\\udc41"],
    ["\u2764\ufe0f\ufe0f", "\u2764\ufe0f\\ufe0f"],
    ["a\ufe0f\u2800\ufe0f", "a\\ufe0f\\u2800\\ufe0f"],
  ];
  for (const [text, shown] of pairs) assert.equal(printable(text), shown);
  assert.equal(printable("a\r\nb", { multiline: true }), "a\\r\nb");
});
