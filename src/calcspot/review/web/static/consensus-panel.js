// What each reader said of a selected mark or of an image's labels, and who settled it.

import { MARKINGS } from "./captions.js";
import { definitions, h, toggle } from "./dom.js";
import { declare } from "./editing.js";
import { state } from "./state.js";

/** @import { Sheet } from "./sheet.js" */

const LABEL_NAMES = { marking: "Declaration", birads: "BI-RADS", pathology: "Pathology" };

const inWords = (value) => MARKINGS[value] ?? value ?? "none";

/** @param {Question} question */
function decider({ settled_by: name, reopened, unconfirmed }) {
  if (reopened) return `${name}, but it rested on a read that is now withdrawn`;
  return name && `${name}${unconfirmed ? ", one of its readers" : ""}`;
}

/** @param {Shape} shape */
export function opinionsOn({ sheet, finding }) {
  if (!finding) return [];
  const markers = Object.entries(finding.readers).map(([name, said]) => (said ? `${name} (${said})` : name));
  const others = Object.keys(sheet.read.confirmed.opinions).filter((name) => !Object.hasOwn(finding.readers, name));
  return [
    ["In dispute", finding.dispute === "pathology" && "Its pathology: choose it below"],
    ["Marked by", markers.join(", ") || (finding.reopened ? "no read that counts" : "the consensus alone")],
    ["Not by", others.join(", ")],
    ["Settled by", decider(finding)],
  ];
}

/** @param {Label} label */
export const labelRow = (label) => [
  LABEL_NAMES[label.name],
  label.settled_by ? `${inWords(label.ruling)}, ruled by ${decider(label)}` : "Readers differ",
];

/**
 * For each label in question: every reader's opinion, and a button to rule for each.
 * @param {Sheet} sheet
 */
export function labelDetails(sheet) {
  const { labels = [], opinions = {} } = sheet.read?.confirmed ?? {};
  return labels.map((label) => {
    const { name, ruling, settled_by: settledBy } = label;
    const said = Object.entries(opinions).map(([reader, opinion]) => [reader, opinion[name]]);
    const values = new Set([...said.map(([, value]) => value).filter(Boolean), ...(settledBy ? [ruling] : [])]);
    const choice = (value) =>
      toggle(`${LABEL_NAMES[name]} ${inWords(value)}`, label.state === "settled" && value === ruling, () =>
        declare([sheet], { [name]: value }),
      );
    return [
      definitions([labelRow(label), ...said.map(([reader, value]) => [reader, inWords(value)])]),
      h("p.row.wrap", [...values].map(choice)),
    ];
  });
}

export function consensusSummary() {
  if (state.sheets.some(({ awaitsRead }) => awaitsRead)) return "Loading the reads…";
  const total = (name) => state.sheets.reduce((sum, { read }) => sum + (read?.confirmed.tally[name] ?? 0), 0);
  return `${total("agreed")} agreed, ${total("disputed")} disputed, ${total("settled")} settled.`;
}
