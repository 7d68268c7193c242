// What is known of a lesion: its place on a diagram of the breast, its change, its descriptors and its scores.

import { count, definitions, h } from "./dom.js";
import { awaitsChanges, comparedSummary } from "./lesions.js";
import { state } from "./state.js";

/** @param {Sighting["earlier"]} earlier */
export function whatWasThere({ calcifications, extent_mm: extentMm }) {
  if (calcifications === null) return "not comparable";
  const length = extentMm ? ` over ${extentMm.toFixed(1)} mm` : "";
  return calcifications ? count(calcifications, "calcification") + length : "no calcification found";
}

/** @param {Sighting} sighting */
function inView({ sheet, cluster: { score, measurements }, marked, earlier }) {
  const specks = measurements && count(measurements.count, "calcification");
  return [
    [sheet.label, [`score ${score.toFixed(2)}${marked ? "" : " (not marked)"}`, specks].filter(Boolean).join(", ")],
    earlier && [`on ${state.case.earlier.date}`, whatWasThere(earlier)],
  ];
}

/** @param {Lesion} lesion */
export function changeInWords({ change }) {
  const { earlier } = state.case;
  if (!earlier) return "";
  if (change) return change[0].toUpperCase() + change.slice(1);
  if (earlier.withheld) return `Its change since ${earlier.date} is hidden until that case is locked`;
  if (awaitsChanges()) return `Comparing with ${earlier.date}…`;
  return `Not compared with ${earlier.date}: ${comparedSummary()?.refusal ?? "it was not analysed"}`;
}

/** @param {Lesion} lesion */
export function lesionDetails(lesion) {
  const { sentence, diagram, sightings, extent_mm: extentMm, morphology, distribution, malignancy } = lesion;
  // The server's drawing holds no text from any file.
  const drawing = diagram && new DOMParser().parseFromString(diagram, "image/svg+xml").documentElement;
  return [
    h("div.lesion", drawing, h("p", sentence)),
    state.case.earlier && h("p.change", changeInWords(lesion)),
    definitions([
      ...sightings.flatMap(inView),
      ["Extent", extentMm && `${extentMm.toFixed(1)} mm`],
      ["Morphology", morphology],
      ["Distribution", distribution],
      ["Malignancy score", malignancy?.score.toFixed(2)],
    ]),
    malignancy && h("p.quiet.small", malignancy.meaning),
  ];
}
