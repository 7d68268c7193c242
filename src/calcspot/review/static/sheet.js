// One image of a case, with all that the page knows of it. Each part is fetched when first asked for.

import { get, pause } from "./api.js";
import { loadPicture } from "./picture.js";
import { Read } from "./read.js";
import { redraw, state } from "./state.js";

const POLL_MS = 400;
const OF_ANOTHER_IMAGE = { status: "refused", reason: "the result was made from another image than the one shown" };
const NO_VERDICT = { kind: "verdict", marking: "partial", birads: null, pathology: null };

export class Sheet {
  constructor({ id, name, label, refusal }) {
    Object.assign(this, { id, name, refusal, label: label || name.split("/").pop() });
    this.picture = null;
    this.camera = null; // null follows the common fit
    this.voi = 0;
    this.ruler = null;
    this.draft = null; // the shape being dragged
    this.forget();
  }

  /** Drop what depends on the reader, or on whether the case is locked. */
  forget() {
    this.results = new Map();
    this.reads = new Map();
  }

  load() {
    if (this.refusal) return Promise.resolve();
    return (this.loading ??= loadPicture(this.id)
      .then(
        (picture) => (this.picture = picture),
        (error) => (this.refusal = error.message),
      )
      .finally(redraw));
  }

  /** What a detector made of the image: its `status` is "pending" until it has run. */
  result(source) {
    if (!this.results.has(source)) {
      this.results.set(source, { status: "pending" });
      this.poll(source, this.results);
    }
    const result = this.results.get(source);
    const differs = (fact) => result[fact] && this.picture && result[fact] !== this.picture[fact];
    return ["sha256", "width", "height"].some(differs) ? OF_ANOTHER_IMAGE : result;
  }

  async poll(source, results) {
    while (state.sheets.includes(this) && state.sources.has(source)) {
      const failed = (error) => ({ status: "failed", reason: error.message });
      const result = await get(`images/${this.id}/marks/${source}`).catch(failed);
      if (result.status !== "pending") {
        results.set(source, result);
        return redraw();
      }
      await pause(POLL_MS);
    }
    results.delete(source);
  }

  /** The read on show, once it has come. */
  get read() {
    if (this.refusal || (!state.reader && state.mode !== "consensus")) return null;
    if (!this.reads.has(state.mode)) this.reads.set(state.mode, new Read(this.id, state.mode));
    const read = this.reads.get(state.mode);
    return read.confirmed && read;
  }

  /** Whether its picture, its read or a detector's result is still to come. */
  get isLoading() {
    const awaited = [...this.reads.values()].some(({ confirmed }) => !confirmed);
    return (
      !this.refusal &&
      (!this.picture || awaited || [...this.results.values()].some(({ status }) => status === "pending"))
    );
  }

  get verdict() {
    return this.read?.items.verdict ?? this.read?.confirmed.consensus?.verdict ?? NO_VERDICT;
  }
}
