// The export dialog.

import { get, post } from "./api.js";
import { ask } from "./dialog.js";
import { count, h, menu } from "./dom.js";
import { allSaved } from "./read.js";

export async function exportDialog() {
  const choices = await get("exports");
  if (!choices.length) return ask("Export", h("p", "There is nothing to export yet."));
  let [chosen] = choices;
  const options = choices.map((choice) => [choice, choice.label]);
  const content = [
    menu("Read to export", options, chosen, (choice) => (chosen = choice)),
    h(
      "p.quiet",
      "Only drawn and accepted marks are exported. An image that nobody declared read is exported as partial.",
    ),
  ];
  return ask("Export a dataset folder", content, "Export", async () => {
    await allSaved();
    const { folder, images, calcifications, clusters, left_out: leftOut } = await post("exports", chosen);
    ask("Exported", [
      h(
        "p",
        `${count(images, "image")}, ${count(calcifications, "calcification")} and ${count(clusters, "cluster")} are in`,
      ),
      h("p", h("strong.folder", folder)),
      leftOut.map((reason) => h("p.bad", `Left out: ${reason}`)),
    ]);
  });
}
