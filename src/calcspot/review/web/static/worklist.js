// The list of cases. The server sorts and pages it, so its size does not matter here.

import { get, persist } from "./api.js";
import { buttonsWith, byId, count, fill, h } from "./dom.js";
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

/** @type {WorklistPage | null} */
let list = null;
let offset = 0;
/** The id of the chosen case, which stays chosen when the rows change places. Null is the first of the next rows. */
let cursor = null;
let seeksCursor = false; // whether the next rows are to be the page that holds it
let timer = null;
let latest = 0;
let loading = null;

export const loadWorklist = () => (loading = fetchRows());

async function fetchRows() {
  clearTimeout(timer);
  const request = ++latest;
  const isWanted = () => request === latest && !state.case;
  const load = () => get("worklist", { ...state.arrangement, offset, limit: PAGE_ROWS, at: seeksCursor ? cursor : "" });
  const answer = await persist("the worklist", load, isWanted);
  if (!answer || !isWanted()) return;
  [list, offset] = [answer, answer.offset];
  // A case that no longer matches, as when its disputes are settled, hands over to the first row.
  if (!cursor || (seeksCursor && rowAtCursor() < 0)) cursor = list.rows[0]?.id;
  if (seeksCursor) showCursor();
  seeksCursor = false;
  if (list.activity || list.rows.some(({ waiting }) => waiting)) {
    timer = setTimeout(loadWorklist, list.rows.length ? POLL_MS : POLL_MS / 10);
  }
  redraw();
}

/** The rows and their order were one reader's, and may tell of scores that the next must not see. */
export function resetWorklist() {
  list = null;
  fill(byId("rows"), [], () => []);
  for (const id of ["tally", "page"]) byId(id).textContent = "";
  return arrangeBy({ sort: "name", find: "", show: state.adjudicator ? "disputed" : "all" });
}

/** Arrange the list as it was before the page was loaded again. */
export function restoreArrangement() {
  const show = state.adjudicator ? "disputed" : "all";
  Object.assign(state.arrangement, { show }, JSON.parse(sessionStorage.getItem("arrangement")));
  byId("find").value = state.arrangement.find;
}

const rowAtCursor = () => list?.rows.findIndex(({ id }) => id === cursor) ?? -1;

function showCursor() {
  drawWorklist();
  byId("rows").children[rowAtCursor()]?.scrollIntoView({ block: "nearest" });
}

export async function moveCursor(step) {
  if (!list) return;
  const from = rowAtCursor() < 0 && step === 1 ? -1 : Math.max(rowAtCursor(), 0);
  const place = Math.max(0, Math.min(list.offset + from + step, list.matching - 1));
  if (!list.rows[place - list.offset]) {
    offset = place - (place % PAGE_ROWS);
    await loadWorklist();
  }
  cursor = list?.rows[place - list.offset]?.id ?? cursor;
  showCursor();
}

/** It waits for the rows that were last asked for, since those on screen may be of an earlier search. */
export async function openAtCursor() {
  for (let awaited = null; awaited !== loading; ) await (awaited = loading);
  if (rowAtCursor() >= 0) location.hash = cursor;
}

export function setCursor(id) {
  [cursor, seeksCursor] = [id, true];
}

export function arrangeBy(changes) {
  Object.assign(state.arrangement, changes);
  sessionStorage.setItem("arrangement", JSON.stringify(state.arrangement));
  if (byId("find").value !== state.arrangement.find) byId("find").value = state.arrangement.find;
  [cursor, offset, seeksCursor] = [null, 0, false];
  return loadWorklist();
}

/** @param {WorklistRow} row */
function detection({ clusters, lesions, changes, waiting, problems, warnings }) {
  const marked = clusters ? `${count(lesions, "lesion")}, ${count(clusters, "cluster")} marked` : "No clusters marked";
  return [
    h(clusters ? "p" : "p.quiet", waiting ? "Waiting for analysis" : clusters !== null && marked),
    h(
      changes.new || changes.increased ? "p.change" : "p.quiet",
      Object.entries(changes)
        .map(([change, n]) => `${n} ${change}`)
        .join(", "),
    ),
    problems.map((problem) => h("p.bad", problem)),
    warnings.map((warning) => h("p.warning", warning)),
  ];
}

/** @param {WorklistRow} row */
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
    h(READ[read][0], READ[read][1]),
  ];
}

// Row by row, so that a result that arrives does not swallow a click on another row.
function drawRows({ rows }) {
  const link = (id) => h("tr", { onclick: () => (location.hash = id) });
  fill(
    byId("rows"),
    rows.map(({ id }) => id),
    (ids) => ids.map(link),
  );
  for (const [index, element] of [...byId("rows").children].entries()) {
    fill(element, rows[index], cells);
    element.ariaCurrent = String(rows[index].id === cursor);
  }
}

export function drawWorklist() {
  const { sort, show } = state.arrangement;
  for (const button of buttonsWith("data-sort")) button.ariaPressed = String(button.dataset.sort === sort);
  byId("sort-new").hidden = !list?.has_earlier_exams;
  byId("read-heading").textContent = state.adjudicator ? "" : "Your read";
  if (!list) return;
  const { rows, offset: first, matching, cases, done, disputed, activity } = list;
  drawRows(list);
  const [part, said] = state.adjudicator ? [disputed, "with open disputes"] : [done, "read"];
  const all = count(cases, "case");
  byId("tally").textContent = state.reader ? `${part.toLocaleString("en")} of ${all} ${said}` : all;
  Object.assign(byId("progress"), { max: cases || 1, value: done, hidden: !state.reader || state.adjudicator });
  byId("disputed").hidden = !disputed && show === "all";
  byId("background").textContent = activity || (cases ? "" : "No images were found here.");
  byId("page").textContent = matching
    ? `${first + 1} to ${first + rows.length} of ${matching.toLocaleString("en")}`
    : "No cases";
  byId("earlier").disabled = first === 0;
  byId("later").disabled = first + PAGE_ROWS >= matching;
}

byId("earlier").onclick = () => moveCursor(-PAGE_ROWS);
byId("later").onclick = () => moveCursor(PAGE_ROWS);
byId("find").oninput = ({ target }) => arrangeBy({ find: target.value });
for (const button of buttonsWith("data-sort")) button.onclick = () => arrangeBy({ sort: button.dataset.sort });
addEventListener("focus", () => list && loadWorklist());
