// Choosing detectors to compare, and the sensitivity of each.

import { byId, fill, h } from "./dom.js";
import { colourOf, visibleSources } from "./shapes.js";
import { redraw, state } from "./state.js";

/** The result whose kind of image, film or digital, the slider speaks of: the active view's, or else any view's. */
function resultOnScreen({ id }) {
  const sheets = [state.active, ...state.sheets].filter((sheet) => !sheet.refusal && !sheet.earlierExam);
  return sheets.map((sheet) => sheet.result(id)).find(({ status }) => status === "analysed") ?? { points: [] };
}

const thresholdOf = (source) => state.sources.get(source.id) ?? resultOnScreen(source).threshold;

/** Where the slider stands among the operating points, which are strictest first. */
const setting = (source) => resultOnScreen(source).points.findLastIndex((one) => one.threshold >= thresholdOf(source));

function setPoint(source, index) {
  const { points, threshold: own } = resultOnScreen(source);
  const point = points[index];
  if (point) state.sources.set(source.id, point.threshold === own ? null : point.threshold);
  redraw();
}

export function stepSensitivity(step) {
  const shown = state.study.sources.filter(({ id }) => visibleSources().includes(id));
  for (const source of shown) setPoint(source, setting(source) + step);
}

function rates(source) {
  const { points, kind, threshold: own, status } = resultOnScreen(source);
  if (!status) return "";
  if (!points.length) return "This model’s rates are not known. Start with --model FILE to set its sensitivity.";
  const threshold = thresholdOf(source);
  const point = points.find((one) => one.threshold === threshold) ?? {};
  const measured = [
    Number.isFinite(point.sensitivity) && `sensitivity ${point.sensitivity.toFixed(2)}`,
    Number.isFinite(point.false_per_image) && `${point.false_per_image.toFixed(2)} false marks per image`,
  ].filter(Boolean);
  const where = kind ? `on ${kind} images` : "on this model’s test images";
  const said = measured.length ? `Measured ${where}: ${measured.join(", ")}.` : `Not measured ${where}.`;
  return `Threshold ${threshold.toFixed(2)}${threshold === own ? " (default)" : ""}. ${said}`;
}

function controls(source) {
  const { id, label } = source;
  const checked = state.sources.has(id);
  const onchange = () => redraw(checked ? state.sources.delete(id) : state.sources.set(id, null));
  const oninput = ({ target }) => setPoint(source, target.valueAsNumber);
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
  for (const source of sources.filter(({ id }) => visibleSources().includes(id))) {
    const element = byId(`source-${source.id}`);
    const last = resultOnScreen(source).points.length - 1;
    fill(element.querySelector("p"), rates(source), (text) => text);
    Object.assign(element.querySelector("[type=range]"), { hidden: last < 1, max: last, value: setting(source) });
  }
}
