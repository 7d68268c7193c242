// Modal dialogs.

import { h } from "./dom.js";

/**
 * Show `content` until it is closed. With an `action` there is a button for it; its errors keep the dialog open.
 * The action gets an AbortSignal, which tells it if the dialog has been cancelled meanwhile.
 */
export function ask(title, content, actionLabel, action) {
  const problem = h("p.bad", { role: "alert", hidden: true });
  const confirm = action && h("button.primary", actionLabel);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, action ? "Cancel" : "Close");
  const form = h("form", h("h2", title), content, problem, h("p.row", confirm, cancel));
  const dialog = document.body.appendChild(h("dialog", { ariaLabel: title }, form));
  const closed = new AbortController();
  form.onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await action(closed.signal);
      dialog.close();
    } catch (error) {
      Object.assign(problem, { textContent: error.message, hidden: false });
      confirm.disabled = false;
    }
  };
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      closed.abort();
      dialog.remove();
      resolve(undefined);
    };
  });
}
