// Signing in and out, and a person's passkeys.

import { withStorage } from "./draft.js";
import { all, byId, leave, main, run, state } from "./page.js";
import { create, sign } from "./passkeys.js";
import { base, post } from "./talk.js";

const { page } = main.dataset;
const secret = page === "invitation" || page === "welcome" ? location.hash.slice(1) : "";
const only = (id) => ({ allowCredentials: [{ type: "public-key", id }] });
const USED = 409;

async function signIn(narrowed) {
  const { ticket, options } = await post(`${base}/sign-in/begin`);
  await post(`${base}/sign-in`, { ticket, reply: await sign({ ...options, ...narrowed }) });
}

async function enrol() {
  const { ticket, options, create: wanted } = await post(`${base}/enrol/begin`, { invitation: secret });
  state.created ??= await create(wanted); // It is kept until it has proved itself.
  const reply = await sign({ ...options, ...only(state.created.id) });
  await post(`${base}/enrol`, { invitation: secret, ticket, attestation_object: state.created.attestationObject, reply });
}

const actions = {
  async signIn() {
    await signIn().catch((problem) => {
      if (!problem.outdated) throw problem; // Otherwise another tab has signed in.
    });
    await leave(() => location.reload());
  },

  async signOut() {
    await post(`${base}/sign-out`);
    withStorage((storage) => storage.clear());
    await leave(() => location.assign(`${base}/`));
  },

  async enrol() {
    // If the inbox's answer was lost, the passkey is enrolled already.
    await enrol().catch(async (problem) => {
      if (problem.outdated && state.created) return;
      if (problem.status !== USED || !state.created) throw problem;
      await signIn(only(state.created.id));
    });
    await leave(() => location.replace(`${base}/account?enrolled`));
  },

  async removePasskey(button) {
    await post(`${base}/passkeys/remove`, { id: button.dataset.passkey });
    await leave(() => location.replace(`${base}/account`));
  },

  async copy() {
    await navigator.clipboard.writeText(byId("entry").textContent);
    state.copied = true;
  },
};

const arrivals = {
  async invitation() {
    try {
      const { user } = (await post(`${base}/enrol/begin`, { invitation: secret })).create;
      state.invited = user.displayName === user.name ? user.name : `${user.displayName} (${user.name})`;
    } catch (problem) {
      state.isUsed = problem.status === USED;
      throw problem;
    }
  },

  async welcome() {
    await post(`${base}/welcome`, { secret });
    await leave(() => location.replace(`${base}/`));
  },
};

function draw() {
  if (byId("invited")) byId("invited").textContent = state.invited ?? "";
  for (const part of all("[data-invited]")) part.hidden = !state.invited;
  for (const part of all("[data-used]")) part.hidden = !state.isUsed;
  for (const part of all("[data-arriving]")) part.hidden = Boolean(state.refusal);
  if (state.created) byId("enrol").textContent = "Confirm your passkey";
  if (state.copied) byId("copy").textContent = "Copied";
}

function start() {
  if (!arrivals[page]) return;
  addEventListener("hashchange", () => location.reload());
  run(arrivals[page]);
}

export default { start, draw, actions, isStill: page in arrivals };
