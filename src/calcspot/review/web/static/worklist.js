// The list of cases. The server sorts and pages it, so its size does not matter here.

import { get, persist } from "./api.js";
import { byId, count, fill, h } from "./dom.js";
import { redraw, state } from "./state.js";

const PAGE_ROWS = 100;
const POLL_MS = 1500;
const READ = {
  new: ["td.quiet", ""],
  started: ["td", "Started"],
  done: ["td.good", "Done"],
  locked: ["td.good", "Locked"],
  withdrawn: ["td.quiet", "Withdrawn"],
  changed: ["td.bad", "File changed"],
};

let list = null;
let cursor = 0; // the chosen row, counted over all pages
let timer = null;
let latest = 0;
let loading = null;

const pageStart = () => cursor - (cursor % PAGE_ROWS);

export const loadWorklist = () => (loading = fetchRows());

async function fetchRows() {
  clearTimeout(timer);
  const request = ++latest;
  const isWanted = () => request === latest && !state.case;
  const load = () => get("worklist", { ...state.arrangement, offset: pageStart(), limit: PAGE_ROWS });
  const answer = await persist("the worklist", load, isWanted);
  if (!answer || !isWanted()) return;
  if (cursor >= answer.matching && cursor > 0) {
    cursor = Math.max(answer.matching - 1, 0);
    if (!answer.rows.length) return loadWorklist();
  }
  list = answer;
  if (list.activity || list.rows.some(({ waiting }) => waiting)) {
    timer = setTimeout(loadWorklist, list.rows.length ? POLL_MS : POLL_MS / 10);
  }
  redraw();
}

/** The rows and their order were one reader's, and may tell of scores that the next must not see. */
export function resetWorklist() {
  if (list) list.rows = [];
  return arrangeBy({ sort: "name", find: "", show: state.adjudicator ? "disputed" : "all" });
}

/** Arrange the list as it was before the page was loaded again. */
export function restoreArrangement() {
  const show = state.adjudicator ? "disputed" : "all";
  Object.assign(state.arrangement, { show }, JSON.parse(sessionStorage.getItem("arrangement")));
  byId("find").value = state.arrangement.find;
}

export async function moveCursor(step) {
  if (!list) return;
  const page = pageStart();
  cursor = Math.max(0, Math.min(cursor + step, list.matching - 1));
  if (pageStart() !== page) await loadWorklist();
  drawWorklist();
  byId("rows").children[cursor - list.offset]?.scrollIntoView({ block: "nearest" });
}

/** It waits for the rows that were last asked for, since those on screen may be of an earlier search. */
export async function openAtCursor() {
  for (let awaited = null; awaited !== loading;) await (awaited = loading);
  const row = list?.rows[cursor - list.offset];
  if (row) location.hash = row.id;
}

export function setCursor(index) {
  cursor = Math.max(index, 0);
}

export function arrangeBy(changes) {
  Object.assign(state.arrangement, changes);
  sessionStorage.setItem("arrangement", JSON.stringify(state.arrangement));
  if (byId("find").value !== state.arrangement.find) byId("find").value = state.arrangement.find;
  cursor = 0;
  return loadWorklist();
}

function detection({ clusters, lesions, waiting, problems, warnings }) {
  const marked = clusters ? `${count(lesions, "lesion")}, ${count(clusters, "cluster")} marked` : "No clusters marked";
  return [
    h(clusters ? "p" : "p.quiet", waiting ? "Waiting for analysis" : clusters !== null && marked),
    problems.map((problem) => h("p.bad", problem)),
    warnings.map((warning) => h("p.warning", warning)),
  ];
}

function cells(row) {
  const { title, date, views, not_counted: notCounted, score, read, disputes, withheld } = row;
  const bar = score !== null && score >= 0 && score <= 1 && h("progress", { value: score });
  return [
    h("td", h("strong", title)),
    h("td.quiet", date),
    h(
      "td",
      views.map((view) => view.replaceAll(" ", "\u00a0")).join(" · "),
      notCounted > 0 && h("p.quiet", `${count(notCounted, "image")} not counted`),
    ),
    h("td", withheld && h("p.quiet", "Hidden until locked"), detection(row)),
    h("td", score?.toFixed(2)),
    h("td", bar),
    h("td.bad", disputes),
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
  const { sort, show } = state.arrangement;
  for (const button of document.querySelectorAll("[data-sort]"))
    button.ariaPressed = String(button.dataset.sort === sort);
  byId("read-heading").textContent = state.adjudicator ? "" : "Your read";
  if (!list) return;
  const { rows, offset, matching, cases, done, disputed, activity } = list;
  drawRows(list);
  const [part, said] = state.adjudicator ? [disputed, "with open disputes"] : [done, "read"];
  const all = count(cases, "case");
  byId("tally").textContent = state.reader ? `${part.toLocaleString("en")} of ${all} ${said}` : all;
  Object.assign(byId("progress"), { max: cases || 1, value: done, hidden: !state.reader || state.adjudicator });
  byId("disputed").hidden = !disputed && show === "all";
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
