// The lesions of the open case, and the arc on which a spot in one view lies in the other. The server finds both.

import { LatestAnswer } from "./api.js";
import { centreOf } from "./camera.js";
import { idOf, isSelected, visibleSources } from "./shapes.js";
import { state } from "./state.js";

const summary = new LatestAnswer("the lesions");
const arcs = new LatestAnswer("the matching arc");

export function forgetLesions() {
  summary.forget();
  arcs.forget();
  state.pointedAt = null;
}

/** What the first detector on show makes of the whole study. Null until each view has its result. */
export function studySummary() {
  const [source] = visibleSources();
  if (!source) return null;
  const results = state.sheets.filter(({ refusal }) => !refusal).map((sheet) => sheet.result(source));
  if (results.some(({ status }) => status === "pending")) return null;
  const threshold = state.sources.get(source);
  const files = results.map(({ sha256 }) => sha256?.slice(0, 8)).join(""); // so that a replaced file asks anew
  return summary.to(`cases/${state.case.id}/lesions/${source}`, { files, ...(threshold !== null && { threshold }) });
}

/** Most suspicious first. Each sighting has its `sheet`, and the `id` of its shape. */
export function lesions() {
  const [source] = visibleSources();
  const resolve = (sighting) => {
    const sheet = state.sheets.find(({ id }) => id === sighting.image);
    const result = sheet && !sheet.refusal && sheet.result(source);
    const cluster = result?.clusters?.[sighting.index];
    return cluster ? [{ ...sighting, sheet, source, cluster, id: idOf(result.model_id, "box", cluster.box) }] : [];
  };
  return (studySummary()?.lesions ?? [])
    .map((lesion) => ({ ...lesion, sightings: lesion.sightings.flatMap(resolve) }))
    .filter(({ sightings }) => sightings.some(({ marked }) => marked));
}

export const selectedLesion = () => state.selection && lesions().find(({ sightings }) => sightings.some(isSelected));

/** The other views of a sheet's breast. */
export const otherViews = ({ side, view }) =>
  state.sheets.filter((one) => side && one.side === side && one.view !== view && !one.notCounted && !one.refusal);

/** The spot under the resting pointer, or else the selected lesion if only one view shows it. */
function spot() {
  if (state.pointedAt) return state.pointedAt;
  const { sightings = [] } = selectedLesion() ?? {};
  return sightings.length === 1 && { sheet: sightings[0].sheet, ...centreOf(sightings[0].cluster.box) };
}

/** The stored points of the arc to draw on a sheet, if there is one. */
export function arcOn(sheet) {
  const [source] = visibleSources();
  const from = source && state.showArc && state.showMarks && spot();
  if (!from || !state.sheets.includes(from.sheet) || !otherViews(from.sheet).includes(sheet)) return null;
  if ([from.sheet, sheet].some((one) => one.result(source).status !== "analysed")) return null;
  return arcs.to(`images/${from.sheet.id}/arcs/${source}`, { x: from.x, y: from.y })?.[sheet.id];
}
