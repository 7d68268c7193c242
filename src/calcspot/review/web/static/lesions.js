// The lesions of the open case, their change since the last exam, and the band in which a spot in one view lies in
// the other. The server finds all three.

import { LatestAnswer } from "./api.js";
import { centreOf } from "./camera.js";
import { isSelected, state, visibleSources } from "./state.js";

const summary = new LatestAnswer("the lesions");
const changes = new LatestAnswer("the change since the last exam", { limitMs: 0 });
const bands = new LatestAnswer("the matching band");

export function forgetLesions() {
  for (const answer of [summary, changes, bands]) answer.forget();
  state.pointedAt = null;
}

/** A question about these sheets' results. Null until each has one. */
function queryAbout(sheets, source) {
  const results = sheets.filter(({ refusal }) => !refusal).map((sheet) => sheet.result(source));
  if (results.some(({ status }) => status === "pending")) return null;
  const files = results.map(({ sha256 }) => sha256?.slice(0, 8)).join(""); // so that a replaced file asks anew
  return { files, ...state.sources.get(source) };
}

/** @returns {StudySummary | null} */
function ask(answer, route, sheets) {
  const [source] = visibleSources();
  const query = source && queryAbout(sheets, source);
  return query ? answer.to(`cases/${state.case.id}/${route}/${source}`, query) : null;
}

/** What the first detector on show makes of the whole study. Null until it is known. */
export const studySummary = () => ask(summary, "lesions", state.sheets);

const mayCompare = () => Boolean(studySummary()?.lesions?.length) && state.case.earlier?.withheld === false;

/** The same with each lesion's change, which takes longer. */
export const comparedSummary = () =>
  mayCompare() ? ask(changes, "changes", [...state.sheets, ...state.earlierSheets]) : null;

export const awaitsLesions = () => visibleSources().length > 0 && !studySummary();
export const awaitsChanges = () => mayCompare() && !comparedSummary();

/** @param {Sighting} sighting */
const withSheet = (sighting) => ({ ...sighting, sheet: state.sheets.find(({ id }) => id === sighting.image) });

/**
 * Most suspicious first.
 * @returns {Lesion[]}
 */
export function lesions() {
  const found = comparedSummary()?.lesions ?? studySummary()?.lesions ?? [];
  // The result of a file that has been replaced since is not on screen.
  const isShown = ({ sheet }) => sheet && !sheet.refusal && sheet.result(visibleSources()[0]).status === "analysed";
  return found
    .map((lesion) => ({ ...lesion, sightings: lesion.sightings.map(withSheet).filter(isShown) }))
    .filter(({ sightings }) => sightings.some(({ marked }) => marked));
}

/** @param {Lesion} lesion */
export const isSelectedLesion = ({ sightings }) =>
  sightings.some(({ sheet, cluster }) => isSelected({ sheet, id: cluster.id }));

export const selectedLesion = () => (state.selection ? lesions().find(isSelectedLesion) : undefined);

/** The selected lesion as one sheet shows it. */
export const sightingOn = (sheet) => selectedLesion()?.sightings.find((sighting) => sighting.sheet === sheet);

/** The other views of a sheet's breast. */
export const otherViews = ({ side, view }) =>
  state.sheets.filter((one) => side && one.side === side && one.view !== view && !one.notCounted && !one.refusal);

/** The spot under the resting pointer, or else the selected lesion if only one view shows it. */
function spot() {
  if (state.pointedAt) return state.pointedAt;
  const sightings = selectedLesion()?.sightings ?? [];
  return sightings.length === 1 ? { sheet: sightings[0].sheet, ...centreOf(sightings[0].cluster.box) } : null;
}

/**
 * The band to draw on a sheet, if there is one, and the cluster there that is joined to the one pointed at.
 * @returns {{outline: number[][] | null, partner: Sighting | null} | undefined}
 */
export function bandOn(sheet) {
  const [source] = visibleSources();
  const from = source && state.showBand && state.showMarks && spot();
  if (!from || !state.sheets.includes(from.sheet) || !otherViews(from.sheet).includes(sheet)) return undefined;
  const query = queryAbout([from.sheet, sheet], source);
  return query && bands.to(`images/${from.sheet.id}/bands/${source}`, { ...query, x: from.x, y: from.y })?.[sheet.id];
}
