// One read of one image. An edit shows at once, and waits in one queue until the server confirms it.

import { Refusal, get, pause, post } from "./api.js";
import { redraw, state, update, warn } from "./state.js";

const RETRY_MS = 1500;
let queue = Promise.resolve();

const inTurn = (task) => (queue = queue.then(task).finally(redraw));

export const allSaved = () => queue;

export class Read {
  constructor(imageId, mode) {
    this.path = `images/${imageId}/reads/${mode}`;
    this.reader = state.reader;
    this.confirmed = null; // the server's last answer
    this.pending = [];
    this.items = {};
    this.reload();
  }

  reload() {
    const load = async () => this.accept(await get(this.path, { reader: this.reader }));
    return inTurn(() => load().catch((error) => warn(`The annotations could not be loaded: ${error.message}`)));
  }

  /** Each change is `{id, before, after}`. The server refuses them all if any `before` is out of date. */
  change(changes) {
    this.pending.push(changes);
    this.accept(this.confirmed);
    update({ unsaved: state.unsaved + 1 });
    const body = { sha256: this.confirmed.sha256, changes };
    inTurn(async () => {
      const answer = await this.deliver(body);
      this.pending.shift();
      this.accept(answer);
      update({ unsaved: state.unsaved - 1, saveFailure: "" });
    });
  }

  async deliver(body) {
    for (;;) {
      try {
        return await post(this.path, body, { reader: this.reader });
      } catch (error) {
        if (error instanceof Refusal) {
          update({ lostEdit: error.message });
          return get(this.path, { reader: this.reader }).catch(() => this.confirmed);
        }
        update({ saveFailure: error.message });
        await pause(RETRY_MS);
      }
    }
  }

  accept(answer) {
    this.confirmed = answer;
    this.items = { ...answer.items };
    for (const { id, after } of this.pending.flat()) {
      if (after) this.items[id] = after;
      else delete this.items[id];
    }
  }
}

addEventListener("beforeunload", (event) => state.unsaved && event.preventDefault());
