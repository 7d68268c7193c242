// Choosing detectors to compare, and the sensitivity of each.

import { byId, fill, h } from "./dom.js";
import { colourOf } from "./shapes.js";
import { redraw, state, visibleSources } from "./state.js";

/**
 * The result whose kind of image the slider speaks of: the active view's, or else any view's.
 * @returns {Marks | undefined}
 */
function resultOnScreen({ id }) {
  const sheets = [state.active, ...state.sheets].filter((sheet) => !sheet.refusal && !sheet.earlierExam);
  return sheets.map((sheet) => sheet.result(id)).find(({ status }) => status === "analysed");
}

const stopsOf = (source) => resultOnScreen(source)?.stops ?? [];

/** Where the slider stands among its stops, which are strictest first. Each kind of image has a setting of its own. */
function setting(source) {
  const chosen = state.sources.get(source.id)[resultOnScreen(source)?.kind];
  return stopsOf(source).findIndex((stop) => (chosen === undefined ? stop.is_default : stop.threshold === chosen));
}

function setStop(source, index) {
  const stop = stopsOf(source)[index];
  if (!stop) return;
  const [thresholds, { kind }] = [state.sources.get(source.id), resultOnScreen(source)];
  if (stop.is_default) delete thresholds[kind];
  else thresholds[kind] = stop.threshold;
  redraw();
}

const shownSources = () => state.study.sources.filter(({ id }) => visibleSources().includes(id));

export function stepSensitivity(step) {
  for (const source of shownSources()) setStop(source, setting(source) + step);
}

function rates(source) {
  if (!resultOnScreen(source)) return "";
  const stop = stopsOf(source)[setting(source)];
  if (!stop) return "This model’s rates are not known. Start with --model FILE to set its sensitivity.";
  return `Threshold ${stop.threshold.toFixed(2)}${stop.is_default ? " (default)" : ""}. ${stop.rates}`;
}

function controls(source) {
  const { id, label } = source;
  const checked = state.sources.has(id);
  const onchange = () => {
    if (checked) state.sources.delete(id);
    else state.sources.set(id, {});
    redraw();
  };
  const oninput = ({ target }) => setStop(source, target.valueAsNumber);
  const element = h(
    "div",
    { id: `source-${id}` },
    h("label.row", h("input", { type: "checkbox", checked, onchange }), label),
    checked && h("input", { type: "range", ariaLabel: `Sensitivity of ${label}`, oninput }),
    checked && h("p.quiet"),
  );
  element.style.accentColor = colourOf(id);
  return element;
}

export function drawDetectionPanel() {
  const { withheld } = state.case;
  const { sources } = state.study;
  byId("detection").hidden = !["own", "detector"].includes(state.mode);
  byId("withheld").hidden = !withheld;
  fill(byId("sources"), [withheld, sources, ...state.sources.keys()], () => !withheld && sources.map(controls));
  for (const source of shownSources()) {
    const element = byId(`source-${source.id}`);
    const last = stopsOf(source).length - 1;
    fill(element.querySelector("p"), rates(source), (text) => text);
    Object.assign(element.querySelector("[type=range]"), { hidden: last < 1, max: last, value: setting(source) });
  }
}
