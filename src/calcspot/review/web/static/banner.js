// The messages at the top of the page. None hides another, since each may tell of an edit that was not saved.

import { useAddress } from "./connection.js";
import { byId, count, fill, h, write } from "./dom.js";
import { discardRefused, refusedEdits, retryRefused, waitingEdits } from "./outbox.js";
import { state } from "./state.js";

function addressField() {
  const problem = h("span");
  const oninput = ({ target }) =>
    target.value.includes("token=") &&
    useAddress(target.value).catch((error) => (problem.textContent = ` That did not work: ${error.message}.`));
  return [h("input", { type: "text", ariaLabel: "New address", placeholder: "New address", oninput }), problem];
}

const refusalButtons = () => [
  h("button", { onclick: retryRefused, title: "Save it, in place of what was changed elsewhere" }, "Try again"),
  h("button", { onclick: discardRefused }, "Discard"),
];

/** The gravest trouble in reaching the server. */
function trouble() {
  const waiting = waitingEdits().length;
  const where = state.storageFull
    ? "Keep this tab open: the browser has no room to keep them."
    : "Kept in this browser.";
  const unsaved = waiting ? `${count(waiting, "edit")} not saved yet. ${where} ` : "";
  if (state.tokenExpired) {
    return `${unsaved}The server was started again. Open the new address that it printed, or paste it here:`;
  }
  if (state.saveFailure && waiting) return `${unsaved}Trying again, as ${state.saveFailure}…`;
  if (state.serverSilent) return `${unsaved}The server does not answer. Trying again…`;
  return state.failedLoads.size ? `${state.failedLoads.values().next().value} Trying again…` : "";
}

function refusals() {
  const refused = refusedEdits();
  return refused.length
    ? `${count(refused.length, "edit")} not saved, on ${refused[0].image}: ${refused[0].refusal}.`
    : "";
}

export function drawBanner() {
  const messages = { "alert-trouble": trouble(), "alert-refused": refusals(), "alert-text": state.alert };
  for (const [id, text] of Object.entries(messages)) write(id, text);
  byId("alert").hidden = !Object.values(messages).some(Boolean);
  fill(byId("alert-address"), state.tokenExpired, (isExpired) => isExpired && addressField());
  fill(byId("alert-choices"), refusedEdits().length > 0, (isRefused) => isRefused && refusalButtons());
}
