// The message at the top of the page: the gravest thing that has gone wrong.

import { useAddress } from "./connection.js";
import { byId, count, fill, h } from "./dom.js";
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
  h("button", { onclick: retryRefused }, "Try again"),
  h("button", { onclick: discardRefused }, "Discard"),
];

/** Its text, and a function that makes its controls. */
function message() {
  const [waiting, refused] = [waitingEdits().length, refusedEdits()];
  const where = state.storageFull
    ? "Keep this tab open: the browser has no room to keep them."
    : "Kept in this browser.";
  const unsaved = waiting ? `${count(waiting, "edit")} not saved yet. ${where} ` : "";
  if (state.tokenExpired) {
    const advice = "The server was started again. Open the new address that it printed, or paste it here:";
    return [unsaved + advice, addressField];
  }
  if (state.saveFailure && waiting) return [`${unsaved}Trying again, as ${state.saveFailure}…`];
  if (state.serverSilent) return [`${unsaved}The server does not answer. Trying again…`];
  if (state.failedLoads.size) return [`${state.failedLoads.values().next().value} Trying again…`];
  if (state.alert || !refused.length) return [state.alert];
  const [{ image, refusal }] = refused;
  return [`${count(refused.length, "edit")} not saved, on ${image}: ${refusal}.`, refusalButtons];
}

export function drawBanner() {
  const [text, controls] = message();
  byId("alert").hidden = !text;
  fill(byId("alert-text"), text, () => text);
  fill(byId("alert-controls"), controls?.name ?? "", () => controls?.());
}
