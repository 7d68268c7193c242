// Who is reading. The name lasts as long as the tab, or until somebody signs out or takes over in any tab.

import { post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { state, update } from "./state.js";

/** The time at which a reader last left this study in this browser. */
const leftKey = () => `left:${state.study.id}`;
const lastLeft = () => localStorage.getItem(leftKey()) ?? "";

async function enrol(typed, asAdjudicator = false) {
  const { name, adjudicator } = await post("readers", { name: typed, adjudicator: asAdjudicator }, { reader: "" });
  sessionStorage.setItem("reader", name);
  sessionStorage.setItem("since", lastLeft());
  update({ reader: name, adjudicator });
}

/** A tab that was asleep, or closed and restored, has missed the news. */
const hasLeft = () => (sessionStorage.getItem("since") ?? lastLeft()) !== lastLeft();

/** Take up what the tab remembers, unless that was of another study on this port or of a reader who has left. */
export async function resumeReader() {
  const isOtherStudy = (sessionStorage.getItem("study") ?? state.study.id) !== state.study.id;
  if (isOtherStudy || hasLeft()) {
    sessionStorage.clear();
    history.replaceState(null, "", location.pathname + location.search);
  }
  sessionStorage.setItem("study", state.study.id);
  if (sessionStorage.getItem("reader")) await enrol(sessionStorage.getItem("reader"));
}

const announce = (previous) => dispatchEvent(new CustomEvent("readerchange", { detail: { previous } }));

const tellOtherTabs = () => localStorage.setItem(leftKey(), String(Date.now()));

export function signIn() {
  const name = h("input", { type: "text", ariaLabel: "Your name", placeholder: "Your name", autocomplete: "off" });
  const adjudicator = h("input", { type: "checkbox" });
  const content = [
    name,
    h("p.quiet", "Your annotations are saved under this name. Give the same one each time."),
    h("label", adjudicator, " Adjudicator: I settle the readers’ disputes, and will never read under this name"),
  ];
  return ask("Who is reading?", content, "Start reading", async () => {
    const { reader: previous, adjudicator: wasAdjudicator } = state;
    await enrol(name.value, adjudicator.checked);
    if (state.reader === previous && state.adjudicator === wasAdjudicator) return;
    announce(previous);
    if (previous) tellOtherTabs();
    sessionStorage.setItem("since", lastLeft());
  });
}

function leave() {
  const previous = state.reader;
  for (const key of ["reader", "since"]) sessionStorage.removeItem(key);
  update({ reader: "", adjudicator: false });
  announce(previous);
  if (state.study.blind) signIn();
}

export function signOut() {
  if (!state.reader) return;
  leave();
  tellOtherTabs();
}

for (const event of ["storage", "pageshow", "focus"])
  addEventListener(event, () => state.reader && hasLeft() && leave());
