// Who is reading. The name lasts as long as the tab.

import { post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { state, update } from "./state.js";

export async function enrol(typed) {
  const { name } = await post("readers", { name: typed }, { reader: "" });
  sessionStorage.setItem("reader", name);
  update({ reader: name });
}

export function signIn() {
  const input = h("input", { type: "text", ariaLabel: "Your name", placeholder: "Your name", value: state.reader });
  const hint = h("p.quiet", "Your annotations are saved under this name. Give the same one each time.");
  return ask("Who is reading?", [input, hint], "Start reading", async () => {
    await enrol(input.value);
    dispatchEvent(new Event("readerchange"));
  });
}
