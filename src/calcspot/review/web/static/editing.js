// What a reader can do to a read, with undo and redo.

import { signIn } from "./reader.js";
import { selectedShapes, shapesOf } from "./shapes.js";
import { state, update, warn } from "./state.js";

/** @import { Sheet } from "./sheet.js" */

/** @typedef {{sheet: Sheet, sha256: string, changes: Change[]}[]} Step */

/** @type {{done: Step[], undone: Step[]}} */
export const history = { done: [], undone: [] };

export const clearHistory = () => Object.assign(history, { done: [], undone: [] });

export const newId = () => `drawn:${crypto.getRandomValues(new Uint32Array(2)).join("")}`;

export const place = (kind, box) => (kind === "point" ? { kind, x: box[0], y: box[1] } : { kind, box });

const isTrue = (item) => ["point", "box"].includes(item?.kind) && !item.rejected;
const NO_RULING = { kind: "ruling", marking: "readers", birads: "readers", pathology: "readers" };

function refuse(reason) {
  warn(reason);
  return false;
}

/** Whether the read on show takes edits. If not, the reader is told why or asked for a name. */
export function mayEdit() {
  if (!state.reader) signIn();
  if (state.mode === "blind") return refuse("The blind read is locked. Go back to your present read to edit.");
  if (state.mode === "detector") return refuse("An adjudicator has no read of her own. Go back to the consensus.");
  return Boolean(state.reader);
}

/** Whether the reader has these images and their annotations before them. */
export function isReady(sheets) {
  if (state.wantedCase !== state.case.id) {
    return refuse("Nothing was changed: another case is on its way. Click an image or press Escape to stay here.");
  }
  if (sheets.some(({ refusal, read, picture }) => !refusal && !(read && picture))) {
    return refuse("Nothing was changed: the case is still loading.");
  }
  return true;
}

function takesEdits(sheets) {
  if (!mayEdit()) return false;
  if (sheets.some(({ earlierExam }) => earlierExam)) return refuse("Open the earlier exam’s own case to annotate it.");
  if (!isReady(sheets)) return false;
  return !sheets.some(({ read }) => read?.confirmed.withdrawn) || refuse("This read is withdrawn. Restore it to edit.");
}

/**
 * One step of the history. `valuesFor(sheet)` gives pairs of id and new value, in order, where null deletes.
 * @param {Sheet[]} sheets
 */
function edit(sheets, valuesFor) {
  if (!takesEdits(sheets)) return false;
  /** @param {Sheet} sheet */
  const changesTo = (sheet) => {
    const { items } = sheet.read;
    const values = valuesFor(sheet);
    if (items.verdict?.marking === "normal" && values.some(([, value]) => isTrue(value))) {
      values.push(["verdict", { ...items.verdict, marking: items.verdict.kind === "ruling" ? "readers" : "partial" }]);
    }
    const changes = values.map(([id, after]) => {
      const before = items[id] ?? null;
      items[id] = after;
      return { id, before, after };
    });
    return { sheet, sha256: sheet.picture.sha256, changes };
  };
  const step = sheets
    .filter(({ refusal }) => !refusal)
    .map(changesTo)
    .filter(({ changes }) => changes.length);
  if (!step.length) return false;
  Object.assign(history, { done: [...history.done, step], undone: [] });
  apply(step);
  return true;
}

function apply(step) {
  update({ showAnnotations: true });
  for (const { sheet, sha256, changes } of step) sheet.read.change(changes, sha256);
}

function replay(from, to) {
  if (!from.length || !takesEdits(from.at(-1).map(({ sheet }) => sheet))) return;
  const reverse = ({ id, before, after }) => ({ id, before: after, after: before });
  to.push(from.pop().map((part) => ({ ...part, changes: part.changes.map(reverse).reverse() })));
  apply(to.at(-1));
}

export const undo = () => replay(history.done, history.undone);
export const redo = () => replay(history.undone, history.done);

/**
 * The item that a shape is, or would become. A box gets at least a pixel of width and height.
 * @param {Shape} shape
 */
function itemOf({ sheet, annotation, kind, box, origin }) {
  const limits = [sheet.picture.width - 1, sheet.picture.height - 1];
  const isFlat = kind === "box" && (box[0] === box[2] || box[1] === box[3]);
  if (annotation && !isFlat) return annotation;
  const grown = box.map((value, index) => value + (isFlat ? (index < 2 ? -1 : 1) : 0));
  const inside = grown.map((value, index) => Math.min(Math.max(value, 0), limits[index % 2]));
  return { origin, ...annotation, ...place(kind, inside) };
}

/**
 * Change shapes, at most one to a sheet. `valuesFor(shape)` gives pairs of id and value.
 * @param {Shape[]} shapes
 */
function editShapes(shapes, valuesFor) {
  const shapeOn = new Map(shapes.map((shape) => [shape.sheet, shape]));
  if (shapes.length) edit([...shapeOn.keys()], (sheet) => valuesFor(shapeOn.get(sheet)));
  else warn("Nothing was changed: no mark is selected.");
}

/**
 * A point that is changed by itself is no longer part of a box. A decision of the consensus is first taken back, so
 * that making the same one again signs it anew.
 * @param {Shape} shape
 */
function amended(shape, changes) {
  const item = { ...itemOf(shape), ...(shape.kind === "point" && { part_of: null }), ...changes };
  return [...(shape.finding && shape.item ? [[shape.id, null]] : []), [shape.id, item]];
}

export const amend = (shapes, changes) => editShapes(shapes, (shape) => amended(shape, changes));

/**
 * Take back the points that were accepted with a box.
 * @param {Shape} box
 */
const withoutParts = ({ sheet, id }) =>
  Object.entries(sheet.read.items).flatMap(([key, item]) => (item.part_of === id ? [[key, null]] : []));

export const accept = () => amend(selectedShapes(), { rejected: false });

export function acceptWithMembers() {
  editShapes(selectedShapes(), (/** @type {Shape} */ shape) => {
    const { items } = shape.sheet.read;
    const disputed = new Set(shape.finding?.members);
    const members =
      shape.members?.filter(({ id }) => !items[id]) ?? shapesOf(shape.sheet).filter(({ id }) => disputed.has(id));
    const parts = members.flatMap((member) => amended(member, { rejected: false, part_of: shape.id }));
    return [...amended(shape, { rejected: false }), ...parts];
  });
}

export const reject = () =>
  editShapes(selectedShapes(), (shape) => [...amended(shape, { rejected: true }), ...withoutParts(shape)]);

/** In the consensus only a rejection takes out what readers marked. */
export function remove() {
  const shapes = selectedShapes();
  if (shapes.some(({ finding, item }) => finding && !item)) return reject();
  const stored = shapes.filter(({ item }) => item);
  if (stored.length) editShapes(stored, (shape) => [[shape.id, null], ...withoutParts(shape)]);
}

export function add(sheet, kind, box) {
  const id = newId();
  if (edit([sheet], () => [[id, place(kind, box)]])) update({ selection: { sheet, id } });
}

export function declare(sheets, changes) {
  if (!takesEdits(sheets)) return;
  const marked = sheets.find((sheet) => shapesOf(sheet).some(({ annotation }) => isTrue(annotation)));
  if (changes.marking === "normal" && marked) {
    return warn(`${marked.label} has marks, so it is not free of calcifications. Delete or reject them first.`);
  }
  edit(sheets, (sheet) => {
    const isRuling = state.mode === "consensus";
    const before = sheet.read.items.verdict ?? (isRuling ? NO_RULING : sheet.declaration);
    const unruled = Object.fromEntries(Object.keys(changes).map((name) => [name, "readers"]));
    const isRepeated = isRuling && Object.entries(changes).some(([name, value]) => before[name] === value);
    return [...(isRepeated ? [unruled] : []), changes].map((fields) => ["verdict", { ...before, ...fields }]);
  });
}

/** Declare the present exam's views on screen. */
export const declareShown = (marking) => declare(state.layout.flat(), { marking });

/** Let the consensus follow the readers' declarations again. */
export const dropRuling = (sheet) => edit([sheet], () => [["verdict", null]]);
