// Starts the page, and draws it whenever the state changes.

import { get, persist } from "./api.js";
import { drawBanner } from "./banner.js";
import { closeCase, openCase, position, refreshCase } from "./cases.js";
import { drawCommands } from "./commands.js";
import { firstSource, keepInTouch } from "./connection.js";
import { drawDetectionPanel } from "./detection-panel.js";
import { byId, fill } from "./dom.js";
import { drawFindingPanel } from "./finding-panel.js";
import { drawLayout } from "./layout.js";
import { studySummary } from "./lesions.js";
import { allSaved } from "./outbox.js";
import { drawReadPanel } from "./read-panel.js";
import { enrol, signIn } from "./reader.js";
import { visibleSources } from "./shapes.js";
import { onRedraw, state, update, warn } from "./state.js";
import { drawWorklist, loadWorklist, resetWorklist, restoreArrangement, setCursor } from "./worklist.js";

const write = (id, text) => fill(byId(id), text, () => text);

function drawCase() {
  const { index, total } = position();
  write("case-title", state.case.title);
  byId("case-title").title = state.case.title;
  write("case-date", state.case.date);
  write("position", index < 0 ? "" : `${index + 1} / ${total}`);
  byId("case").dataset.tool = state.tool;
  drawLayout();
  drawFindingPanel();
  drawDetectionPanel();
  drawReadPanel();
  const awaitsLesions = visibleSources().length > 0 && !studySummary();
  byId("case").ariaBusy = String(awaitsLesions || state.sheets.some(({ isLoading }) => isLoading));
}

function draw() {
  drawBanner();
  if (!state.study) return;
  document.body.classList.toggle("in-case", Boolean(state.case));
  write("reader", state.reader ? `${state.reader}${state.adjudicator ? " (adjudicator)" : ""}` : "Sign in");
  byId("sign-out").hidden = !state.reader;
  byId("blind").hidden = !state.study.blind;
  if (state.case) drawCase();
  else drawWorklist();
  drawCommands();
}

function route() {
  if (location.hash.length > 1) {
    return openCase(location.hash.slice(1)).catch((error) => {
      location.hash = state.case?.id ?? "";
      throw error;
    });
  }
  if (state.case) setCursor(position().index);
  closeCase();
  return loadWorklist();
}

/** Nothing that one reader was shown stays for the next. Somebody who signs in to annotate keeps the open case. */
function changeReader({ detail: { previous } }) {
  update({ mode: "own", selection: null });
  if (!previous && state.case) return refreshCase();
  closeCase();
  update({ sources: firstSource(state.study), tool: "select" });
  history.replaceState(null, "", location.pathname + location.search);
  return resetWorklist();
}

addEventListener("unhandledrejection", ({ reason }) => warn(`That did not work: ${reason.message}.`));

async function start() {
  onRedraw(draw);
  const remembered = sessionStorage.getItem("reader");
  const [study] = await persist("the study", () => Promise.all([get("study"), remembered && enrol(remembered)]));
  byId("folder").textContent = study.title;
  for (const element of document.querySelectorAll(".notice")) element.textContent = study.notice;
  update({ study, sources: firstSource(study) });
  restoreArrangement();
  addEventListener("hashchange", route);
  addEventListener("readerchange", changeReader);
  keepInTouch();
  allSaved();
  if (study.blind && !state.reader) signIn();
  await route();
}

start();
