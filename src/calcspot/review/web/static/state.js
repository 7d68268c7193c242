// What the page shows. Change it, then call `redraw`.

/** @import { Sheet } from "./sheet.js" */

/** How one reader has set the page up. The next reader starts from these. */
export const freshSettings = () => ({
  /** @type {Mode} "blind" is the reader's own read before locking, and "detector" an adjudicator's look at the marks */
  mode: "own",
  tool: "select",
  windowDrag: { x: 0, y: 0 },
  inverted: false,
  magnifier: false,
  showMarks: true,
  showAnnotations: true,
  showBand: true,
  showMembers: false, // rings would hide the shapes by which a cluster is judged
  alert: "",
});

/** What belongs to the open case. Things are held by what they are, never by their place in a list. */
export const freshCase = () => ({
  /** @type {CaseRecord | null} */
  case: null,
  /** @type {Sheet[]} one for each image of the case */
  sheets: [],
  /** @type {Sheet[]} the same for the woman's last exam */
  earlierSheets: [],
  /** @type {Sheet[][]} the groups of this exam's sheets on screen; a group hangs back to back */
  layout: [],
  /** @type {Sheet[][] | null} the layout to go back to, while a lesion is magnified */
  layoutBefore: null,
  /** @type {Sheet | null} */
  active: null,
  /** @type {{sheet: Sheet, id: string, wholeLesion?: boolean} | null} */
  selection: null,
  /** @type {{sheet: Sheet, x: number, y: number} | null} where the pointer rests */
  pointedAt: null,
  wantedStep: 0, // a step through the findings that waits for them to load
  showPrior: false,
  /** @type {"present" | "earlier" | null} whose turn it is, while the exams flicker */
  flicker: null,
});

export const state = {
  /** @type {Study | null} */
  study: null,
  reader: "",
  adjudicator: false,
  arrangement: { sort: "name", find: "", show: "all" }, // of the worklist
  /** @type {Map<string, Thresholds>} the detectors shown, each with its slider's settings */
  sources: new Map(),
  /** @type {string | null} the id of the case that is open or on its way */
  wantedCase: null,
  ...freshSettings(),
  ...freshCase(),

  saveFailure: "", // why the edits that wait cannot be delivered
  storageFull: false,
  serverSilent: false,
  tokenExpired: false,
  /** @type {Map<symbol, string>} a message for each load that is being tried again */
  failedLoads: new Map(),
};

const painters = [];
let scheduled = false;

export const onRedraw = (painter) => painters.push(painter);

export function redraw() {
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    for (const painter of painters) painter();
  });
}

/** @param {Partial<typeof state>} changes */
export function update(changes) {
  Object.assign(state, changes);
  redraw();
}

/** Show a message until the next key or click. */
export const warn = (alert) => update({ alert });

export const isSelected = ({ sheet, id }) => sheet === state.selection?.sheet && id === state.selection.id;

/** @returns {Map<string, Thresholds>} */
export const firstSource = ({ sources }) => new Map(sources.slice(0, 1).map(({ id }) => [id, {}]));

/**
 * The detectors whose marks may be shown, on the case or on one sheet of it.
 * @param {Sheet} [sheet]
 */
export function visibleSources(sheet) {
  const isShown = ["own", "detector"].includes(state.mode) && !state.case.withheld && !sheet?.earlierExam?.withheld;
  return isShown ? [...state.sources.keys()] : [];
}
