// Starts the page, and draws it whenever the state changes.

import { get } from "./api.js";
import { closeCase, openCase, position, refreshCase } from "./cases.js";
import { drawCommands } from "./commands.js";
import { drawDetectionPanel } from "./detection-panel.js";
import { byId, count, fill } from "./dom.js";
import { drawFindingPanel } from "./finding-panel.js";
import { drawLayout } from "./layout.js";
import { drawReadPanel } from "./read-panel.js";
import { enrol, signIn } from "./reader.js";
import { onRedraw, state, update, warn } from "./state.js";
import { drawWorklist, forgetWorklist, loadWorklist, setCursor } from "./worklist.js";

const write = (id, text) => fill(byId(id), text, () => text);

function drawCase() {
  const { index, total } = position();
  write("case-title", [state.case.title, state.case.date].filter(Boolean).join(" · "));
  write("position", index < 0 ? "" : `${index + 1} / ${total}`);
  byId("case").dataset.tool = state.tool;
  drawLayout();
  drawFindingPanel();
  drawDetectionPanel();
  drawReadPanel();
  byId("case").ariaBusy = String(state.sheets.some(({ isLoading }) => isLoading));
}

function alertText() {
  const { saveFailure, lostEdit, unsaved, alert } = state;
  if (saveFailure) return `${count(unsaved, "edit")} not saved: ${saveFailure}. Trying again…`;
  if (lostEdit) return `An edit was not saved: ${lostEdit}. The saved state is shown. Click here to go on.`;
  return alert;
}

function draw() {
  document.body.classList.toggle("in-case", Boolean(state.case));
  write("reader", state.reader || "Sign in to annotate");
  write("alert", alertText());
  byId("alert").hidden = !alertText();
  if (state.case) drawCase();
  else drawWorklist();
  drawCommands();
}

function route() {
  if (location.hash.length > 1) {
    return openCase(location.hash.slice(1)).catch((error) => {
      if (!state.case) location.hash = "";
      throw error;
    });
  }
  if (state.case) setCursor(position().index);
  closeCase();
  return loadWorklist();
}

addEventListener("unhandledrejection", ({ reason }) => warn(`That did not work: ${reason.message}.`));
addEventListener("hashchange", route);
addEventListener("readerchange", () => Promise.all([forgetWorklist(), refreshCase()]));
byId("alert").onclick = () => update({ lostEdit: "" });

async function start() {
  const remembered = sessionStorage.getItem("reader");
  const [study] = await Promise.all([get("study"), remembered && enrol(remembered)]);
  byId("folder").textContent = study.title;
  byId("blind").hidden = !study.blind;
  for (const element of document.querySelectorAll(".notice")) element.textContent = study.notice;
  onRedraw(draw);
  update({ study, sources: new Map(study.sources.slice(0, 1).map(({ id }) => [id, null])) });
  if (study.blind && !state.reader) signIn();
  await route();
}

start();
