// Opening cases, with the next one loaded ahead.

import { get, post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { clearHistory, mayEdit } from "./editing.js";
import { hang, hangings } from "./layout.js";
import { allSaved } from "./read.js";
import { Sheet } from "./sheet.js";
import { redraw, state, update } from "./state.js";

let order = []; // fixed when the worklist is left, so that scores that come later do not reshuffle it
let kept = new Map(); // the sheets of this case and the next, by image
let wanted = null;

export const position = () => ({ index: order.indexOf(state.case.id), total: order.length });

async function fetchCase(id) {
  const record = { ...(await get(`cases/${id}`)), opened: performance.now() };
  return { record, sheets: record.images.map((image) => kept.get(image.id) ?? new Sheet(image)) };
}

/** One at a time, so that the first picture does not wait for the others. */
async function loadInTurn(sheets, caseId) {
  for (const sheet of sheets) if (wanted === caseId) await sheet.load();
}

export async function openCase(id) {
  wanted = id;
  const { record, sheets } = await fetchCase(id);
  if (wanted !== id) return;
  kept = new Map(sheets.map((sheet) => [sheet.id, sheet]));
  for (const sheet of sheets) sheet.forget();
  const mode = state.mode === "consensus" && !record.withheld ? "consensus" : "own";
  update({ case: record, sheets, mode, selection: null, windowDrag: { x: 0, y: 0 } });
  clearHistory();
  hang(hangings(record, sheets)[0].layout);
  const ordered = order.includes(id) || fetchOrder();
  await loadInTurn([...state.layout.flat(), ...sheets], id);
  await ordered;
  if (wanted === id) await preload(order[position().index + 1], id);
}

async function fetchOrder() {
  order = await get("order", { sort: state.sort, find: state.find });
  redraw();
}

async function preload(id, afterId) {
  if (!id) return;
  const { record, sheets } = await fetchCase(id);
  for (const sheet of sheets) kept.set(sheet.id, sheet);
  await loadInTurn(hangings(record, sheets)[0].layout.flat(), afterId);
}

export function closeCase() {
  [wanted, order, kept] = [null, [], new Map()];
  update({ case: null, sheets: [], layout: [], selection: null });
}

export function stepCase(step) {
  const id = order[order.indexOf(wanted) + step];
  if (id) location.hash = id;
}

/** Ask again for all that depends on the reader, keeping the pictures and their zoom. */
export async function refreshCase() {
  if (!state.case) return;
  const record = await get(`cases/${state.case.id}`);
  if (record.id !== state.case?.id) return;
  for (const sheet of kept.values()) sheet.forget();
  clearHistory();
  update({ case: { ...state.case, ...record }, mode: "own" });
}

export function setMode(mode) {
  for (const sheet of state.sheets) sheet.reads.get(mode)?.reload();
  clearHistory();
  update({ mode, selection: null });
}

export async function lockCase() {
  if (!state.case.withheld || !mayEdit()) return;
  const { id } = state.case;
  const open = state.sheets.filter((sheet) => !sheet.refusal && sheet.verdict.marking === "partial");
  const content = [
    h(
      "p",
      "Your blind read is kept as it stands, and the marks appear. Later edits are kept apart. This cannot be undone.",
    ),
    open.length > 0 && h("p.bad", `Still partial: ${open.map(({ label }) => label).join(", ")}.`),
  ];
  await ask("Lock your read?", content, "Lock", async () => {
    await allSaved();
    await post(`cases/${id}/lock`, {});
    await refreshCase();
  });
}

// Another tab may have saved meanwhile.
addEventListener("focus", () => state.sheets.forEach(({ read }) => read?.reload()));
