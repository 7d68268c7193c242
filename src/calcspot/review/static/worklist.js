// The list of cases. The server sorts and pages it, so its size does not matter here.

import { get } from "./api.js";
import { byId, count, fill, h } from "./dom.js";
import { redraw, state } from "./state.js";

const PAGE_ROWS = 100;
const POLL_MS = 1500;
const READ = {
  new: ["td.quiet", ""],
  started: ["td", "Started"],
  done: ["td.good", "Done"],
  locked: ["td.good", "Locked"],
};

let list = null;
let cursor = 0; // the chosen row, counted over all pages
let timer = null;
let latest = 0;

const pageStart = () => cursor - (cursor % PAGE_ROWS);

export async function loadWorklist() {
  clearTimeout(timer);
  if (state.case) return;
  const request = ++latest;
  const answer = await get("worklist", { sort: state.sort, find: state.find, offset: pageStart(), limit: PAGE_ROWS });
  if (request !== latest) return;
  list = answer;
  if (list.activity || list.rows.some(({ waiting }) => waiting)) {
    timer = setTimeout(loadWorklist, list.rows.length ? POLL_MS : POLL_MS / 10);
  }
  redraw();
}

/** The rows were one reader's, and may hold scores that the next must not see. */
export function forgetWorklist() {
  if (list) list.rows = [];
  return loadWorklist();
}

export async function moveCursor(step) {
  if (!list) return;
  const page = pageStart();
  cursor = Math.max(0, Math.min(cursor + step, list.matching - 1));
  if (pageStart() !== page) await loadWorklist();
  drawWorklist();
  byId("rows").children[cursor - list.offset]?.scrollIntoView({ block: "nearest" });
}

export function openAtCursor() {
  const row = list?.rows[cursor - list.offset];
  if (row) location.hash = row.id;
}

export function setCursor(index) {
  cursor = Math.max(index, 0);
}

export function arrangeBy(changes) {
  Object.assign(state, changes);
  cursor = 0;
  return loadWorklist();
}

function detection({ clusters, waiting, problems }) {
  const found = clusters === null ? "" : clusters ? `${count(clusters, "cluster")} marked` : "No clusters marked";
  return [
    h(clusters ? "p" : "p.quiet", waiting ? "Waiting for analysis" : found),
    problems.map((problem) => h("p.bad", problem)),
  ];
}

function cells(row) {
  const { title, date, views, score, read, withheld } = row;
  const bar = score !== null && score >= 0 && score <= 1 && h("progress", { value: score });
  return [
    h("td", h("strong", title)),
    h("td.quiet", date),
    h("td", views.join(" · ")),
    h("td", withheld && h("p.quiet", "Hidden until locked"), detection(row)),
    h("td", score?.toFixed(2)),
    h("td", bar),
    h(...READ[read]),
  ];
}

// Row by row, so that a result that arrives does not swallow a click on another row.
function drawRows({ rows, offset }) {
  const link = (id) => h("tr", { onclick: () => (location.hash = id) });
  fill(
    byId("rows"),
    rows.map(({ id }) => id),
    (ids) => ids.map(link),
  );
  for (const [index, element] of [...byId("rows").children].entries()) {
    fill(element, rows[index], cells);
    element.ariaCurrent = String(offset + index === cursor);
  }
}

export function drawWorklist() {
  for (const button of document.querySelectorAll("[data-sort]"))
    button.ariaPressed = String(button.dataset.sort === state.sort);
  if (!list) return;
  const { rows, offset, matching, cases, done, activity } = list;
  drawRows(list);
  byId("tally").textContent = state.reader
    ? `${done.toLocaleString("en")} of ${count(cases, "case")} read`
    : count(cases, "case");
  Object.assign(byId("progress"), { max: cases || 1, value: done, hidden: !state.reader });
  byId("background").textContent = activity || (cases ? "" : "No images were found here.");
  byId("page").textContent = matching
    ? `${offset + 1} to ${offset + rows.length} of ${matching.toLocaleString("en")}`
    : "No cases";
  byId("earlier").disabled = offset === 0;
  byId("later").disabled = offset + PAGE_ROWS >= matching;
}

byId("earlier").onclick = () => moveCursor(-PAGE_ROWS);
byId("later").onclick = () => moveCursor(PAGE_ROWS);
byId("find").oninput = ({ target }) => arrangeBy({ find: target.value });
for (const button of document.querySelectorAll("[data-sort]"))
  button.onclick = () => arrangeBy({ sort: button.dataset.sort });
addEventListener("focus", () => list && loadWorklist());
