// Every command with its keys. The toolbar, the keyboard and the help all come from these tables.

import { lockCase, position, setMode, stepCase } from "./cases.js";
import { stepSensitivity } from "./detection-panel.js";
import { ask } from "./dialog.js";
import { byId, h } from "./dom.js";
import { acceptWithMembers, declare, history, judge, redo, remove, undo } from "./editing.js";
import { exportDialog } from "./exporting.js";
import { showFiltered, stepFinding, zoomToFinding } from "./finding-panel.js";
import { hang, nextHanging, nextView, toggleSingle, zoomBy, zoomToActualSize } from "./layout.js";
import { signIn } from "./reader.js";
import { state, update } from "./state.js";
import { arrangeBy, moveCursor, openAtCursor } from "./worklist.js";

const command = (keys, label, run, more) => ({ keys: keys.split(" "), label, run, ...more });
const tool = (keys, label, name) =>
  command(keys, label, () => update({ tool: name }), { pressed: () => state.tool === name });
const flag = (keys, label, name) =>
  command(keys, label, () => update({ [name]: !state[name] }), { pressed: () => state[name] });

function nextVoi() {
  for (const sheet of state.sheets) if (sheet.picture) sheet.voi = (sheet.voi + 1) % sheet.picture.vois.length;
  update({ windowDrag: { x: 0, y: 0 } });
}

function putAway() {
  for (const sheet of state.sheets) sheet.ruler = null;
  update({ tool: "select", selection: null, magnifier: false });
}

const IN_CASE = {
  "Moving about": {
    nextFinding: command("Space", "Next cluster", () => stepFinding(1)),
    previousFinding: command("Shift+Space", "Previous cluster", () => stepFinding(-1)),
    nextCase: command("PageDown .", "Next case", () => stepCase(1), {
      enabled: () => position().index + 1 < position().total,
    }),
    previousCase: command("PageUp ,", "Previous case", () => stepCase(-1), { enabled: () => position().index > 0 }),
    nextView: command("→", "Next view", () => nextView(1)),
    previousView: command("←", "Previous view", () => nextView(-1)),
    nextHanging: command("↓", "Next hanging", () => nextHanging(1)),
    previousHanging: command("↑", "Previous hanging", () => nextHanging(-1)),
    single: command("Enter", "One view alone, and back", toggleSingle),
    worklist: command("Q", "Worklist", () => (location.hash = "")),
  },
  Looking: {
    fit: command("0", "Fit all at one scale", () => hang(state.layout)),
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
    putAway: command("Escape", "Put tools away", putAway),
  },
  Marks: {
    marks: flag("M", "Detectors’ marks on or off", "showMarks"),
    members: flag("T", "Rings inside clusters on or off", "showMembers"),
    annotations: flag("O", "Annotations on or off", "showAnnotations"),
    moreSensitive: command("]", "More sensitive", () => stepSensitivity(1)),
    lessSensitive: command("[", "Less sensitive", () => stepSensitivity(-1)),
    filtered: command("F", "Filtered images behind the mark", showFiltered),
  },
  Annotating: {
    accept: command("A", "Accept", () => judge(false)),
    acceptAll: command("Shift+A", "Accept with its calcifications", acceptWithMembers),
    reject: command("R", "Reject", () => judge(true)),
    remove: command("Delete Backspace", "Delete", remove),
    complete: command("C", "The view is complete", () => declare([state.active], { marking: "complete" })),
    free: command("N", "The view has no calcifications", () => declare([state.active], { marking: "normal" })),
    allComplete: command("Shift+C", "All views on screen are complete", () =>
      declare(state.layout.flat(), { marking: "complete" }),
    ),
    allFree: command("Shift+N", "No view on screen has any", () => declare(state.layout.flat(), { marking: "normal" })),
    undo: command("Ctrl+Z", "Undo", undo, { enabled: () => history.done.length > 0 }),
    redo: command("Ctrl+Y Ctrl+Shift+Z", "Redo", redo, { enabled: () => history.undone.length > 0 }),
    lock: command("Shift+L", "Lock the blind read", lockCase),
    consensus: command(
      "K",
      "Consensus, and back",
      () => state.case.withheld || setMode(state.mode === "consensus" ? "own" : "consensus"),
    ),
  },
};

const IN_WORKLIST = {
  Worklist: {
    down: command("↓", "Next row", () => moveCursor(1)),
    up: command("↑", "Previous row", () => moveCursor(-1)),
    open: command("Enter", "Open the case", openAtCursor),
    sort: command("S", "Sort by score or by name", () => arrangeBy({ sort: state.sort === "name" ? "score" : "name" })),
    find: command("/", "Find", () => byId("find").focus()),
  },
};

const ANYWHERE = {
  Anywhere: {
    signIn: command("U", "Change the reader", signIn),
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

addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]")) return;
  if (event.target === byId("find") && ["Enter", "ArrowDown"].includes(event.key)) event.target.blur();
  else if (
    event.target.matches("input, select") ||
    (event.target.matches("button") && [" ", "Enter"].includes(event.key))
  )
    return;
  const found = Object.values(available()).find(({ keys }) => keys.includes(keyName(event)));
  if (!found || (event.altKey && !"[]".includes(event.key))) return;
  event.preventDefault();
  update({ alert: "" });
  found.run();
});

addEventListener("pointerdown", () => update({ alert: "" }));

// A control that was used with the mouse gives the keyboard back.
addEventListener("click", ({ target, detail }) => {
  if (detail && !target.closest("dialog") && document.activeElement.matches("button, [type=range], [type=checkbox]")) {
    document.activeElement.blur();
  }
  available()[target.dataset.command]?.run();
});

export function drawCommands() {
  const commands = available();
  for (const button of document.querySelectorAll("[data-command]")) {
    const { label, keys, pressed, enabled } = commands[button.dataset.command] ?? {};
    if (label) Object.assign(button, { title: `${label} (${keys[0]})`, disabled: enabled?.() === false });
    if (pressed) button.ariaPressed = String(pressed());
  }
}
