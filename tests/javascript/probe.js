// What the tests ask of the installed package, in whichever runtime loads this: a line of JSON in,
// and one out. It takes the vectors' operations, and those below.

import {
  canonicalJson,
  EdgeKey,
  EdgeSigner,
  InvalidInputError,
  KeySet,
  makeReply,
  parseArgs,
  printable,
  Verifier,
} from "answerseal";
import { respond } from "answerseal/vectors";

function orNull(work) {
  try {
    return work();
  } catch (error) {
    if (error instanceof InvalidInputError) return null;
    throw error;
  }
}

const OPERATIONS = {
  canonical: (texts) => texts.map((text) => orNull(() => canonicalJson(text))),
  parsed_and_canonical: (texts) =>
    texts.map((text) => orNull(() => canonicalJson(parseArgs(text)))),
  printable: ({ texts, multiline }) => texts.map((text) => printable(text, { multiline })),
  escaped_code_points: () =>
    Array.from({ length: 0x110000 }, (_, point) => String.fromCodePoint(point))
      .map((character) => (printable(character) === character ? "0" : "1"))
      .join(""),
  has_web_crypto: () => Boolean(globalThis.crypto?.subtle),

  /** An edge's whole work on a prompt. With no `key`, it makes its own. */
  async reply({ keys, prompt, choice, responder, key, now }) {
    const clock = () => now;
    const shown = await new Verifier(await KeySet.parse(keys), { clock }).verifyPrompt(prompt);
    if (!responder) return { reply: makeReply(shown, choice) };
    const own = key ? await EdgeKey.parse(key) : await EdgeKey.generate();
    const signer = new EdgeSigner(own, { clock });
    const signed = [shown.occurrence, shown.call, choice, responder];
    const assertion = await signer.signResponderAssertion(...signed);
    return {
      reply: makeReply(shown, choice, { responder, assertion }),
      vote: choice.args ? null : await signer.signVote(...signed),
      public_key: await own.publicKey(),
      secret: await own.toSecretJson(),
    };
  },
};

export async function probe(line) {
  const { operation, input } = JSON.parse(line);
  if (!(operation in OPERATIONS)) return respond(line);
  return JSON.stringify({ result: await OPERATIONS[operation](input) });
}
