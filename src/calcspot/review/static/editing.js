// What a reader can do to a read, with undo and redo.

import { signIn } from "./reader.js";
import { selectedShape } from "./shapes.js";
import { state, update, warn } from "./state.js";

export const history = { done: [], undone: [] };

export const clearHistory = () => Object.assign(history, { done: [], undone: [] });

export const newId = () => `drawn:${crypto.getRandomValues(new Uint32Array(2)).join("")}`;

export const place = (kind, box) => (kind === "point" ? { kind, x: box[0], y: box[1] } : { kind, box });

const isTrue = (item) => item && item.kind !== "verdict" && !item.rejected;

/** Whether the read on show takes edits. If not, the reader is told why or asked for a name. */
export function mayEdit() {
  if (!state.reader) signIn();
  else if (state.mode === "blind") warn("The blind read is locked. Go back to your present read to edit.");
  return Boolean(state.reader) && state.mode !== "blind";
}

/** One step of the history: for each sheet, new values by id. Null deletes. */
function edit(valuesBySheet) {
  if (!mayEdit()) return;
  const shown = valuesBySheet.filter(([sheet]) => !sheet.refusal);
  if (shown.some(([sheet]) => !sheet.read || !sheet.picture))
    return warn("Nothing was changed: the case is still loading.");
  const step = shown.map(([sheet, values]) => {
    const { read, verdict } = sheet;
    if (read.items.verdict?.marking === "normal" && Object.values(values).some(isTrue)) {
      values = { ...values, verdict: { ...verdict, marking: "partial" } };
    }
    return {
      read,
      changes: Object.entries(values).map(([id, after]) => ({ id, before: read.items[id] ?? null, after })),
    };
  });
  if (!step.length) return;
  Object.assign(history, { done: [...history.done, step], undone: [] });
  state.showAnnotations = true;
  for (const { read, changes } of step) read.change(changes);
}

function replay(from, to) {
  const reverse = ({ id, before, after }) => ({ id, before: after, after: before });
  const step = from.pop()?.map(({ read, changes }) => ({ read, changes: changes.map(reverse) }));
  if (!step) return;
  to.push(step);
  for (const { read, changes } of step) read.change(changes);
}

export const undo = () => replay(history.done, history.undone);
export const redo = () => replay(history.undone, history.done);

/** The item that a shape is, or would become. */
function itemOf({ sheet, item, finding, kind, box, origin }) {
  const limits = [sheet.picture.width - 1, sheet.picture.height - 1];
  const inside = box.map((value, index) => Math.min(Math.max(value, 0), limits[index % 2]));
  return item ?? finding?.mark ?? { ...place(kind, inside), origin };
}

export function amend(shape, changes) {
  if (!shape?.sheet.picture) return;
  edit([[shape.sheet, { [shape.id]: { ...itemOf(shape), ...changes } }]]);
}

export const judge = (rejected) => amend(selectedShape(), { rejected });

export function acceptWithMembers() {
  const shape = selectedShape();
  if (!shape?.sheet.picture) return;
  const undecided = (shape.members ?? []).filter(({ id }) => !shape.sheet.read?.items[id]);
  const accepted = [shape, ...undecided].map((one) => [one.id, { ...itemOf(one), rejected: false }]);
  edit([[shape.sheet, Object.fromEntries(accepted)]]);
}

export function remove() {
  const shape = selectedShape();
  if (shape?.item) edit([[shape.sheet, { [shape.id]: null }]]);
}

export function add(sheet, kind, box) {
  const id = newId();
  edit([[sheet, { [id]: place(kind, box) }]]);
  if (kind === "box") update({ selection: { sheet, id } });
}

export function declare(sheets, changes) {
  const marked = sheets.find(({ read }) => Object.values(read?.items ?? {}).some(isTrue));
  if (changes.marking === "normal" && marked) {
    return warn(`${marked.label} has marks, so it is not free of calcifications. Delete or reject them first.`);
  }
  edit(sheets.map((sheet) => [sheet, { verdict: { ...sheet.verdict, ...changes } }]));
}
