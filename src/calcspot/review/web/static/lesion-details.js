// What is known of a lesion: its place on a diagram of the breast, its descriptors and its scores.

import { definitions, h } from "./dom.js";

function inView({ sheet, cluster: { score, measurements }, marked }) {
  const specks = measurements && `${measurements.count} calcifications`;
  return [
    sheet.label,
    [`score ${score.toFixed(2)}${marked ? "" : " (not marked)"}`, specks].filter(Boolean).join(", "),
  ];
}

export function lesionDetails(lesion) {
  const { sentence, diagram, sightings, extent_mm: extentMm, morphology, distribution, malignancy } = lesion;
  // The server's drawing holds no text from any file.
  const drawing = diagram && new DOMParser().parseFromString(diagram, "image/svg+xml").documentElement;
  return [
    h("div.lesion", drawing, h("p", sentence)),
    definitions([
      ...sightings.map(inView),
      ["Extent", extentMm && `${extentMm.toFixed(1)} mm`],
      ["Morphology", morphology],
      ["Distribution", distribution],
      ["Malignancy score", malignancy?.toFixed(2)],
    ]),
    malignancy !== null && h("p.quiet.small", lesion.malignancy_meaning),
  ];
}
