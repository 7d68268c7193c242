// Edits on their way to the server. Each is also in the browser's storage until the server confirms it, so it outlives
// its tab. Every tab sends every edit, oldest first; the server knows one that comes twice by its id.

import { pause, post, QUICK_MS, RETRY_MS, Refusal } from "./api.js";
import { redraw, state, update, warn } from "./state.js";

/**
 * @typedef {object} Edit
 * @property {string} id
 * @property {string} path
 * @property {string} reader
 * @property {string} image In words.
 * @property {string} sha256
 * @property {boolean} blind
 * @property {Change[]} changes
 * @property {string | null} [refusal] Why the server refused it.
 * @property {boolean} [overwrite] Whether it prevails over what was saved since it was made.
 */

/** @type {Map<string, Edit>} */
const edits = new Map();
let sending = null;

const prefix = () => `edit:${state.study.id}:`;
const inOrder = () => [...edits.values()].sort((a, b) => (a.id < b.id ? -1 : 1));

const unsent = () => inOrder().filter(({ refusal }) => !refusal);
const isMine = ({ reader }) => reader === state.reader;

// A reader is shown only her own. Those of a reader who has left are still sent, or wait for her if they are refused.
export const waitingEdits = () => unsent().filter(isMine);
export const refusedEdits = () => inOrder().filter((edit) => edit.refusal && isMine(edit));
export const unsavedCount = () => edits.size;

function keep(edit) {
  edits.set(edit.id, edit);
  try {
    localStorage.setItem(prefix() + edit.id, JSON.stringify(edit));
  } catch {
    update({ storageFull: true });
  }
}

function drop({ id }) {
  edits.delete(id);
  localStorage.removeItem(prefix() + id);
}

export function submit(edit) {
  const time = Math.max(Date.now(), ...[...edits.keys()].map((id) => parseInt(id, 10) + 1));
  keep({ ...edit, id: `${time}-${crypto.getRandomValues(new Uint32Array(2)).join("")}` });
  send();
}

/** Take up what closed or open tabs have left, and resolve once nothing waits. */
export function allSaved() {
  for (const [key, text] of Object.entries(localStorage)) if (key.startsWith(prefix())) adopt(text);
  return send();
}

function adopt(text) {
  const edit = JSON.parse(text);
  edits.set(edit.id, edit);
}

export function retryRefused() {
  for (const edit of refusedEdits()) keep({ ...edit, refusal: null, overwrite: true });
  send();
}

export function discardRefused() {
  refusedEdits().forEach(drop);
  redraw();
}

function send() {
  redraw();
  return (sending ??= sendAll());
}

async function sendAll() {
  await null; // so that `sending` is set before it can be cleared
  while (unsent().length) await deliver(unsent()[0]);
  sending = null;
  update({ saveFailure: "", storageFull: state.storageFull && edits.size > 0 });
}

/** @param {Edit} edit */
async function deliver(edit) {
  const { id, path, reader, sha256, changes, overwrite } = edit;
  let answer = null;
  try {
    answer = await post(path, { id, sha256, changes, overwrite }, { reader }, { limitMs: QUICK_MS });
    drop(edit);
  } catch (error) {
    if (!(error instanceof Refusal)) {
      update({ saveFailure: error.message });
      return pause(RETRY_MS);
    }
    keep({ ...edit, refusal: error.message });
  }
  if (isMine(edit) && edit.blind && answer?.saved_after_lock) {
    warn(`${edit.image} had been locked in another tab. Your edit is saved, but is not part of the blind read.`);
  }
  dispatchEvent(new CustomEvent("editanswered", { detail: { edit, answer } }));
  update({ saveFailure: "" });
}

addEventListener("storage", ({ key, newValue }) => {
  if (!state.study || !key?.startsWith(prefix())) return;
  const id = key.slice(prefix().length);
  if (newValue) adopt(newValue);
  else if (edits.get(id)?.refusal) edits.delete(id);
  send();
});

addEventListener("beforeunload", (event) => (unsent().length || state.storageFull) && event.preventDefault());
