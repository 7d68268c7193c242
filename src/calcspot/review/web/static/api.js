// Calls to the server. Addresses are relative, so they carry the token of the page's base.

import { redraw, state, update } from "./state.js";

export const RETRY_MS = 1500;
export const QUICK_MS = 5000; // the wait for an answer that takes the server no work
const LOAD_MS = 30_000;

/** The server answered, and said no. Any other error is worth another try. */
export class Refusal extends Error {}

export const addressOf = (path, query) => `api/${path}?${new URLSearchParams({ reader: state.reader, ...query })}`;

/** `limitMs` bounds the wait for the answer to begin, so a large picture may take longer over a slow link. */
async function call(path, query, { limitMs = LOAD_MS, ...options } = {}) {
  const abort = new AbortController();
  const timer = limitMs && setTimeout(() => abort.abort(), limitMs);
  const response = await fetch(addressOf(path, query), { ...options, signal: abort.signal })
    .catch(() => {
      throw new Error("the server does not answer");
    })
    .finally(() => clearTimeout(timer));
  if (response.ok) return response;
  if (response.status === 401) {
    update({ tokenExpired: true });
    throw new Error("the server was started again");
  }
  const { detail } = await response.json().catch(() => ({}));
  if (typeof detail === "string" && response.status < 500) throw new Refusal(detail);
  throw new Error(detail ?? `the server answered ${response.status}`);
}

export const get = async (path, query, options) => (await call(path, query, options)).json();

export const getBytes = async (path, query) => (await call(path, query)).arrayBuffer();

export async function post(path, body, query, options) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await call(path, query, { ...request, ...options })).json();
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Try `load` until it works or is refused, and say so meanwhile. It gives null once `isWanted()` is false. */
export async function persist(what, load, isWanted = () => true) {
  const attempt = Symbol(what);
  try {
    while (isWanted()) {
      try {
        return await load();
      } catch (error) {
        if (error instanceof Refusal) throw error;
        update({ failedLoads: state.failedLoads.set(attempt, `Cannot load ${what}: ${error.message}.`) });
        await pause(RETRY_MS);
      }
    }
    return null;
  } finally {
    if (state.failedLoads.delete(attempt)) redraw();
  }
}

/** The answer to a question that keeps changing. An answer to an earlier question is never given. */
export class LatestAnswer {
  constructor(what, options = {}) {
    this.what = what;
    this.options = options;
    this.forget();
  }

  forget() {
    this.question = null;
    this.answer = null;
  }

  /** Null until the answer has come, and `{refusal}` if the server gives none. */
  to(path, query) {
    const question = JSON.stringify([path, query, state.reader]);
    if (question === this.question) return this.answer;
    Object.assign(this, { question, answer: null });
    const isWanted = () => this.question === question;
    persist(this.what, () => get(path, query, this.options), isWanted)
      .catch((error) => ({ refusal: error.message }))
      .then((answer) => {
        if (isWanted()) this.answer = answer;
        redraw();
      });
    return null;
  }
}
