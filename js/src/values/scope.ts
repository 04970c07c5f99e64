// Section 13: the calls that a grant allows.

import { byUtf8, fitsUtf8, toUtf8 } from "../encoding/bytes.js";
import { digest, sha256 } from "../encoding/digest.js";
import { checkInput } from "../errors.js";
import {
  MAX_FREE_ARGUMENTS,
  MAX_GRANT_SECONDS,
  MAX_ID_BYTES,
  MAX_SCOPE_ARGS_BYTES,
  MAX_SCOPE_WORDS,
} from "../limits.js";
import { excerpt } from "../printable.js";
import { type Arguments, parseArgs, readArguments } from "./arguments.js";
import {
  readBoolean,
  readFilledText,
  readInteger,
  readList,
  readMembers,
  readText,
} from "./input.js";
import type { Given } from "./request.js";

/** A set of calls of one tool in one conversation. */
export interface Scope {
  readonly conversation_id: string;
  readonly tool: string;
  /** The arguments that every call has, as canonical JSON text. */
  readonly args: string;
  /** The names of arguments that may have any value, or be absent. */
  readonly any: readonly string[];
  /** The name of an argument that holds a shell line. The scope is for one command in that line. */
  readonly command: string | null;
  readonly words: readonly string[];
  /** Whether the command may have further words after `words`. */
  readonly prefix: boolean;
  /** The working folder, or null if the calls' host gives none. */
  readonly folder: string | null;
  readonly tenant_id: string;
}
export type ScopeInput = Given<Omit<Scope, "args">, "conversation_id" | "tool"> & {
  readonly args: Arguments;
};

/** A frozen copy with the defaults filled in, and with `any` as it is hashed. */
export function readScope(value: unknown): Scope {
  const {
    conversation_id,
    tool,
    args,
    any = [],
    command = null,
    words = [],
    prefix = false,
    folder = null,
    tenant_id = "",
  } = readMembers(value, "scope", [
    "conversation_id",
    "tool",
    "args",
    "any",
    "command",
    "words",
    "prefix",
    "folder",
    "tenant_id",
  ]);
  const free = new Set(readList(any, "scope.any", MAX_FREE_ARGUMENTS, readText));
  const scope = Object.freeze({
    conversation_id: readFilledText(conversation_id, "scope.conversation_id", MAX_ID_BYTES),
    tool: readFilledText(tool, "scope.tool"),
    args: readFixedArguments(args),
    any: Object.freeze([...free].sort(byUtf8)),
    command: command === null ? null : readText(command, "scope.command"),
    words: Object.freeze(readList(words, "scope.words", MAX_SCOPE_WORDS, readText)),
    prefix: readBoolean(prefix, "scope.prefix"),
    folder: folder === null ? null : readFilledText(folder, "scope.folder"),
    tenant_id: readText(tenant_id, "scope.tenant_id", MAX_ID_BYTES),
  });
  checkCommand(scope);
  checkNames(scope);
  return scope;
}

export function digestOfScope(scope: Scope): Uint8Array {
  return digest(
    "grant-scope",
    scope.tenant_id,
    scope.conversation_id,
    scope.tool,
    sha256(toUtf8(scope.args)),
    scope.any,
    scope.command,
    scope.words,
    scope.prefix,
    scope.folder,
  );
}

/** The lifetime that a person gave to a grant. */
export function readGrantSeconds(value: unknown): number {
  return readInteger(value, "seconds", 1, MAX_GRANT_SECONDS);
}

function readFixedArguments(value: unknown): string {
  const args = readArguments(value, "scope.args");
  const fits = fitsUtf8(args, MAX_SCOPE_ARGS_BYTES);
  checkInput(fits, "scope.args", "is over 64 KiB in canonical form");
  return args;
}

function checkCommand({ command, words, prefix }: Scope): void {
  if (command === null) {
    checkInput(words.length === 0, "scope.words", "needs a command");
    checkInput(!prefix, "scope.prefix", "needs a command");
  } else {
    checkInput(words.length > 0, "scope.command", "needs words");
  }
}

function checkNames({ args, any, command }: Scope): void {
  const taken = new Set(Object.keys(parseArgs(args)));
  for (const name of command === null ? any : [...any, command]) {
    const problem = `names "${excerpt(name)}" in more than one of args, any and command`;
    checkInput(!taken.has(name), "scope", problem);
    taken.add(name);
  }
}
