// Opening cases, with the next one loaded ahead.

import { get, persist } from "./api.js";
import { clearHistory } from "./editing.js";
import { hang, hangings } from "./layout.js";
import { forgetLesions } from "./lesions.js";
import { Sheet } from "./sheet.js";
import { freshCase, redraw, state, update } from "./state.js";

const MAX_ORDER_KEPT = 100_000; // cases; a browser gives a tab about 5 MB

// The order is fixed when the worklist is left, so that later scores or settled disputes do not reshuffle it.
let order = [];
/** @type {Map<string, Sheet>} the sheets of this case and the next, by image */
let kept = new Map();

export function restoreOrder() {
  order = JSON.parse(sessionStorage.getItem("order")) ?? [];
}

export const position = () => ({ index: order.indexOf(state.case.id), total: order.length });

async function fetchCase(id) {
  const record = { ...(await get(`cases/${id}`)), opened: performance.now() };
  return { record, sheets: record.images.map((image) => kept.get(image.id) ?? new Sheet(image)) };
}

/** One at a time, so that the first picture does not wait for the others. */
async function loadInTurn(sheets, caseId) {
  for (const sheet of sheets) if (state.wantedCase === caseId) await sheet.load();
}

/** @returns {Mode} */
function modeFor({ withheld }) {
  if (state.adjudicator) return state.mode === "detector" ? "detector" : "consensus";
  return state.mode === "consensus" && !withheld ? "consensus" : "own";
}

/** The views of the woman's last exam, each with its twin in this one. */
function earlierSheetsOf({ earlier }, sheets) {
  for (const sheet of sheets) Object.assign(sheet, { twin: null, alignment: null, isAligning: false });
  return (earlier?.images ?? []).map((image) => {
    const old = new Sheet(image, earlier);
    old.twin = sheets.find(({ id }) => id === image.twin) ?? null;
    if (old.twin) old.twin.twin = old;
    return old;
  });
}

export async function openCase(id) {
  if (id === state.case?.id && id === state.wantedCase) return; // the reader has stayed
  await loadCase(id);
}

async function loadCase(id) {
  state.wantedCase = id;
  const isWanted = () => state.wantedCase === id;
  const fetched = await persist("the case", () => fetchCase(id), isWanted);
  if (!fetched || !isWanted()) return;
  const { record, sheets } = fetched;
  kept = new Map(sheets.map((sheet) => [sheet.id, sheet]));
  for (const [index, sheet] of sheets.entries()) sheet.describe(record.images[index]);
  forgetCase();
  clearHistory();
  const earlierSheets = earlierSheetsOf(record, sheets);
  update({ ...freshCase(), case: record, sheets, earlierSheets, mode: modeFor(record), windowDrag: { x: 0, y: 0 } });
  hang(hangings(record, sheets)[0].layout);
  const ordered = order.includes(id) || fetchOrder(isWanted);
  await loadInTurn([...state.layout.flat(), ...sheets], id);
  await ordered;
  // A failure does not matter here: the next case is asked for again when it opens.
  if (isWanted()) await preload(order[position().index + 1], id).catch(() => {});
}

async function fetchOrder(isWanted) {
  const fetched = await persist("the order of cases", () => get("order", state.arrangement), isWanted);
  if (!fetched || !isWanted()) return;
  order = fetched;
  if (order.length <= MAX_ORDER_KEPT) sessionStorage.setItem("order", JSON.stringify(order));
  redraw();
}

async function preload(id, afterId) {
  if (!id) return;
  const { record, sheets } = await fetchCase(id);
  if (state.wantedCase !== afterId) return;
  for (const sheet of sheets) kept.set(sheet.id, sheet);
  await loadInTurn(hangings(record, sheets)[0].layout.flat(), afterId);
}

export function closeCase() {
  [order, kept] = [[], new Map()];
  sessionStorage.removeItem("order");
  forgetLesions();
  clearHistory();
  update({ ...freshCase(), wantedCase: null });
}

export function stepCase(step) {
  const id = order[order.indexOf(state.wantedCase) + step];
  if (!id) return;
  state.wantedCase = id; // at once, so that the next key cannot write to the case that is being left
  location.hash = id;
}

/** Give up the wait for another case. */
export function stayWithCase() {
  if (!state.case || state.wantedCase === state.case.id) return;
  state.wantedCase = state.case.id;
  history.replaceState(null, "", `${location.pathname}${location.search}#${state.case.id}`);
  loadInTurn(state.sheets, state.case.id);
}

function forgetCase() {
  for (const sheet of [...kept.values(), ...state.earlierSheets]) sheet.forget();
  forgetLesions();
}

/** Ask again for all that depends on the reader, keeping the pictures and their zoom. */
export async function refreshCase() {
  const { case: shown, reader } = state;
  if (!shown) return;
  const isWanted = () => state.case?.id === shown.id && state.reader === reader;
  const record = await persist("the case", () => get(`cases/${shown.id}`), isWanted);
  if (!record || !isWanted()) return;
  const idsOf = ({ images, earlier }) => [...images, ...(earlier?.images ?? [])].map(({ id }) => id).join();
  if (idsOf(record) !== idsOf(shown)) return loadCase(shown.id);
  forgetCase();
  if (record.locked !== shown.locked || modeFor(record) !== state.mode) clearHistory();
  for (const sheet of state.earlierSheets) sheet.earlierExam = record.earlier ?? sheet.earlierExam;
  update({ case: { ...shown, ...record }, mode: modeFor(record) });
}

export function setMode(mode) {
  for (const sheet of state.sheets) sheet.reads.delete(mode);
  clearHistory();
  update({ mode, selection: null, wantedStep: 0 });
}
