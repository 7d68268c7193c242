// What a reader can do to a read, with undo and redo.

import { signIn } from "./reader.js";
import { holds, selectedShapes, shapesOf } from "./shapes.js";
import { state, update, warn } from "./state.js";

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
  const isLeaving = state.wantedCase !== state.case.id;
  if (isLeaving || sheets.some(({ refusal, read, picture }) => !refusal && !(read && picture))) {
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

/** One step of the history. `valuesFor(sheet)` gives new values by id, where null deletes. */
function edit(sheets, valuesFor) {
  if (!takesEdits(sheets)) return false;
  const changesTo = (sheet) => {
    const { items } = sheet.read;
    const values = valuesFor(sheet);
    if (items.verdict?.marking === "normal" && Object.values(values).some(isTrue)) {
      values.verdict = { ...items.verdict, marking: items.verdict.kind === "ruling" ? "readers" : "partial" };
    }
    const changes = Object.entries(values).map(([id, after]) => ({ id, before: items[id] ?? null, after }));
    return { read: sheet.read, sha256: sheet.picture.sha256, changes };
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
  for (const { read, sha256, changes } of step) read.change(changes, sha256);
}

function replay(from, to) {
  if (!from.length || !takesEdits(from.at(-1).map(({ read }) => read.sheet))) return;
  const reverse = ({ id, before, after }) => ({ id, before: after, after: before });
  to.push(from.pop().map((part) => ({ ...part, changes: part.changes.map(reverse) })));
  apply(to.at(-1));
}

export const undo = () => replay(history.done, history.undone);
export const redo = () => replay(history.undone, history.done);

/** The item that a shape is, or would become. A box gets at least a pixel of width and height. */
function itemOf({ sheet, annotation, kind, box, origin }) {
  const limits = [sheet.picture.width - 1, sheet.picture.height - 1];
  const isFlat = kind === "box" && (box[0] === box[2] || box[1] === box[3]);
  if (annotation && !isFlat) return annotation;
  const grown = box.map((value, index) => value + (isFlat ? (index < 2 ? -1 : 1) : 0));
  const inside = grown.map((value, index) => Math.min(Math.max(value, 0), limits[index % 2]));
  return { origin, ...annotation, ...place(kind, inside) };
}

/** Change shapes, at most one to a sheet. `valuesFor(shape)` gives pairs of id and value. */
function editShapes(shapes, valuesFor) {
  const shapeOn = new Map(shapes.map((shape) => [shape.sheet, shape]));
  if (shapes.length) edit([...shapeOn.keys()], (sheet) => Object.fromEntries(valuesFor(shapeOn.get(sheet))));
}

const amended = (shape, changes) => [shape.id, { ...itemOf(shape), ...changes }];

export const amend = (shapes, changes) => editShapes(shapes, (shape) => [amended(shape, changes)]);

/** The detector's calcifications that were accepted with a cluster, and so go with it. Drawn points stay. */
function acceptedWith(cluster) {
  if (cluster.kind !== "box") return [];
  const shapes = shapesOf(cluster.sheet);
  const members = new Set(cluster.members?.map(({ id }) => id));
  const others = shapes.filter(({ id, annotation }) => id !== cluster.id && annotation?.box && isTrue(annotation));
  const belongs = ({ id, box }) =>
    members.has(id) || (holds(cluster.box, box) && !others.some((other) => holds(other.box, box)));
  return shapes.filter((shape) => shape.kind === "point" && shape.annotation?.origin && belongs(shape));
}

export const accept = () => amend(selectedShapes(), { rejected: false });

export function acceptWithMembers() {
  editShapes(selectedShapes(), (shape) => {
    const { items } = shape.sheet.read;
    const disputed = shapesOf(shape.sheet).filter(({ kind, status }) => kind === "point" && status === "disputed");
    const members = shape.members ?? disputed.filter(({ box }) => shape.kind === "box" && holds(shape.box, box));
    return [shape, ...members.filter(({ id }) => !items[id])].map((one) => amended(one, { rejected: false }));
  });
}

// A reader's own point is simply deleted. In the consensus only a rejection takes a reader's point out.
export function reject() {
  const takenOut = (point) => (point.finding ? amended(point, { rejected: true }) : [point.id, null]);
  editShapes(selectedShapes(), (shape) => [amended(shape, { rejected: true }), ...acceptedWith(shape).map(takenOut)]);
}

export function remove() {
  const shapes = selectedShapes();
  if (shapes.some(({ finding, item }) => finding && !item)) return reject();
  const stored = (some) => some.filter(({ item }) => item);
  editShapes(stored(shapes), (shape) => stored([shape, ...acceptedWith(shape)]).map(({ id }) => [id, null]));
}

export function add(sheet, kind, box) {
  const id = newId();
  if (edit([sheet], () => ({ [id]: place(kind, box) }))) update({ selection: { sheet, id } });
}

export function declare(sheets, changes) {
  if (!takesEdits(sheets)) return;
  const marked = sheets.find((sheet) => shapesOf(sheet).some(({ annotation }) => isTrue(annotation)));
  if (changes.marking === "normal" && marked) {
    return warn(`${marked.label} has marks, so it is not free of calcifications. Delete or reject them first.`);
  }
  const unset = (sheet) => (state.mode === "consensus" ? NO_RULING : sheet.declaration);
  edit(sheets, (sheet) => ({ verdict: { ...(sheet.read.items.verdict ?? unset(sheet)), ...changes } }));
}

/** Declare the present exam's views on screen. */
export function declareShown(marking) {
  const present = state.layout.flat().filter(({ earlierExam }) => !earlierExam);
  declare(present, { marking });
}

/** Let the consensus follow the readers' declarations again. */
export const dropRuling = (sheet) => edit([sheet], () => ({ verdict: null }));
