// What the page shows. Change it, then call `redraw`.

export const state = {
  study: null,
  reader: "",
  sort: "name",
  find: "",

  case: null,
  sheets: [], // one for each image of the case
  layout: [], // the groups of sheets on screen; a group hangs back to back
  active: null,
  selection: null, // {sheet, id}
  mode: "own", // whose read: "own", "blind" (the reader's own, before locking) or "consensus"
  sources: new Map(), // the detectors shown, each with its threshold

  tool: "select",
  windowDrag: { x: 0, y: 0 },
  inverted: false,
  magnifier: false,
  showMarks: true,
  showAnnotations: true,
  showMembers: false, // rings would hide the shapes by which a cluster is judged

  unsaved: 0,
  saveFailure: "", // why the edits that wait cannot be delivered
  lostEdit: "", // why one was refused; it shows until the reader dismisses it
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
