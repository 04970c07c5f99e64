// Sections 2, 4 and 12: answers, decisions, and the people who give them.

import { checkInput } from "../errors.js";
import { MAX_LONG_TEXT_BYTES, MAX_OPTIONS } from "../limits.js";
import { type Arguments, isBlank, readArguments } from "./arguments.js";
import {
  readFilledText,
  readInteger,
  readList,
  readMembers,
  readOneOf,
  readText,
} from "./input.js";
import { callDigest, type Given, type Question, type ToolCall } from "./request.js";

// A person gives the first few of each. Only the server records a time-out or a cancellation.
export const PERSONS_STATES = ["answered", "declined"] as const;
export const STATES = [...PERSONS_STATES, "timed_out", "cancelled"] as const;
export const PERSONS_VERDICTS = ["approve", "deny", "abort"] as const;
export const VERDICTS = [...PERSONS_VERDICTS, "timed_out", "cancelled"] as const;

export type State = (typeof STATES)[number];
export type Verdict = (typeof VERDICTS)[number];
export type PersonsState = (typeof PERSONS_STATES)[number];
export type PersonsVerdict = (typeof PERSONS_VERDICTS)[number];

export interface Answer<S extends State = PersonsState> {
  readonly state: S;
  readonly indices: readonly number[];
  readonly text: string | null;
}
export type AnswerInput = Given<Answer, "state">;

export interface Decision<V extends Verdict = PersonsVerdict> {
  readonly verdict: V;
  /** The edited arguments as canonical JSON text, or null if there is no edit. */
  readonly args: string | null;
  readonly reason: string;
}
export interface DecisionInput<V extends Verdict = PersonsVerdict> {
  readonly verdict: V;
  readonly args?: Arguments | null | undefined;
  readonly reason?: string | undefined;
}

/** A person, as an edge knows them. */
export interface Responder {
  readonly provider: string;
  readonly scope: string;
  readonly external_id: string;
  readonly display_name: string;
}
export type ResponderInput = Given<Responder, "provider" | "scope" | "external_id">;
export type EncodedResponder = readonly [string, string, string, string];

export const RESPONDER_MEMBERS = ["provider", "scope", "external_id", "display_name"] as const;

/** A person's answer to this question. */
export function readAnswer(value: unknown, question: Question): Answer {
  const names = ["state", "indices", "text"] as const;
  const { state, indices = [], text = null } = readMembers(value, "answer", names);
  const readIndex = (index: unknown, field: string) =>
    readInteger(index, field, 0, MAX_OPTIONS - 1);
  const sorted = readList(indices, "answer.indices", MAX_OPTIONS, readIndex).sort((a, b) => a - b);
  checkInput(new Set(sorted).size === sorted.length, "answer.indices", "repeats an index");
  const answer = Object.freeze({
    state: readOneOf(state, "answer.state", PERSONS_STATES),
    indices: Object.freeze(sorted),
    text: text === null ? null : readFilledText(text, "answer.text", MAX_LONG_TEXT_BYTES),
  });
  const problem = problemWithState(answer) ?? problemWithChoice(answer, question);
  checkInput(problem === undefined, "answer", problem ?? "");
  return answer;
}

/** Section 4: what each state may hold. */
export function problemWithState({ state, indices, text }: Answer<State>): string | undefined {
  if (state === "answered") {
    return indices.length > 0 || text !== null ? undefined : '"answered" needs an index or text';
  }
  if (text !== null) return `"${state}" takes no text`;
  return state === "timed_out" || indices.length === 0 ? undefined : `"${state}" takes no indices`;
}

/** Section 5, step 8: what the question allows. */
export function problemWithChoice(answer: Answer<State>, question: Question): string | undefined {
  const { state, indices, text } = answer;
  const choices = indices.length + (text === null ? 0 : 1);
  if (indices.some((index) => index >= question.options.length)) return "an index names no option";
  if (text !== null && !question.allow_text) return "the question takes no text";
  if (choices > 1 && !question.multiple) return "the question takes one choice";
  if (state === "timed_out" && (choices > 1 || (indices[0] ?? null) !== question.default)) {
    return "a time-out must take the question's default";
  }
  return undefined;
}

export function readDecision<V extends Verdict>(
  value: unknown,
  verdicts: readonly V[],
): Decision<V> {
  const names = ["verdict", "args", "reason"] as const;
  const { verdict: given, args = null, reason = "" } = readMembers(value, "decision", names);
  const verdict = readOneOf(given, "decision.verdict", verdicts);
  checkInput(args === null || verdict === "approve", "decision.args", 'needs "approve"');
  // Blank text would mean {}, so an empty form field would approve a call with no arguments.
  checkInput(
    typeof args !== "string" || !isBlank(args),
    "decision.args",
    'is blank; leave it out for no edit, or write "{}"',
  );
  return Object.freeze({
    verdict,
    args: args === null ? null : readArguments(args, "decision.args"),
    reason: readText(reason, "decision.reason", MAX_LONG_TEXT_BYTES),
  });
}

/** The digest of the call that this decision lets run, if it lets any. */
export function approvedDigest(call: ToolCall, decision: Decision<Verdict>): Uint8Array | null {
  if (decision.verdict !== "approve") return null;
  return callDigest({ name: call.name, args: decision.args ?? call.args });
}

export function readResponder(value: unknown, field = "responder"): Responder {
  const members = readMembers(value, field, RESPONDER_MEMBERS);
  const { provider, scope, external_id, display_name = "" } = members;
  return Object.freeze({
    provider: readFilledText(provider, `${field}.provider`),
    scope: readText(scope, `${field}.scope`),
    external_id: readFilledText(external_id, `${field}.external_id`),
    display_name: readText(display_name, `${field}.display_name`),
  });
}

export function encodeResponder(responder: Responder): EncodedResponder {
  return [responder.provider, responder.scope, responder.external_id, responder.display_name];
}

export function decodeResponder(encoded: EncodedResponder): Responder {
  const [provider, scope, external_id, display_name] = encoded;
  return Object.freeze({ provider, scope, external_id, display_name });
}
