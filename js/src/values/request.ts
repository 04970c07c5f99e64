// Sections 2 and 12: what is asked, and where. Each reader gives a frozen copy with the defaults
// filled in, and only such a copy has a digest.

import { bytesToHex } from "@noble/hashes/utils.js";
import { toUtf8 } from "../encoding/bytes.js";
import { digest, sha256 } from "../encoding/digest.js";
import { checkInput } from "../errors.js";
import { MAX_ID_BYTES, MAX_LONG_TEXT_BYTES, MAX_OPTIONS } from "../limits.js";
import { type Arguments, readArguments } from "./arguments.js";
import {
  readBoolean,
  readFilledText,
  readInteger,
  readList,
  readMembers,
  readText,
} from "./input.js";

/** `T` as a caller may give it: only the members `Needed` cannot be left out. */
export type Given<T, Needed extends keyof T> = Pick<T, Needed> & {
  readonly [Name in Exclude<keyof T, Needed>]?: T[Name] | undefined;
};

/** The place of one request in a conversation. */
export interface Occurrence {
  readonly conversation_id: string;
  readonly turn_id: string;
  readonly call_id: string;
  readonly index: number;
  readonly tenant_id: string;
}
export type OccurrenceInput = Given<Occurrence, "conversation_id" | "turn_id" | "call_id">;

export interface Option {
  readonly label: string;
  readonly description: string;
}

export interface Question {
  readonly prompt: string;
  readonly options: readonly Option[];
  readonly key: string;
  readonly header: string;
  readonly multiple: boolean;
  readonly allow_text: boolean;
  /** The index of the option that is taken on a time-out. */
  readonly default: number | null;
}
export type QuestionInput = Given<Omit<Question, "options">, "prompt"> & {
  readonly options?: readonly (string | Given<Option, "label">)[] | undefined;
};

export interface ToolCall {
  readonly name: string;
  /** Canonical JSON text. `parseArgs` reads it without rounding. */
  readonly args: string;
}
export interface ToolCallInput {
  readonly name: string;
  readonly args: Arguments;
}

/**
 * The printable id of an occurrence, in lower-case hex.
 * @throws InvalidInputError
 */
export function occurrenceId(occurrence: OccurrenceInput): string {
  return bytesToHex(occurrenceDigest(readOccurrence(occurrence)));
}

export function readOccurrence(value: unknown): Occurrence {
  const names = ["conversation_id", "turn_id", "call_id", "index", "tenant_id"] as const;
  const members = readMembers(value, "occurrence", names);
  const { conversation_id, turn_id, call_id, index = 0, tenant_id = "" } = members;
  return Object.freeze({
    conversation_id: readFilledText(conversation_id, "occurrence.conversation_id", MAX_ID_BYTES),
    turn_id: readFilledText(turn_id, "occurrence.turn_id", MAX_ID_BYTES),
    call_id: readFilledText(call_id, "occurrence.call_id", MAX_ID_BYTES),
    index: readInteger(index, "occurrence.index", 0, 2 ** 32 - 1),
    tenant_id: readText(tenant_id, "occurrence.tenant_id", MAX_ID_BYTES),
  });
}

export function occurrenceDigest(at: Occurrence): Uint8Array {
  return digest("occurrence", at.tenant_id, at.conversation_id, at.turn_id, at.call_id, at.index);
}

export function readQuestion(value: unknown): Question {
  const names = [
    "prompt",
    "options",
    "key",
    "header",
    "multiple",
    "allow_text",
    "default",
  ] as const;
  const {
    prompt,
    options: givenOptions = [],
    key = "",
    header = "",
    multiple = false,
    allow_text = false,
    default: index = null,
  } = readMembers(value, "question", names);
  const options = readList(givenOptions, "question.options", MAX_OPTIONS, readOption);
  const hasOptions = options.length > 0;
  checkInput(hasOptions || multiple !== true, "question.multiple", "needs options");
  checkInput(hasOptions || index === null, "question.default", "needs options");
  return Object.freeze({
    prompt: readFilledText(prompt, "question.prompt", MAX_LONG_TEXT_BYTES),
    options: Object.freeze(options),
    key: readText(key, "question.key"),
    header: readText(header, "question.header"),
    multiple: readBoolean(multiple, "question.multiple"),
    allow_text: readBoolean(allow_text, "question.allow_text") || !hasOptions,
    default: index === null ? null : readInteger(index, "question.default", 0, options.length - 1),
  });
}

function readOption(value: unknown, field: string): Option {
  const option = typeof value === "string" ? { label: value } : value;
  const { label, description = "" } = readMembers(option, field, ["label", "description"]);
  return Object.freeze({
    label: readFilledText(label, `${field}.label`),
    description: readText(description, `${field}.description`),
  });
}

export function questionDigest(question: Question): Uint8Array {
  return digest(
    "question",
    question.key,
    question.header,
    question.prompt,
    question.options.map((option) => [option.label, option.description]),
    question.multiple,
    question.allow_text,
    question.default,
  );
}

/** `exact` is that of `readArguments`. */
export function readCall(value: unknown, field = "call", exact = false): ToolCall {
  const { name, args } = readMembers(value, field, ["name", "args"]);
  return Object.freeze({
    name: readFilledText(name, `${field}.name`),
    args: readArguments(args, `${field}.args`, exact),
  });
}

export function callDigest(call: ToolCall): Uint8Array {
  return digest("tool-call", call.name, sha256(toUtf8(call.args)));
}
