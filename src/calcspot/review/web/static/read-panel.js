// The read's declaration for each image, what it would export, and facts about the active image.

import { MARKINGS } from "./captions.js";
import { setMode } from "./cases.js";
import { labelRow } from "./consensus-panel.js";
import { byId, count, definitions, fill, h, menu, toggle, write } from "./dom.js";
import { declare, dropRuling } from "./editing.js";
import { PATHOLOGIES } from "./finding-panel.js";
import { hungOrder, reveal } from "./layout.js";
import { isWithdrawn } from "./locking.js";
import { refusedEdits, waitingEdits } from "./outbox.js";
import { state, update } from "./state.js";

const BIRADS = [[null, "BI-RADS –"], ..."0 1 2 3 4 4A 4B 4C 5 6".split(" ").map((one) => [one, `BI-RADS ${one}`])];
const MEANINGS = {
  partial: "What is marked is true; nothing is said of the rest",
  clusters: "Every cluster is marked; single calcifications may not be",
  complete: "Every cluster has a box, and every calcification outside the boxes a point (C)",
  normal: "Free of calcifications, arteries aside (N)",
};

const isFixed = (sheet) => state.mode === "blind" || sheet.awaitsRead || Boolean(sheet.read?.confirmed.withdrawn);

function markingRow(sheet) {
  const choice = ([marking, label]) =>
    toggle(label, !sheet.awaitsRead && sheet.declaration.marking === marking, () => declare([sheet], { marking }), {
      disabled: isFixed(sheet),
      title: MEANINGS[marking],
      value: marking,
    });
  return h(
    "p.row",
    h(sheet === state.active ? "span.view.active" : "span.view", { onclick: () => reveal(sheet) }, sheet.label),
    h("span.group", Object.entries(MARKINGS).map(choice)),
  );
}

const inWords = ({ marking, birads, pathology }) =>
  [MARKINGS[marking], birads && `BI-RADS ${birads}`, pathology].filter(Boolean).join(", ");

/** What each reader declared and what would be exported, all as the server tells it. */
function outcome({ read }) {
  if (!read) return [];
  const { opinions, declaration, caveat, labels, exported, clusters, calcifications } = read.confirmed;
  const marks = `${count(clusters, "cluster")}, ${count(calcifications, "calcification")}`;
  return [
    ...Object.entries(opinions).map(([name, one]) => [name, inWords(one)]),
    ...labels.map(labelRow),
    ["Exported as", exported ? `${inWords(declaration)}; ${marks}. ${caveat}` : "Left out"],
  ];
}

function declarations(sheets) {
  const { active } = state;
  const choose = (label, options, field) =>
    menu(label, options, active.declaration[field], (value) => declare([active], { [field]: value }), isFixed(active));
  return [
    sheets.map(markingRow),
    sheets.includes(active) &&
      h(
        "p.row",
        h("span.view.active", active.label),
        choose("BI-RADS", BIRADS, "birads"),
        choose("Pathology", PATHOLOGIES, "pathology"),
      ),
  ];
}

function outcomeDetails(rows) {
  const { active, mode } = state;
  const isRuled = mode === "consensus" && active.read?.items.verdict;
  return [definitions(rows), isRuled && h("p", h("button", { onclick: () => dropRuling(active) }, "Drop the ruling"))];
}

function saveStatus() {
  const waiting = waitingEdits().length;
  const isCutOff = state.saveFailure || state.serverSilent || state.tokenExpired;
  if (refusedEdits().length || (waiting && isCutOff)) return ["span.bad", "Not saved"];
  if (waiting) return ["span.quiet", "Saving…"];
  return ["span.quiet", state.sheets.some(({ awaitsRead }) => awaitsRead) ? "Loading…" : "Saved"];
}

function modes() {
  const { withheld, locked } = state.case;
  const consensus = ["consensus", "Consensus"];
  if (state.adjudicator) return [consensus, ["detector", "Detector"]];
  return [["own", "My read"], locked > 0 && ["blind", "Blind read"], !withheld && consensus].filter(Boolean);
}

/** @param {import("./sheet.js").Sheet} sheet */
function imageFacts(sheet) {
  const { picture } = sheet;
  const spacing = picture && [...new Set(picture.spacing_mm.map((mm) => Number(mm.toFixed(4))))].join(" × ");
  const chooseVoi = (voi) => {
    sheet.voi = voi;
    update({ windowDrag: { x: 0, y: 0 } });
  };
  return definitions([
    ["Exam", sheet.earlierExam ? `${sheet.earlierExam.date} (earlier)` : state.case.date],
    ["File", sheet.name],
    picture && ["Pixels", `${picture.width} × ${picture.height} of ${spacing} mm`],
    picture && ["Spacing", picture.spacing_source],
    picture?.vois.length > 1 && [
      "Window",
      menu(
        "Window",
        picture.vois.map(({ name }, index) => [index, name]),
        sheet.voi,
        chooseVoi,
      ),
    ],
  ]);
}

export function drawReadPanel() {
  const { active, mode, reader, case: record } = state;
  fill(byId("modes"), [modes(), mode], () =>
    modes().map(([id, label]) => toggle(label, id === mode, () => setMode(id))),
  );
  fill(byId("saved"), [saveStatus(), reader], ([status]) => reader && h(status[0], status[1]));
  byId("lock").hidden = !record.withheld;

  const hasRead = state.sheets.some(({ read }) => read?.confirmed.exported || read?.confirmed.locked);
  byId("withdraw").hidden = mode !== "own" || !(hasRead || isWithdrawn());
  write("withdraw", isWithdrawn() ? "Restore my read" : "Withdraw my read");

  const sheets = hungOrder().filter(({ refusal }) => !refusal && mode !== "detector");
  const said = sheets.map((sheet) => [sheet.id, sheet.declaration, isFixed(sheet)]);
  fill(byId("declarations"), [record.opened, said, active.id, mode], () => declarations(sheets));
  fill(byId("outcome"), [record.opened, active.id, mode, outcome(active)], () => outcomeDetails(outcome(active)));
  fill(byId("image"), [record.opened, active.id, active.voi, Boolean(active.picture)], () => imageFacts(active));
}
