// Locking a blind read, and withdrawing a read.

import { post } from "./api.js";
import { refreshCase } from "./cases.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { isReady } from "./editing.js";
import { allSaved, refusedEdits } from "./outbox.js";
import { signIn } from "./reader.js";
import { state } from "./state.js";

/** Send a request about the open case once every edit is saved, unless the dialog was cancelled while it waited. */
async function sendAfterEdits(route, body, cancelled) {
  const { case: record, reader, sheets } = state;
  await allSaved();
  // Asking first shows that the server answers, and that the read is the one on screen.
  const reads = sheets.map(({ read }) => read).filter(Boolean);
  if (refusedEdits().some((edit) => reads.some((read) => read.isFor(edit)))) {
    throw new Error("An edit of this case is not saved. Cancel, and try it again or discard it.");
  }
  const answers = await Promise.all(reads.map((read) => read.fetch()));
  const changed = reads.some(({ confirmed }, index) => confirmed.revision !== answers[index].revision);
  for (const [index, read] of reads.entries()) read.accept(answers[index]);
  if (cancelled.aborted) return;
  if (changed) throw new Error("The read was changed elsewhere. Cancel, and look at it again.");
  await post(`cases/${record.id}/${route}`, body, { reader });
  dispatchEvent(new Event("lockchange"));
  await refreshCase();
}

export async function lockCase() {
  if (!state.case.withheld) return;
  if (!state.reader) return signIn();
  if (!isReady(state.sheets)) return;
  const open = state.sheets.filter((one) => !one.refusal && !one.notCounted && one.declaration.marking === "partial");
  const content = [
    h(
      "p",
      "Your blind read is kept as it stands, and the marks appear. Later edits are kept apart. This cannot be undone.",
    ),
    open.length > 0 && h("p.bad", `Still partial: ${open.map(({ label }) => label).join(", ")}.`),
  ];
  await ask("Lock your read?", content, "Lock", (cancelled) => sendAfterEdits("lock", {}, cancelled));
}

export const isWithdrawn = () => state.sheets.some(({ read }) => read?.confirmed.withdrawn);

export async function withdrawOrRestore() {
  if (!isReady(state.sheets)) return;
  const withdrawn = !isWithdrawn();
  const [action, effect] = withdrawn
    ? ["Withdraw", "It will count in no consensus and no export. It stays in the store, and you can restore it."]
    : ["Restore", "It will count in the consensus and the exports again."];
  await ask(`${action} your read of this case?`, h("p", effect), action, (cancelled) =>
    sendAfterEdits("withdrawal", { withdrawn }, cancelled),
  );
}
