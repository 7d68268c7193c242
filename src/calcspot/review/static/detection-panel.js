// Choosing detectors to compare, and the sensitivity of each.

import { byId, fill, h } from "./dom.js";
import { colourOf } from "./shapes.js";
import { redraw, state } from "./state.js";

/** Where the slider stands among a detector's operating points. */
function setting({ id, points, threshold: own }) {
  return points.findIndex(({ threshold }) => threshold === (state.sources.get(id) ?? own));
}

function setPoint(source, index) {
  const point = source.points[index];
  if (point) state.sources.set(source.id, point.threshold === source.threshold ? null : point.threshold);
  redraw();
}

export function stepSensitivity(step) {
  for (const source of state.study.sources) if (state.sources.has(source.id)) setPoint(source, setting(source) + step);
}

function rates(source) {
  const point = source.points[setting(source)];
  if (!point) return "This model’s rates are not known. Start with --model FILE to set its sensitivity.";
  const { false_per_image: falseMarks, threshold } = point;
  const measured = falseMarks === null ? "false marks not measured" : `${falseMarks.toFixed(2)} false marks an image`;
  return `Clusters: ${measured}${threshold === source.threshold ? " (default)" : ""}`;
}

function controls(source) {
  const { id, label, points } = source;
  const checked = state.sources.has(id);
  const onchange = () => redraw(checked ? state.sources.delete(id) : state.sources.set(id, null));
  const oninput = ({ target }) => setPoint(source, target.valueAsNumber);
  const element = h(
    "div",
    { id: `source-${id}` },
    h("label.row", h("input", { type: "checkbox", checked, onchange }), label),
    checked &&
      points.length > 1 &&
      h("input", { type: "range", max: points.length - 1, ariaLabel: `Sensitivity of ${label}`, oninput }),
    checked && h("p.quiet"),
  );
  element.style.accentColor = colourOf(id);
  return element;
}

export function drawDetectionPanel() {
  const { withheld } = state.case;
  byId("detection").hidden = state.mode !== "own";
  byId("withheld").hidden = !withheld;
  fill(byId("sources"), [withheld, ...state.sources.keys()], () => !withheld && state.study.sources.map(controls));
  for (const source of state.study.sources.filter(({ id }) => !withheld && state.sources.has(id))) {
    const element = byId(`source-${source.id}`);
    fill(element.querySelector("p"), rates(source), (text) => text);
    for (const slider of element.querySelectorAll("[type=range]")) slider.value = setting(source);
  }
}
