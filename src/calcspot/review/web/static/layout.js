// Which images are on screen, at one scale, with their chest walls meeting.

import { Projection, actualZoom, centreOf, sizeMm } from "./camera.js";
import { captionPane } from "./captions.js";
import { byId, fill, toggle } from "./dom.js";
import { Pane } from "./pane.js";
import { state, update, warn } from "./state.js";

const FILL = 0.94;
let panes = [];

/** The ways to hang a case: two pairs at a time, then each pair alone. */
export function hangings(record, sheets) {
  const pairs = record.pairs.map((pair) => pair.map((position) => sheets[position]));
  const counted = pairs.filter(([sheet]) => !sheet.notCounted);
  const pages = counted.flatMap((_, index) => (index % 2 ? [] : [counted.slice(index, index + 2)]));
  const overviews = pages
    .filter((page) => page.length > 1)
    .map((layout, index) => ({
      label: counted.length === 2 ? "All" : `Set ${index + 1}`,
      layout,
    }));
  return [...overviews, ...pairs.map((pair, index) => ({ label: record.pair_labels[index], layout: [pair] }))];
}

/** Each pair with the earlier exam's same views on its outer sides, or failing any twins, the two exams in a row. */
function comparisons() {
  const { case: record, sheets, earlierSheets } = state;
  const pairs = record.pairs.map((pair) => pair.map((position) => sheets[position]));
  const outside = (sheet) => (sheet?.twin ? [[sheet.twin]] : []);
  const matched = pairs
    .filter((pair) => pair.some(({ twin }) => twin))
    .map((pair) => ({ layout: [...outside(pair[0]), pair, ...outside(pair[1])] }));
  return matched.length || !earlierSheets.length ? matched : [{ layout: [earlierSheets.slice(0, 2), pairs[0]] }];
}

export const showsEarlierExam = () => state.layout.flat().some(({ earlierExam }) => earlierExam);

const choices = () => [...hangings(state.case, state.sheets), ...comparisons()];
const idsOf = (layout) =>
  layout
    .flat()
    .map(({ id }) => id)
    .join();

export function hang(layout, active = state.active) {
  for (const sheet of [...state.sheets, ...state.earlierSheets]) sheet.camera = null;
  const shown = layout.flat();
  active = shown.includes(active) ? active : (shown.find(({ earlierExam }) => !earlierExam) ?? shown[0]);
  update({ layout, layoutBefore: null, active, pointedAt: null });
  for (const sheet of shown) if (sheet.earlierExam) sheet.load();
}

/** Fit the views on screen. After a lesion, the way back is kept. */
export function fitAll() {
  const { layout, layoutBefore } = state;
  hang(layout);
  update({ layoutBefore });
}

/** Show the earlier exam beside the active view, or go back to the first hanging. */
export function toggleEarlierExam() {
  const all = comparisons();
  if (!all.length) return warn("No earlier exam of this woman is in the folder.");
  if (showsEarlierExam()) return hang(choices()[0].layout);
  hang((all.find(({ layout }) => layout.flat().includes(state.active)) ?? all[0]).layout);
}

export function nextHanging(step) {
  const all = choices();
  const present = all.findIndex(({ layout }) => idsOf(layout) === idsOf(state.layout));
  hang(all.at((present + step) % all.length).layout);
}

const firstWith = (sheet) => choices().find(({ layout }) => layout.flat().includes(sheet)).layout;

export const toggleSingle = () => hang(state.layout.flat().length > 1 ? [[state.active]] : firstWith(state.active));

export function reveal(sheet) {
  if (!state.layout.flat().includes(sheet)) hang(state.layout.flat().length > 1 ? firstWith(sheet) : [[sheet]]);
  update({ active: sheet });
}

export function nextView(step) {
  const order = state.case.pairs.flat().map((position) => state.sheets[position]);
  reveal(order.at((order.indexOf(state.active) + step) % order.length));
}

/** Zoom the view under the pointer, or else the active one, to `zoomFor(pane)`. */
function zoom(zoomFor) {
  const pane = panes.find(({ pointer }) => pointer) ?? panes.find(({ sheet }) => sheet === state.active);
  if (pane?.projection) pane.zoomTo(zoomFor(pane));
}

export const zoomBy = (factor) => zoom((pane) => pane.camera.zoom * factor);
export const zoomToActualSize = () => zoom((pane) => actualZoom(pane.sheet.picture));

// Without a known side, the order of a pair comes from where each chest wall is.
const wallsMeeting = (pair) =>
  pair.every(({ picture }) => picture)
    ? pair.toSorted((a, b) => b.picture.hanging.wall_right - a.picture.hanging.wall_right)
    : pair;

function arrange() {
  const groups = state.layout.map(wallsMeeting);
  const sheets = groups.flat();
  if (sheets.length === panes.length && sheets.every((sheet, index) => sheet === panes[index].sheet)) return;
  for (const pane of panes) pane.close();
  panes = groups.flatMap((group) =>
    group.map((sheet, index) => {
      const pane = Object.assign(new Pane(sheet), { paired: group.length > 1 });
      pane.element.classList.toggle("starts-pair", index === 0);
      pane.element.ondblclick = () => state.tool === "select" && toggleSingle();
      return pane;
    }),
  );
  byId("panes").replaceChildren(...panes.map(({ element }) => element));
}

function fit() {
  const loaded = panes.filter(({ sheet }) => sheet.picture);
  const zooms = loaded.flatMap(({ sheet: { picture }, size }) =>
    sizeMm(picture, picture.breast).map((mm, axis) => (FILL * size[axis]) / mm),
  );
  const zoom = Math.min(...zooms);
  for (const pane of loaded) {
    const { picture } = pane.sheet;
    const [width, height] = pane.size;
    const centre = centreOf(picture.breast);
    const slack = pane.paired ? (width - sizeMm(picture, picture.breast)[0] * zoom) / 2 : 0;
    const shifted = { x: width / 2 + (picture.hanging.wall_right ? -slack : slack), y: height / 2 };
    pane.fitted = { centre: new Projection(picture, { centre, zoom }, width, height).toStored(shifted), zoom };
  }
}

export function drawLayout() {
  const all = hangings(state.case, state.sheets);
  byId("earlier-exam").hidden = !state.earlierSheets.length;
  fill(
    byId("layouts"),
    [state.case.opened, idsOf(state.layout)],
    () =>
      all.length > 1 &&
      all.map(({ label }, index) =>
        toggle(label, idsOf(all[index].layout) === idsOf(state.layout), () => hang(choices()[index].layout)),
      ),
  );
  arrange();
  fit();
  for (const pane of panes) {
    pane.draw();
    captionPane(pane);
  }
}
