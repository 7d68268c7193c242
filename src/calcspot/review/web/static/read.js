// One read of one image: what the server last said of it, with the edits that are still on their way.

import { get, persist } from "./api.js";
import { submit, waitingEdits } from "./outbox.js";
import { redraw, state } from "./state.js";

export class Read {
  /** @type {ReadRecord | null} the server's last answer */
  confirmed = null;
  /** @type {string | null} why it gives none */
  refusal = null;

  /** @param {import("./sheet.js").Sheet} sheet */
  constructor(sheet, mode) {
    this.sheet = sheet;
    this.mode = mode;
    this.reader = state.reader;
    this.path = `images/${sheet.id}/reads/${mode}`;
    this.reload();
  }

  fetch() {
    return get(this.path, { reader: this.reader });
  }

  async reload() {
    const before = this.confirmed;
    const isWanted = () => this.sheet.reads.get(this.mode) === this && this.confirmed === before;
    await null; // until the sheet holds this read
    try {
      const answer = await persist(`the annotations of ${this.sheet.label}`, () => this.fetch(), isWanted);
      if (answer && isWanted()) this.accept(answer); // otherwise a save has brought a later one
    } catch (error) {
      this.refusal = error.message;
      redraw();
    }
  }

  accept(answer) {
    Object.assign(this, { confirmed: answer, refusal: null });
    this.sheet.checkFile(answer.sha256);
    redraw();
  }

  isFor({ path, reader }) {
    return path === this.path && reader === this.reader;
  }

  /** The changes that the server has yet to confirm, oldest first. */
  get pending() {
    const own = waitingEdits().filter((edit) => this.isFor(edit) && edit.sha256 === this.confirmed.sha256);
    return own.flatMap(({ changes }) => changes);
  }

  get items() {
    const items = { ...this.confirmed.items };
    for (const { id, after } of this.pending) {
      if (after) items[id] = after;
      else delete items[id];
    }
    return items;
  }

  /** The declaration that would be exported. Only the server can tell that for the consensus. */
  get declaration() {
    const change = this.mode === "own" && this.pending.findLast(({ id }) => id === "verdict");
    return change ? (change.after ?? UNDECLARED) : this.confirmed.declaration;
  }

  /** Each change is `{id, before, after}`. The server refuses them all if any `before` is out of date. */
  change(changes, sha256) {
    const { path, reader, sheet } = this;
    const blind = this.mode === "own" && state.study.blind && !this.confirmed.locked;
    const { title, date } = state.case;
    submit({
      path,
      reader,
      image: [`${sheet.label} of ${title}`, date].filter(Boolean).join(", "),
      sha256,
      blind,
      changes,
    });
  }
}

/** @type {Item} */
export const UNDECLARED = { kind: "verdict", marking: "partial", birads: null, pathology: null };

addEventListener("editanswered", (/** @type {CustomEvent} */ { detail: { edit, answer } }) => {
  for (const read of state.sheets.flatMap(({ reads }) => [...reads.values()])) {
    if (!read.isFor(edit)) continue;
    if (answer) read.accept(answer);
    else read.reload();
  }
});
