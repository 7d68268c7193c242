// One image of a case, with all that the page knows of it. Each part is fetched when first asked for.

import { get, pause, persist } from "./api.js";
import { matchingCamera } from "./camera.js";
import { loadPicture } from "./picture.js";
import { Read, UNDECLARED } from "./read.js";
import { redraw, state } from "./state.js";

const POLL_MS = 400;
/** @type {Marks} */
const PENDING = { status: "pending" };
/** @type {Marks} */
const OF_ANOTHER_IMAGE = { status: "refused", reason: "the result was made from another image than the one shown" };

export class Sheet {
  /** @type {Sheet | null} the same view in the other exam */
  twin = null;
  /** @type {{key: string, doubt: string, affine?: DOMMatrix, greys?: {gain: number, shift: number}} | null} */
  alignment = null; // of the earlier twin with this sheet: see prior.js
  isAligning = false;
  /** @type {import("./picture.js").Picture | null} */
  picture = null;
  /** @type {Promise<unknown> | null} */
  loading = null;
  /** @type {Camera | null} null follows the common fit */
  camera = null;
  voi = 0;
  /** @type {Point[] | null} */
  ruler = null;
  /** @type {Shape | null} the shape being dragged */
  draft = null;
  /** @type {Map<string, {question: string, answer: Marks, isAnswered: boolean}>} by detector */
  results = new Map();
  /** @type {Map<Mode, Read>} */
  reads = new Map();

  /**
   * @param {ImageRecord} image
   * @param {EarlierExam | null} earlierExam Given for an image of the woman's last exam, which is only to look at.
   */
  constructor(image, earlierExam = null) {
    this.describe(image);
    this.earlierExam = earlierExam;
  }

  /** @param {ImageRecord} image */
  describe(image) {
    this.id = image.id;
    this.name = image.name;
    this.side = image.side;
    this.view = image.view;
    this.refusal = image.refusal;
    this.notCounted = image.not_counted;
    this.label = image.label || image.name.split("/").pop();
  }

  /** Its label, and its exam unless that is the open one. */
  get fullLabel() {
    return this.earlierExam ? `${this.label} of the earlier exam, ${this.earlierExam.date}` : this.label;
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
    return (this.loading ??= persist(`the picture of ${this.fullLabel}`, attempt, isWanted)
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

  /** Pan and zoom. The earlier exam's view follows the present one, so that the two stay at one scale. */
  look(camera) {
    this.camera = camera;
    if (this.earlierExam && this.picture && this.twin?.picture) this.twin.camera = this.twinCamera(camera);
    redraw();
  }

  /** The camera that shows the same place in the other exam. */
  twinCamera(camera) {
    const affine = this.earlierExam ? this.twin.alignment?.affine?.inverse() : this.alignment?.affine;
    if (!affine) return matchingCamera(camera, this.picture, this.twin.picture);
    const { x, y } = affine.transformPoint(camera.centre);
    return { centre: { x, y }, zoom: camera.zoom };
  }

  /**
   * What a detector marks at the slider's setting. Its `status` is "pending" until it has run, and the marks of the last
   * setting stay until those of a new one come.
   * @returns {Marks}
   */
  result(source) {
    const question = JSON.stringify(state.sources.get(source));
    if (this.results.get(source)?.question !== question) {
      this.results.set(source, { question, answer: this.results.get(source)?.answer ?? PENDING, isAnswered: false });
      this.poll(source, this.results.get(source));
    }
    const { answer } = this.results.get(source);
    const differs = (fact) => answer[fact] && this.picture && answer[fact] !== this.picture[fact];
    return ["sha256", "width", "height"].some(differs) ? OF_ANOTHER_IMAGE : answer;
  }

  async poll(source, asked) {
    const isLatest = () => this.results.get(source) === asked;
    const isWanted = () => this.isOpen && state.sources.has(source) && isLatest();
    const load = () => get(`images/${this.id}/marks/${source}`, JSON.parse(asked.question));
    const refused = (error) => ({ status: "refused", reason: error.message });
    while (isWanted()) {
      const answer = await persist(`the marks of ${this.fullLabel}`, load, isWanted).catch(refused);
      if (answer && answer.status !== "pending") {
        Object.assign(asked, { answer, isAnswered: true });
        return redraw();
      }
      await pause(POLL_MS);
    }
    if (isLatest()) this.results.delete(source);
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
    const awaitsResult = [...this.results.values()].some(({ isAnswered }) => !isAnswered);
    return !this.refusal && (!this.picture || this.awaitsRead || awaitsResult || this.isAligning);
  }

  get declaration() {
    return this.read?.declaration ?? UNDECLARED;
  }
}
