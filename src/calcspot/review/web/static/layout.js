// Which images are on screen, at one scale, with their chest walls meeting.

import { actualZoom, centreOf, Projection, sizeMm } from "./camera.js";
import { captionPane } from "./captions.js";
import { byId, fill, h, toggle } from "./dom.js";
import { Pane } from "./pane.js";
import { align } from "./prior.js";
import { state, update } from "./state.js";

/** @import { Sheet } from "./sheet.js" */

const FILL = 0.94;
/** @type {Pane[]} */
let panes = [];
let arranged = [];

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

/** The present exam's sheets, in the order in which they hang. */
export const hungOrder = () => state.case.pairs.flat().map((position) => state.sheets[position]);

// Without a known side, the order of a pair comes from where each chest wall is.
const wallsMeeting = (pair) =>
  pair.every(({ picture }) => picture)
    ? pair.toSorted((a, b) => b.picture.hanging.wall_right - a.picture.hanging.wall_right)
    : pair;

/**
 * Rows of groups of sheets. The earlier exam's views hang at the outer sides of one group, and under several, where null
 * keeps the place of a view that it lacks.
 * @returns {Sheet[][][]}
 */
function rows() {
  const groups = state.layout.map(wallsMeeting);
  if (!state.showPrior) return [groups];
  if (!state.earlierSheets.some(({ twin }) => twin))
    return [groups, state.earlierSheets.slice(0, 4).map((one) => [one])];
  if (groups.length > 1) return [groups, groups.map((group) => group.map(({ twin }) => twin))];
  const outside = (sheet) => (sheet?.twin ? [[sheet.twin]] : []);
  return [[...outside(groups[0][0]), groups[0], ...outside(groups[0][1])]];
}

export const onScreen = () => rows().flat(2).filter(Boolean);

/** The width and height of a pane of the present exam, in device pixels. */
export function paneSize() {
  const [all, { clientWidth, clientHeight }] = [rows(), byId("panes")];
  return [clientWidth / all[0].flat().length, clientHeight / all.length].map((side) => side * devicePixelRatio);
}

const choices = () => hangings(state.case, state.sheets);
const idsOf = (layout) =>
  layout
    .flat()
    .map(({ id }) => id)
    .join();

/** The sheet of the present exam that stands for this one. */
const presentOf = (sheet) => (sheet?.earlierExam ? (sheet.twin ?? state.layout[0][0]) : sheet);

/** What has left the screen is no longer active, and if it is of the earlier exam, no longer selected. */
function keepToScreen(active) {
  const [shown, { selection }] = [onScreen(), state];
  const isGone = selection?.sheet.earlierExam && !shown.includes(selection.sheet);
  active = [active, presentOf(active), state.layout[0][0]].find((sheet) => shown.includes(sheet));
  update({ active, selection: isGone ? null : selection, pointedAt: null });
}

/** @param {Sheet[][]} layout */
export function hang(layout, active = state.active) {
  for (const sheet of [...state.sheets, ...state.earlierSheets]) sheet.camera = null;
  update({ layout, layoutBefore: null });
  keepToScreen(active);
}

/** The earlier exam stays through every hanging, until it is turned off. */
export function showPrior(isShown) {
  update({ showPrior: isShown });
  keepToScreen(state.active);
}

/** Fit the views on screen. After a lesion, the way back is kept. */
export function fitAll() {
  const { layout, layoutBefore } = state;
  hang(layout);
  update({ layoutBefore });
}

export function nextHanging(step) {
  const all = choices();
  const present = all.findIndex(({ layout }) => idsOf(layout) === idsOf(state.layout));
  hang(all.at((present + step) % all.length).layout);
}

const firstWith = (sheet) => choices().find(({ layout }) => layout.flat().includes(sheet)).layout;

export function toggleSingle() {
  const sheet = presentOf(state.active);
  hang(state.layout.flat().length > 1 ? [[sheet]] : firstWith(sheet));
}

export function reveal(sheet) {
  if (!onScreen().includes(sheet)) hang(state.layout.flat().length > 1 ? firstWith(sheet) : [[sheet]]);
  update({ active: sheet });
}

export function nextView(step) {
  const order = hungOrder();
  reveal(order.at((order.indexOf(presentOf(state.active)) + step) % order.length));
}

/** Zoom the view under the pointer, or else the active one, to `zoomFor(pane)`. */
function zoom(zoomFor) {
  const pane = panes.find(({ pointer }) => pointer) ?? panes.find(({ sheet }) => sheet === state.active);
  if (pane?.projection) pane.zoomTo(zoomFor(pane));
}

export const zoomBy = (factor) => zoom((pane) => pane.camera.zoom * factor);
export const zoomToActualSize = () => zoom((pane) => actualZoom(pane.sheet.picture));

export function closePanes() {
  for (const pane of panes) pane.close();
  [panes, arranged] = [[], []];
  byId("panes").replaceChildren();
}

function arrange() {
  const all = rows();
  const wanted = all.flatMap((row) => row.flatMap((group) => [...group, "|"]));
  if (wanted.length === arranged.length && wanted.every((sheet, index) => sheet === arranged[index])) return;
  closePanes();
  arranged = wanted;
  const cell = (sheet, index, group) => {
    if (!sheet) return h("div.gap");
    const pane = Object.assign(new Pane(sheet), { paired: group.length > 1 });
    pane.element.classList.toggle("starts-pair", index === 0);
    pane.element.ondblclick = () => state.tool === "select" && toggleSingle();
    panes.push(pane);
    return pane.element;
  };
  byId("panes").append(
    ...all.map((row) =>
      h(
        "div.panes-row",
        row.map((group) => group.map(cell)),
      ),
    ),
  );
}

function followPresent() {
  for (const sheet of state.sheets) align(sheet);
  for (const sheet of onScreen().filter(({ earlierExam }) => earlierExam)) {
    sheet.load();
    const { twin } = sheet;
    if (sheet.picture && twin?.picture) sheet.camera = twin.camera && twin.twinCamera(twin.camera);
  }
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
  const all = choices();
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
  followPresent();
  fit();
  for (const pane of panes) {
    pane.draw();
    captionPane(pane);
  }
}
