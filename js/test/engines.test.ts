import assert from "node:assert/strict";
import { test } from "node:test";
import { ed25519 } from "@noble/curves/ed25519.js";
import { fromBase64url } from "../src/encoding/base64.js";
import { type Bytes, toUtf8 } from "../src/encoding/bytes.js";
import { PROBE, strictWebCrypto } from "../src/keys/webcrypto.js";
import { respond } from "../src/vectors/index.js";
import { cases, runCases, withSubtle } from "./support.js";

const real = crypto.subtle;

function engine(verify: (signature: Bytes, message: Bytes, key: Bytes) => boolean) {
  return {
    importKey: async (_format: string, key: Bytes) => key,
    verify: async (_algorithm: string, key: Bytes, signature: Bytes, message: Bytes) =>
      verify(signature, message, key),
  };
}

const UNFIT = {
  missing: undefined,
  "without Ed25519": { importKey: () => Promise.reject(new Error("NotSupportedError")) },
  cofactored: engine((...given) => ed25519.verify(...given, { zip215: true })),
  "accepting everything": engine(() => true),
  "refusing everything": engine(() => false),
};

for (const [name, subtle] of Object.entries(UNFIT)) {
  test(`an engine that is ${name} is passed over, and the fallback is strict`, () =>
    withSubtle(subtle, async () => {
      assert.equal(await strictWebCrypto(), undefined);
      await runCases([...cases("signatures.json"), ...cases("valid.json").slice(0, 5)]);
    }));
}

test("the probe's bad signatures are good ones to a cofactored verifier", () => {
  const decode = (text: string) => fromBase64url(text) as Bytes;
  for (const signature of PROBE.cofactored) {
    assert(ed25519.verify(decode(signature), toUtf8(PROBE.message), decode(PROBE.key)));
  }
});

test("Node's engine passes the probe, which runs once", async (t) => {
  const verify = t.mock.fn(real.verify.bind(real));
  const subtle = { importKey: real.importKey.bind(real), verify };
  await withSubtle(subtle, async () => {
    assert.equal(await strictWebCrypto(), subtle);
    assert.equal(await strictWebCrypto(), subtle);
  });
  assert.equal(verify.mock.callCount(), 1 + PROBE.cofactored.length);
});

test("a small-order R or a large S never reaches the engine", async () => {
  let probed = false;
  const subtle = {
    importKey: real.importKey.bind(real),
    verify: async (...given: Parameters<typeof real.verify>) => probed || real.verify(...given),
  };
  await withSubtle(subtle, async () => {
    probed = (await strictWebCrypto()) === subtle;
    assert(probed);
    const byBytes = /\/(r-identity|r-small-order|s-plus|s-is-order|s-top-bit|zeros)/;
    await runCases(cases("signatures.json").filter(({ id }) => byBytes.test(id)));
  });
});

test("an engine that throws in place of saying no gives the same verdicts", () => {
  const subtle = {
    importKey: real.importKey.bind(real),
    async verify(...given: Parameters<typeof real.verify>) {
      const isProbe = given[3].byteLength === PROBE.message.length;
      if (await real.verify(...given)) return true;
      if (isProbe) return false;
      throw new Error("OperationError");
    },
  };
  return withSubtle(subtle, () => runCases(cases("signatures.json")));
});

const WITHOUT_A_VERDICT = {
  missing: undefined,
  faulty: {
    importKey: real.importKey.bind(real),
    verify: () => Promise.reject(new Error("OperationError")),
  },
};

for (const [name, subtle] of Object.entries(WITHOUT_A_VERDICT)) {
  test(`if WebCrypto is ${name}, passkeys verify alike, except that RSA is unavailable`, () =>
    withSubtle(subtle, async () => {
      let unavailable = 0;
      for (const each of cases("passkeys.json")) {
        const error = await respond(JSON.stringify(each)).then(
          () => undefined,
          (thrown) => thrown,
        );
        if (error === undefined) {
          await runCases([each]);
        } else {
          assert.equal(error.code, "keys_unavailable", each.id);
          assert.match(error.message, /RSA/);
          unavailable++;
        }
      }
      assert(unavailable > 0);
    }));
}
