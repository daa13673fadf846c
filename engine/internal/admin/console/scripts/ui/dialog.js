// Dialogs stand beside the page, so no refresh disturbs them.

import { refresh } from "../poll.js";
import { h, render } from "./dom.js";
import { form } from "./form.js";
import { icon } from "./icon.js";
import { toast } from "./toast.js";
import { button } from "./widgets.js";

export class Dialog {
  #element = document.createElement("dialog");

  constructor(title, { wide } = {}) {
    this.title = title;
    this.#element.ariaLabel = title;
    this.#element.classList.toggle("wide", Boolean(wide));
    this.#element.onclose = () => {
      this.#element.remove();
      // The button that has opened it may have gone with its row.
      if (document.activeElement === document.body) document.querySelector("h1")?.focus({ preventScroll: true });
    };
  }

  open(content) {
    this.draw(content);
    document.body.append(this.#element);
    this.#element.showModal();
    this.#element.querySelector("form :is(input:not([readonly]), select, textarea, button)")?.focus();
  }

  draw(content) {
    render(this.#element,
      h("header", h("h2", this.title), h("button.quiet", { type: "button", "aria-label": "Close", onclick: () => this.close() }, icon("close"))),
      content);
  }

  close() {
    this.#element.close();
  }
}

/** Opens a form, which stays until `act` succeeds. That may return what to tell the user. */
export function ask({ title, wide, act, ...rest }) {
  const dialog = new Dialog(title, { wide });
  const view = form({
    ...rest,
    beside: () => button("Cancel", () => dialog.close()),
    changed: () => dialog.draw(view()),
    async act(values) {
      const done = await act(values);
      if (done) toast(done);
      dialog.close();
      refresh();
    },
  });
  dialog.open(view());
}

/** Asks before something that cannot be undone. */
export const confirm = (question) => ask({ kind: "danger", ...question });

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
