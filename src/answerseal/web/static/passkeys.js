// Asking the person's device to make a passkey, or to sign with one.

import { Problem } from "./talk.js";

const decode = (text) =>
  Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const encode = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes)))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
const decodeIds = (credentials = []) => credentials.map((each) => ({ ...each, id: decode(each.id) }));

// Browsers give one error for a refusal, a missing passkey and a key without a PIN, on purpose.
// So the message names each cause that the page cannot rule out.
async function explain(error, otherCause) {
  if (error.name === "InvalidStateError") {
    return new Problem("This device already has your passkey", "Use another to add one.", 400);
  }
  if (error.name !== "NotAllowedError" && error.name !== "ConstraintError") {
    return new Problem("The passkey was not used", `${error.message} Nothing was sent.`, 400);
  }
  const canVerify = await PublicKeyCredential.isUserVerifyingPlatformAuthenticatorAvailable?.();
  const causes = [
    otherCause,
    canVerify
      ? "A passkey must check your PIN, face or fingerprint."
      : "This device has no PIN or fingerprint check of its own. Use a phone, or a security key that has a PIN set.",
    "Or else the prompt was cancelled, or took too long. Nothing was sent.",
  ];
  return new Problem("The passkey was not used", causes.filter(Boolean).join(" "), 400);
}

async function use(method, options, { signal, otherCause } = {}) {
  if (!window.PublicKeyCredential) throw new Problem("This browser cannot use passkeys", "", 400);
  const publicKey = { ...options, challenge: decode(options.challenge) };
  try {
    return await navigator.credentials[method]({ publicKey, signal });
  } catch (error) {
    throw await explain(error, otherCause);
  }
}

export async function create(options) {
  const user = { ...options.user, id: decode(options.user.id) };
  const excludeCredentials = decodeIds(options.excludeCredentials);
  const { rawId, response } = await use("create", { ...options, user, excludeCredentials });
  return { id: encode(rawId), attestationObject: encode(response.attestationObject) };
}

export async function sign(options, settings) {
  const allowCredentials = decodeIds(options.allowCredentials);
  const { rawId, response } = await use("get", { ...options, allowCredentials }, settings);
  const parts = ["authenticatorData", "clientDataJSON", "signature"];
  return {
    id: encode(rawId),
    response: Object.fromEntries(parts.map((name) => [name, encode(response[name])])),
  };
}
