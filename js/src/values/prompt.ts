// Section 12: the prompt that a server sends, and the reply that an edge sends back.

import { checkInput } from "../errors.js";
import { MAX_ARTIFACT_CHARACTERS } from "../limits.js";
import type { VerifiedPrompt } from "../verification/results.js";
import { parseDocument, readFilledText, readMembers, readObject, readString } from "./input.js";
import {
  type Answer,
  type AnswerInput,
  type Decision,
  type DecisionInput,
  PERSONS_VERDICTS,
  type Responder,
  type ResponderInput,
  readAnswer,
  readDecision,
  readResponder,
} from "./outcome.js";
import {
  type Occurrence,
  type Question,
  readCall,
  readOccurrence,
  readQuestion,
  type ToolCall,
} from "./request.js";

/** A prompt asks exactly one of the two. */
export type Asked =
  | { readonly question: Question; readonly call: null }
  | { readonly question: null; readonly call: ToolCall };

export interface Reply {
  readonly occurrence: Occurrence;
  readonly token: string;
  readonly answer: Answer | null;
  readonly decision: Decision | null;
  readonly responder: Responder | null;
  readonly assertion: string | null;
}

/** Who decided, and the edge's responder assertion that says so. The two come together. */
export interface ReplyOptions {
  readonly responder?: ResponderInput | null | undefined;
  readonly assertion?: string | null | undefined;
}

/** Checks the shape of a prompt. Its token is not yet verified. */
export function readPrompt(value: unknown): {
  occurrence: Occurrence;
  asked: Asked;
  token: string;
} {
  const document = parseDocument(value, "prompt");
  const names = ["occurrence", "question", "call", "token"] as const;
  const {
    occurrence,
    question = null,
    call = null,
    token,
  } = readMembers(document, "prompt", names);
  checkInput(
    (question === null) !== (call === null),
    "prompt",
    "must have exactly one of question and call",
  );
  const parsedHere = document !== value;
  return {
    occurrence: readOccurrence(occurrence),
    asked:
      call === null
        ? { question: readQuestion(question), call }
        : { question: null, call: readCall(call, "call", parsedHere) },
    token: readString(token, "token"),
  };
}

/**
 * The reply to a verified prompt, ready for `JSON.stringify`. It holds the token, so do not log it.
 * @param choice An answer if the prompt has a question, and a decision if it has a call.
 * @throws InvalidInputError if the prompt does not allow the choice.
 */
export function makeReply(
  prompt: VerifiedPrompt,
  choice: AnswerInput | DecisionInput,
  options: ReplyOptions = {},
): Reply {
  const { kid, occurrence, question = null } = readObject(prompt, "prompt");
  const { token } = prompt;
  checkInput(
    typeof kid === "string" && typeof token === "string",
    "prompt",
    "must be the very object that verifyPrompt gave, and no copy or unverified prompt",
  );
  const members = readObject(choice, "choice");
  if (question === null) {
    checkInput(!("state" in members), "choice", "a call takes a decision: { verdict }");
  } else {
    checkInput(!("verdict" in members), "choice", "a question takes an answer: { state }");
  }

  const names = ["responder", "assertion"] as const;
  const { responder = null, assertion = null } = readMembers(options, "options", names);
  checkInput(
    (responder === null) === (assertion === null),
    "options",
    "must have both responder and assertion, or neither",
  );
  checkInput(responder === null || question === null, "responder", "goes only with a decision");

  const reply = {
    occurrence: readOccurrence(occurrence),
    token,
    answer: question === null ? null : readAnswer(members, readQuestion(question)),
    decision: question === null ? readDecision(members, PERSONS_VERDICTS) : null,
    responder: responder === null ? null : readResponder(responder),
    assertion:
      assertion === null ? null : readFilledText(assertion, "assertion", MAX_ARTIFACT_CHARACTERS),
  };
  const logged = () => ({ ...reply, token: "(hidden)", assertion: assertion && "(hidden)" });
  Object.defineProperty(reply, Symbol.for("nodejs.util.inspect.custom"), { value: logged });
  return Object.freeze(reply);
}
