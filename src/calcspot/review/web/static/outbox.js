// Edits on their way to the server. Each is also in the browser's storage until the server confirms it, so it outlives
// its tab. Every tab sends every edit, oldest first; the server knows one that comes twice by its id.

import { QUICK_MS, RETRY_MS, Refusal, pause, post } from "./api.js";
import { redraw, state, update, warn } from "./state.js";

/** By id. An edit is `{id, path, reader, image, sha256, blind, changes}`, with a `refusal` once it has been refused. */
const edits = new Map();
let sending = null;

const prefix = () => `edit:${state.study.id}:`;
const inOrder = () => [...edits.values()].sort((a, b) => (a.id < b.id ? -1 : 1));

export const waitingEdits = () => inOrder().filter(({ refusal }) => !refusal);
export const refusedEdits = () => inOrder().filter(({ refusal }) => refusal);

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
  const time = Math.max(Date.now(), ...[...edits.keys()].map((id) => parseInt(id) + 1));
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
  for (const edit of refusedEdits()) keep({ ...edit, refusal: null });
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
  while (waitingEdits().length) await deliver(waitingEdits()[0]);
  sending = null;
  update({ saveFailure: "", storageFull: false });
}

async function deliver(edit) {
  const { id, path, reader, sha256, changes } = edit;
  let answer = null;
  try {
    answer = await post(path, { id, sha256, changes }, { reader }, { limitMs: QUICK_MS });
    drop(edit);
  } catch (error) {
    if (!(error instanceof Refusal)) {
      update({ saveFailure: error.message });
      return pause(RETRY_MS);
    }
    keep({ ...edit, refusal: error.message });
  }
  if (edit.blind && answer?.saved_after_lock) {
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

addEventListener("beforeunload", (event) => waitingEdits().length && event.preventDefault());
