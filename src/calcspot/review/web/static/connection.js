// Keeping in touch: with the server, to learn of hangs and of others' changes, and with this browser's other tabs.

import { get, QUICK_MS, Refusal } from "./api.js";
import { refreshCase } from "./cases.js";
import { firstSource, state, update } from "./state.js";

const CHECK_EVERY_MS = 3000;
const base = document.querySelector("base");
let tabs = null;
let timer = null;
let latest = 0;

export function keepInTouch() {
  tabs = new BroadcastChannel(`calcspot:${state.study.id}`);
  tabs.onmessage = ({ data: { token } }) => (token ? useToken(token) : check());
  tabs.postMessage({ token: new URL(base.href).pathname.replaceAll("/", "") });
  addEventListener("focus", check);
  addEventListener("lockchange", () => tabs.postMessage({}));
  timer = setTimeout(check, CHECK_EVERY_MS);
}

/** Go on with a server that was started again. Each start has a token of its own. */
async function useToken(token) {
  const path = `/${encodeURIComponent(token)}/`;
  if (new URL(base.href).pathname === path) return;
  const response = await fetch(`${path}api/study`);
  const study = response.ok && (await response.json());
  if (study.id !== state.study.id) throw new Error("that is not the present address of this study");
  base.href = path;
  history.replaceState(null, "", `/?token=${encodeURIComponent(token)}${location.hash}`);
  const isSameDetector = JSON.stringify(study.sources) === JSON.stringify(state.study.sources);
  const sources = isSameDetector ? state.sources : firstSource(study);
  update({ study, sources, tokenExpired: false, serverSilent: false });
  await refreshCase();
}

export async function useAddress(address) {
  const { port, searchParams } = new URL(address.trim());
  if (port !== location.port) throw new Error(`this page needs the server started with --port ${location.port}`);
  await useToken(searchParams.get("token"));
  tabs.postMessage({ token: searchParams.get("token") });
}

async function check() {
  clearTimeout(timer);
  const request = ++latest;
  const { case: shown, mode, reader } = state;
  const path = shown ? `cases/${shown.id}/revisions` : "study";
  try {
    const answer = await get(path, { mode: mode === "detector" ? "consensus" : mode }, { limitMs: QUICK_MS });
    update({ serverSilent: false });
    if (shown && shown === state.case && mode === state.mode && reader === state.reader) catchUp(answer);
  } catch (error) {
    update({ serverSilent: !(error instanceof Refusal) });
  }
  if (request === latest) timer = setTimeout(check, CHECK_EVERY_MS);
}

function catchUp({ withheld, locked, earlier, revisions }) {
  if (earlier?.withheld !== state.case.earlier?.withheld) return refreshCase();
  if (withheld !== state.case.withheld || locked !== state.case.locked) return refreshCase();
  for (const { id, wantedRead: read, picture } of state.sheets) {
    if (!read || !revisions[id]) continue;
    const isBehind = read.confirmed && (read.confirmed.revision !== revisions[id] || !read.sheet.read);
    if ((isBehind && picture) || read.refusal) read.reload();
  }
}
