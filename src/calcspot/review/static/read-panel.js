// The reader's verdict on each image, and facts about the active one.

import { MARKINGS } from "./captions.js";
import { setMode } from "./cases.js";
import { byId, definitions, fill, h, menu, toggle } from "./dom.js";
import { declare } from "./editing.js";
import { PATHOLOGIES } from "./finding-panel.js";
import { reveal } from "./layout.js";
import { state, update } from "./state.js";

const BIRADS = [[null, "BI-RADS –"], ..."0 1 2 3 4 4A 4B 4C 5 6".split(" ").map((one) => [one, `BI-RADS ${one}`])];
const MEANINGS = {
  partial: "What is marked is true; nothing is said of the rest",
  clusters: "Every cluster is marked; single calcifications may not be",
  complete: "Every cluster has a box, and every calcification outside the boxes a point (C)",
  normal: "Free of calcifications, arteries aside (N)",
};

function markingRow(sheet) {
  const disabled = state.mode === "blind";
  const choice = ([marking, label]) =>
    toggle(label, sheet.verdict.marking === marking, () => declare([sheet], { marking }), {
      disabled,
      title: MEANINGS[marking],
      value: marking,
    });
  return h(
    "p.row",
    h(sheet === state.active ? "span.view.active" : "span.view", { onclick: () => reveal(sheet) }, sheet.label),
    h("span.group", Object.entries(MARKINGS).map(choice)),
  );
}

function opinions({ read }) {
  const words = ({ marking, birads, pathology }) =>
    [MARKINGS[marking], birads && `BI-RADS ${birads}`, pathology].filter(Boolean).join(", ");
  const { verdicts, verdict } = read?.confirmed.consensus ?? {};
  return verdicts
    ? [...Object.entries(verdicts).map(([name, one]) => [name, words(one)]), ["Exported as", words(verdict)]]
    : [];
}

function verdicts(sheets) {
  const { active } = state;
  const choose = (label, options, field) =>
    menu(
      label,
      options,
      active.verdict[field],
      (value) => declare([active], { [field]: value }),
      state.mode === "blind",
    );
  return [
    sheets.map(markingRow),
    !active.refusal &&
      h(
        "p.row",
        h("span.view.active", active.label),
        choose("BI-RADS", BIRADS, "birads"),
        choose("Pathology", PATHOLOGIES, "pathology"),
      ),
    definitions(opinions(active)),
  ];
}

function imageFacts(sheet) {
  const { picture } = sheet;
  const spacing = picture && [...new Set(picture.spacing_mm.map((mm) => Number(mm.toFixed(4))))].join(" × ");
  const chooseVoi = (voi) => {
    sheet.voi = voi;
    update({ windowDrag: { x: 0, y: 0 } });
  };
  return definitions([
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
  const {
    active,
    mode,
    case: { withheld, locked, pairs },
  } = state;
  const modes = [["own", "My read"], locked && ["blind", "Blind read"], !withheld && ["consensus", "Consensus"]].filter(
    Boolean,
  );
  fill(byId("modes"), [modes, mode], () => modes.map(([id, label]) => toggle(label, id === mode, () => setMode(id))));
  byId("lock").hidden = !withheld;

  const saving = state.saveFailure ? ["span.bad", "Not saved"] : ["span.quiet", state.unsaved ? "Saving…" : "Saved"];
  fill(byId("saved"), [saving, state.reader], () => state.reader && h(...saving));

  const sheets = pairs
    .flat()
    .map((position) => state.sheets[position])
    .filter(({ refusal }) => !refusal);
  const said = sheets.map(({ id, verdict }) => [id, verdict]);
  fill(byId("verdicts"), [state.case.opened, said, active.id, mode, opinions(active)], () => verdicts(sheets));

  fill(byId("image"), [state.case.opened, active.id, active.voi, Boolean(active.picture)], () => imageFacts(active));
}
