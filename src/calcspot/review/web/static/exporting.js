// The export dialog.

import { get, post } from "./api.js";
import { ask } from "./dialog.js";
import { count, h, menu } from "./dom.js";
import { allSaved, unsavedCount } from "./outbox.js";

export async function exportDialog() {
  const choices = await get("exports");
  if (!choices.length) return ask("Export", h("p", "There is nothing to export yet."));
  let [chosen] = choices;
  const options = choices.map((choice) => [choice, choice.label]);
  const copy = h("input", { type: "checkbox", checked: true });
  const content = [
    menu("Read to export", options, chosen, (choice) => (chosen = choice)),
    h(
      "p.quiet",
      "Only drawn and accepted marks are exported. An image that nobody declared read is exported as partial.",
    ),
    h("label", copy, " Copy the images as they are, so that the folder can be moved"),
  ];
  return ask("Export a dataset folder", content, "Export", async (cancelled) => {
    await allSaved();
    if (cancelled.aborted) return;
    const done = await post("exports", { ...chosen, copy_images: copy.checked }, {}, { limitMs: 0 });
    const { folder, images, calcifications, clusters, notes, left_out: leftOut } = done;
    ask("Exported", [
      h(
        "p",
        `${count(images, "image")}, ${count(calcifications, "calcification")} and ${count(clusters, "cluster")} are in`,
      ),
      h("p", h("strong.folder", folder)),
      unsavedCount() > 0 && h("p.bad", `Not in it: ${count(unsavedCount(), "refused edit")}, kept in this browser.`),
      notes.map((note) => h("p.bad", note)),
      leftOut.map((reason) => h("p.bad", `Left out: ${reason}`)),
    ]);
  });
}
