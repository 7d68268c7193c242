// Starts the page, and draws it whenever the state changes.

import { get, persist } from "./api.js";
import { drawBanner } from "./banner.js";
import { closeCase, openCase, position, refreshCase, restoreOrder } from "./cases.js";
import { drawCommands } from "./commands.js";
import { keepInTouch } from "./connection.js";
import { drawDetectionPanel } from "./detection-panel.js";
import { byId, fill, write } from "./dom.js";
import { drawFindingPanel, drawInset } from "./finding-panel.js";
import { closePanes, drawLayout, onScreen } from "./layout.js";
import { awaitsChanges, awaitsLesions } from "./lesions.js";
import { allSaved } from "./outbox.js";
import { drawReadPanel } from "./read-panel.js";
import { resumeReader, signIn } from "./reader.js";
import { firstSource, freshSettings, onRedraw, redraw, state, update, warn } from "./state.js";
import { stepFinding } from "./stepping.js";
import { drawWorklist, loadWorklist, resetWorklist, restoreArrangement, setCursor } from "./worklist.js";

function drawCase() {
  if (state.wantedStep) stepFinding(state.wantedStep);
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
  const isLoading = [...state.sheets, ...onScreen()].some((sheet) => sheet.isLoading);
  byId("case").ariaBusy = String(isLoading || awaitsLesions() || awaitsChanges());
}

/** Hidden is not enough: nothing of a closed case stays in the page. */
function wipeCase() {
  closeCase();
  closePanes();
  drawInset(null);
  const parts = "case-title case-date finding-title gaps finding declarations outcome sources image";
  for (const id of parts.split(" ")) fill(byId(id), null, () => []);
  Object.assign(byId("case-title"), { title: "" });
  byId("case").ariaBusy = "true";
}

function draw() {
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
  if (state.case) setCursor(state.case.id);
  wipeCase();
  return loadWorklist();
}

/** Nothing that one reader was shown stays for the next. Somebody who signs in to annotate keeps the open case. */
function changeReader(/** @type {CustomEvent} */ { detail: { previous } }) {
  update({ mode: "own", selection: null });
  if (!previous && state.case) return refreshCase();
  for (const dialog of previous ? document.querySelectorAll("dialog") : []) dialog.close();
  wipeCase();
  update({ ...freshSettings(), sources: firstSource(state.study) });
  history.replaceState(null, "", location.pathname + location.search);
  return resetWorklist();
}

addEventListener("unhandledrejection", ({ reason }) => warn(`That did not work: ${reason.message}.`));

async function start() {
  onRedraw(drawBanner);
  const study = await persist("the study", () => get("study"));
  byId("folder").textContent = study.title;
  for (const element of document.querySelectorAll(".notice")) element.textContent = study.notice;
  update({ study, sources: firstSource(study) });
  await persist("the reader", resumeReader);
  onRedraw(draw);
  restoreArrangement();
  restoreOrder();
  redraw();
  addEventListener("hashchange", route);
  addEventListener("readerchange", changeReader);
  keepInTouch();
  allSaved();
  if (study.blind && !state.reader) signIn();
  await route();
}

start();
