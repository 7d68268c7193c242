// One image of a case, with all that the page knows of it. Each part is fetched when first asked for.

import { get, pause, persist } from "./api.js";
import { matchingCamera } from "./camera.js";
import { loadPicture } from "./picture.js";
import { Read, UNDECLARED } from "./read.js";
import { redraw, state } from "./state.js";

const POLL_MS = 400;
const OF_ANOTHER_IMAGE = { status: "refused", reason: "the result was made from another image than the one shown" };

export class Sheet {
  /** `earlierExam` is given for an image of the woman's last exam, which is only to look at. */
  constructor(image, earlierExam = null) {
    this.describe(image);
    this.earlierExam = earlierExam;
    this.twin = null; // the same view in the other exam
    this.picture = null;
    this.camera = null; // null follows the common fit
    this.voi = 0;
    this.ruler = null;
    this.draft = null; // the shape being dragged
    this.forget();
  }

  describe({ id, name, label, side, view, refusal, not_counted: notCounted }) {
    Object.assign(this, { id, name, side, view, refusal, notCounted, label: label || name.split("/").pop() });
  }

  /** Drop what depends on the reader, or on whether the case is locked. */
  forget() {
    this.results = new Map();
    this.reads = new Map();
  }

  get isOpen() {
    return state.sheets.includes(this) || state.earlierSheets.includes(this);
  }

  /** A picture that is loaded ahead is given up at its first failure, and tried again when its case opens. */
  load() {
    if (this.refusal || this.picture) return Promise.resolve();
    let tried = false;
    const isWanted = () => !tried || this.isOpen;
    const attempt = () => loadPicture(this.id).finally(() => (tried = true));
    return (this.loading ??= persist(`the picture of ${this.label}`, attempt, isWanted)
      .then(
        (picture) => (this.picture = picture),
        (error) => (this.refusal = error.message),
      )
      .finally(() => {
        this.loading = null;
        redraw();
      }));
  }

  /** Show the file anew if it has been replaced, so that no mark is drawn on or judged by the old picture. */
  checkFile(sha256) {
    if (!this.picture || this.picture.sha256 === sha256) return;
    Object.assign(this, { picture: null, camera: null, ruler: null, voi: 0, results: new Map() });
    this.load();
  }

  /** Pan and zoom. The other exam's view follows, so that the two stay at one scale. */
  look(camera) {
    const { twin } = this;
    this.camera = camera;
    if (twin?.picture && state.layout.flat().includes(twin)) {
      twin.camera = matchingCamera(camera, this.picture, twin.picture);
    }
    redraw();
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
    const isWanted = () => this.isOpen && state.sources.has(source) && this.results === results;
    const load = () => get(`images/${this.id}/marks/${source}`);
    const refused = (error) => ({ status: "refused", reason: error.message });
    while (isWanted()) {
      const result = await persist(`the marks of ${this.label}`, load, isWanted).catch(refused);
      if (result && result.status !== "pending") {
        results.set(source, result);
        return redraw();
      }
      await pause(POLL_MS);
    }
    results.delete(source);
    redraw();
  }

  /** The read on show, whether or not it has come. Null if there is none to show. */
  get wantedRead() {
    const { mode, reader } = state;
    if (this.refusal || this.earlierExam || mode === "detector" || (!reader && mode !== "consensus")) return null;
    if (!this.reads.has(mode)) this.reads.set(mode, new Read(this, mode));
    return this.reads.get(mode);
  }

  /** The read on show, once it has come. */
  get read() {
    const read = this.wantedRead;
    const isOfPicture = !this.picture || this.picture.sha256 === read?.confirmed?.sha256;
    return read?.confirmed && isOfPicture ? read : null;
  }

  get awaitsRead() {
    return Boolean(this.wantedRead) && !this.read;
  }

  /** Whether its picture, its read or a detector's result is still to come. */
  get isLoading() {
    const awaitsResult = [...this.results.values()].some(({ status }) => status === "pending");
    return !this.refusal && (!this.picture || this.awaitsRead || awaitsResult);
  }

  get declaration() {
    return this.read?.declaration ?? UNDECLARED;
  }
}
