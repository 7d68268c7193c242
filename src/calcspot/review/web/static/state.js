// What the page shows. Change it, then call `redraw`.

export const state = {
  study: null,
  reader: "",
  adjudicator: false,
  arrangement: { sort: "name", find: "", show: "all" }, // of the worklist

  wantedCase: null, // the id of the case that is open or on its way
  case: null,
  sheets: [], // one for each image of the case
  earlierSheets: [], // the same for the woman's last exam
  layout: [], // the groups of sheets on screen; a group hangs back to back
  layoutBefore: null, // the layout to go back to, while a lesion is magnified
  active: null,
  selection: null, // {sheet, id, wholeLesion}
  pointedAt: null, // {sheet, x, y}, where the pointer rests
  mode: "own", // "own", "blind" (the reader's own, before locking), "consensus", or an adjudicator's "detector"
  sources: new Map(), // the detectors shown, each with its threshold

  tool: "select",
  windowDrag: { x: 0, y: 0 },
  inverted: false,
  magnifier: false,
  showMarks: true,
  showAnnotations: true,
  showArc: true,
  showMembers: false, // rings would hide the shapes by which a cluster is judged

  saveFailure: "", // why the edits that wait cannot be delivered
  storageFull: false,
  serverSilent: false,
  tokenExpired: false,
  failedLoads: new Map(), // a message for each load that is being tried again
  alert: "",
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

export function update(changes) {
  Object.assign(state, changes);
  redraw();
}

/** Show a message until the next key or click. */
export const warn = (alert) => update({ alert });
