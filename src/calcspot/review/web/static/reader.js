// Who is reading. The name lasts as long as the tab, or until they sign out.

import { post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { state, update } from "./state.js";

export async function enrol(typed, asAdjudicator = false) {
  const { name, adjudicator } = await post("readers", { name: typed, adjudicator: asAdjudicator }, { reader: "" });
  sessionStorage.setItem("reader", name);
  update({ reader: name, adjudicator });
}

const announce = (previous) => dispatchEvent(new CustomEvent("readerchange", { detail: { previous } }));

export function signIn() {
  const name = h("input", { type: "text", ariaLabel: "Your name", placeholder: "Your name", autocomplete: "off" });
  const adjudicator = h("input", { type: "checkbox" });
  const content = [
    name,
    h("p.quiet", "Your annotations are saved under this name. Give the same one each time."),
    h("label", adjudicator, " Adjudicator: I settle the readers’ disputes, and will never read under this name"),
  ];
  return ask("Who is reading?", content, "Start reading", async () => {
    const previous = state.reader;
    await enrol(name.value, adjudicator.checked);
    if (state.reader !== previous || adjudicator.checked) announce(previous);
  });
}

export function signOut() {
  const previous = state.reader;
  if (!previous) return;
  sessionStorage.removeItem("reader");
  update({ reader: "", adjudicator: false });
  announce(previous);
  if (state.study.blind) signIn();
}
