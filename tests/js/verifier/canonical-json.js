// Section 3. JSON.parse rounds big integers and hides repeated keys, so this works from a syntax
// tree, which keeps every key and the source text of every number.

import { parseTree, printParseErrorCode, visit } from "jsonc-parser";
import { MAX_ARGS_BYTES, MAX_ARGS_DEPTH, MAX_INTEGER_DIGITS } from "./limits.js";
import { isText } from "./notation.js";
import { checkInput } from "./refusal.js";

export function canonicalJson(source) {
  checkInput(isText(source, MAX_ARGS_BYTES), "arguments must be text of at most 8 MiB");
  if (!/[^ \t\n\r]/.test(source)) return "{}";
  checkSyntaxAndDepth(source);
  const root = parseTree(source);
  checkInput(root.type === "object", "arguments must be a JSON object");
  const canonical = write(root, source);
  checkInput(isText(canonical, MAX_ARGS_BYTES), "canonical arguments are over 8 MiB");
  return canonical;
}

/** A pass of its own, as parseTree forgives errors and recurses without limit. */
function checkSyntaxAndDepth(source) {
  let depth = 0;
  const enter = () => checkInput(++depth <= MAX_ARGS_DEPTH, `over ${MAX_ARGS_DEPTH} levels`);
  const leave = () => void depth--;
  const visitor = {
    onObjectBegin: enter,
    onArrayBegin: enter,
    onObjectEnd: leave,
    onArrayEnd: leave,
    onError: (error, offset) => checkInput(false, `${printParseErrorCode(error)} at ${offset}`),
  };
  visit(source, visitor, { disallowComments: true, allowTrailingComma: false });
}

function write(node, source) {
  switch (node.type) {
    case "object":
      return writeObject(node, source);
    case "array":
      return `[${node.children.map((child) => write(child, source)).join(",")}]`;
    case "string":
      return writeString(node.value);
    case "number":
      return writeNumber(source.slice(node.offset, node.offset + node.length));
    default:
      return JSON.stringify(node.value);
  }
}

function writeObject(node, source) {
  const members = new Map(node.children.map(({ children: [key, value] }) => [key.value, value]));
  checkInput(members.size === node.children.length, "a key is repeated");
  // The default sort compares UTF-16 code units, as RFC 8785 asks.
  const keys = [...members.keys()].sort();
  return `{${keys.map((key) => `${writeString(key)}:${write(members.get(key), source)}`).join(",")}}`;
}

// RFC 8785 defines its strings and doubles as what JSON.stringify writes.
function writeString(value) {
  checkInput(value.isWellFormed(), "a string holds a lone surrogate");
  return JSON.stringify(value);
}

function writeNumber(literal) {
  if (/[.eE]/.test(literal)) {
    const double = Number(literal);
    checkInput(Number.isFinite(double), "a number overflows a double");
    return JSON.stringify(double);
  }
  const digits = literal.replace("-", "").length;
  checkInput(digits <= MAX_INTEGER_DIGITS, `an integer has over ${MAX_INTEGER_DIGITS} digits`);
  return literal === "-0" ? "0" : literal;
}
