// Every command with its keys. The toolbar, the keyboard and the help all come from these tables.

import { addressOf } from "./api.js";
import { position, setMode, stayWithCase, stepCase } from "./cases.js";
import { stepSensitivity } from "./detection-panel.js";
import { ask } from "./dialog.js";
import { buttonsWith, byId, h } from "./dom.js";
import { accept, acceptWithMembers, declare, declareShown, history, redo, reject, remove, undo } from "./editing.js";
import { exportDialog } from "./exporting.js";
import { showFiltered } from "./finding-panel.js";
import { fitAll, nextHanging, nextView, toggleSingle, zoomBy, zoomToActualSize } from "./layout.js";
import { studySummary } from "./lesions.js";
import { lockCase, withdrawOrRestore } from "./locking.js";
import { toggleFlicker } from "./prior.js";
import { signIn, signOut } from "./reader.js";
import { state, update, visibleSources, warn } from "./state.js";
import { leaveLesion, stepFinding, togglePrior, zoomToFinding } from "./stepping.js";
import { arrangeBy, moveCursor, openAtCursor } from "./worklist.js";

const command = (keys, label, run, more) => ({ keys: keys.split(" "), label, run, ...more });
const tool = (keys, label, name) =>
  command(keys, label, () => update({ tool: name }), { pressed: () => state.tool === name });
const flag = (keys, label, name) =>
  command(keys, label, () => update({ [name]: !state[name] }), { pressed: () => state[name] });

const bothExams = () => [...state.sheets, ...state.earlierSheets];

function nextVoi() {
  for (const sheet of bothExams()) if (sheet.picture) sheet.voi = (sheet.voi + 1) % sheet.picture.vois.length;
  update({ windowDrag: { x: 0, y: 0 } });
}

function putAway() {
  stayWithCase();
  for (const sheet of bothExams()) sheet.ruler = null;
  update({ tool: "select", selection: null, magnifier: false, flicker: null, wantedStep: 0 });
  leaveLesion();
}

function toggleConsensus() {
  const other = state.adjudicator ? "detector" : "own";
  if (!state.case.withheld) setMode(state.mode === "consensus" ? other : "consensus");
}

const hasReport = () =>
  !state.case.withheld && state.sources.size > 0 && (!visibleSources().length || Boolean(studySummary()));

function openReport() {
  if (!hasReport()) return warn("The report needs a detector’s marks of the whole case.");
  const [[source, thresholds]] = state.sources;
  open(addressOf(`cases/${state.case.id}/report/${source}`, thresholds), "_blank", "noopener");
}

function nextSort() {
  const sorts = buttonsWith("data-sort").flatMap(({ hidden, dataset }) => (hidden ? [] : [dataset.sort]));
  arrangeBy({ sort: sorts[(sorts.indexOf(state.arrangement.sort) + 1) % sorts.length] });
}

/** A command that moves a setting of the worklist between two values. */
const either = (name, one, other) => () => arrangeBy({ [name]: state.arrangement[name] === one ? other : one });

const IN_CASE = {
  "Moving about": {
    nextFinding: command("Space", "Next lesion, cluster or dispute", () => stepFinding(1)),
    previousFinding: command("Shift+Space", "The previous one", () => stepFinding(-1)),
    nextCase: command("PageDown .", "Next case", () => stepCase(1), {
      enabled: () => position().index + 1 < position().total,
    }),
    previousCase: command("PageUp ,", "Previous case", () => stepCase(-1), { enabled: () => position().index > 0 }),
    nextView: command("→", "Next view", () => nextView(1)),
    previousView: command("←", "Previous view", () => nextView(-1)),
    nextHanging: command("↓", "Next hanging", () => nextHanging(1)),
    previousHanging: command("↑", "Previous hanging", () => nextHanging(-1)),
    single: command("Enter", "One view alone, and back", toggleSingle),
    earlierExam: command("H", "The earlier exam: a lesion now and then", togglePrior, {
      pressed: () => state.showPrior,
    }),
    flicker: command("J", "Flicker between the two exams", toggleFlicker, { pressed: () => Boolean(state.flicker) }),
    report: command("Shift+R", "The case’s report", openReport, { enabled: hasReport }),
    worklist: command("Q", "Worklist", () => (location.hash = "")),
  },
  Looking: {
    fit: command("0", "Fit all at one scale", fitAll),
    actualSize: command("1", "One image pixel a screen pixel", zoomToActualSize),
    zoomIn: command("+ =", "Zoom in", () => zoomBy(Math.SQRT2)),
    zoomOut: command("-", "Zoom out", () => zoomBy(Math.SQRT1_2)),
    zoomToFinding: command("Z", "Zoom to the selected mark", zoomToFinding),
    magnifier: flag("G", "Magnifying glass", "magnifier"),
    invert: flag("I", "Invert", "inverted"),
    resetWindow: command("D", "The file’s window again", () => update({ windowDrag: { x: 0, y: 0 } })),
    nextVoi: command("Shift+W", "The file’s next window", nextVoi),
  },
  Tools: {
    select: tool("V", "Select, move and pan", "select"),
    window: tool("W", "Window (or drag the right button)", "window"),
    ruler: tool("L", "Ruler", "ruler"),
    point: tool("P", "Add calcifications", "point"),
    box: tool("B", "Draw a cluster’s box", "box"),
    putAway: command("Escape", "Put tools away; leave the lesion", putAway),
  },
  Marks: {
    marks: flag("M", "Detectors’ marks on or off", "showMarks"),
    members: flag("T", "Rings inside clusters on or off", "showMembers"),
    annotations: flag("O", "Annotations on or off", "showAnnotations"),
    band: flag("X", "The matching band on or off", "showBand"),
    moreSensitive: command("]", "More sensitive", () => stepSensitivity(1)),
    lessSensitive: command("[", "Less sensitive", () => stepSensitivity(-1)),
    filtered: command("F", "Filtered images behind the mark", showFiltered),
  },
  Annotating: {
    accept: command("A", "Accept", accept),
    acceptAll: command("Shift+A", "Accept with its calcifications", acceptWithMembers),
    reject: command("R", "Reject", reject),
    remove: command("Delete Backspace", "Delete", remove),
    complete: command("C", "The view is complete", () => declare([state.active], { marking: "complete" })),
    free: command("N", "The view has no calcifications", () => declare([state.active], { marking: "normal" })),
    allComplete: command("Shift+C", "All views on screen are complete", () => declareShown("complete")),
    allFree: command("Shift+N", "No view on screen has any", () => declareShown("normal")),
    undo: command("Ctrl+Z", "Undo", undo, { enabled: () => history.done.length > 0 }),
    redo: command("Ctrl+Y Ctrl+Shift+Z", "Redo", redo, { enabled: () => history.undone.length > 0 }),
    lock: command("Shift+L", "Lock the blind read", lockCase),
    withdraw: command("Shift+X", "Withdraw the read, or restore it", () => state.mode === "own" && withdrawOrRestore()),
    consensus: command("K", "Consensus, and back", toggleConsensus),
  },
};

const IN_WORKLIST = {
  Worklist: {
    down: command("↓", "Next row", () => moveCursor(1)),
    up: command("↑", "Previous row", () => moveCursor(-1)),
    open: command("Enter", "Open the case", openAtCursor),
    sort: command("S", "Sort by score, by new lesions or by name", nextSort),
    disputed: command("D", "Only cases with open disputes", either("show", "all", "disputed"), {
      pressed: () => state.arrangement.show === "disputed",
    }),
    find: command("/", "Find", () => byId("find").focus()),
  },
};

const ANYWHERE = {
  Anywhere: {
    signIn: command("U", "Change the reader", signIn),
    signOut: command("Shift+U", "Sign out", signOut),
    export: command("E", "Export", exportDialog),
    help: command("?", "These keys", showHelp),
  },
};

function showHelp() {
  const line = ({ keys, label }) => h("p", label, h("kbd", keys[0]));
  const section = ([title, commands]) => h("section", h("strong", title), Object.values(commands).map(line));
  return ask("Keys", h("div.keys", Object.entries({ ...IN_CASE, ...IN_WORKLIST, ...ANYWHERE }).map(section)));
}

const available = () => Object.assign({}, ...Object.values({ ...(state.case ? IN_CASE : IN_WORKLIST), ...ANYWHERE }));

const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };

function keyName({ key, ctrlKey, metaKey, shiftKey }) {
  const isLetter = /^[a-z]$/i.test(key);
  const shift = shiftKey && (isLetter || key === " ") ? "Shift+" : "";
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shift}${isLetter ? key.toUpperCase() : (KEY_NAMES[key] ?? key)}`;
}

/** Whether a key is for the control that has the focus. */
function isForControl({ target, key, altKey }) {
  if (target === byId("find")) return !["Enter", "ArrowDown"].includes(key);
  // A closed menu would take a letter or an arrow as a choice, so it gets only the keys that open or leave it.
  if (target.matches("select"))
    return ["Tab", "Shift", "Alt", "Enter"].includes(key) || (altKey && key === "ArrowDown");
  return target.matches("input") || (target.matches("button") && [" ", "Enter"].includes(key));
}

const HOLDABLE = ["undo", "redo"];
const writes = new Set(Object.keys(IN_CASE.Annotating).filter((name) => !HOLDABLE.includes(name)));

addEventListener("keydown", (/** @type {KeyboardEvent & {target: HTMLElement}} */ event) => {
  if (document.querySelector("dialog[open]") || isForControl(event)) return;
  if (event.target.matches("select") && !event.ctrlKey && !event.metaKey) event.preventDefault();
  if (event.target.matches("input, select")) event.target.blur();
  const [name, found] = Object.entries(available()).find(([, { keys }]) => keys.includes(keyName(event))) ?? [];
  if (!found || (event.altKey && !"[]".includes(event.key))) return;
  event.preventDefault();
  if (event.repeat && writes.has(name)) return; // a held key must not go on to label the next view or case
  update({ alert: "" });
  found.run();
});

addEventListener("pointerdown", () => update({ alert: "", wantedStep: 0 }));

// Whoever works on the image before her means that case, however long the next one has been on its way.
byId("case").addEventListener("pointerdown", ({ button }) => button === 0 && stayWithCase(), { capture: true });

// A control that was used with the mouse gives the keyboard back, or Space would work it again.
addEventListener("pointerup", (/** @type {PointerEvent & {target: HTMLElement}} */ { target }) => {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  if (!target.closest("dialog") && focused.matches("button, [type=range], [type=checkbox]")) focused.blur();
});

addEventListener("click", (/** @type {MouseEvent & {target: HTMLElement}} */ { target, detail }) => {
  const focused = document.activeElement.closest("input");
  if (detail && focused?.matches("aside [type=checkbox]")) focused.blur();
  available()[target.dataset.command]?.run();
});

export function drawCommands() {
  const commands = available();
  for (const button of buttonsWith("data-command")) {
    const { label, keys, pressed, enabled } = commands[button.dataset.command] ?? {};
    if (label) Object.assign(button, { title: `${label} (${keys[0]})`, disabled: enabled?.() === false });
    if (pressed) button.ariaPressed = String(pressed());
  }
}
