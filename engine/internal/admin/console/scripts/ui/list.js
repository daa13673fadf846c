import { here, remember } from "../address.js";
import { get } from "../api.js";
import { count } from "../format.js";
import { refresh } from "../poll.js";
import { h } from "./dom.js";
import { icon } from "./icon.js";
import { button, empty } from "./widgets.js";

const typingMs = 250;

/** One page of a list that the server filters and pages. */
export class List {
  /** Null until it is loaded. */
  items = null;
  #next = "";
  /** What each page comes after: up to the one that is wanted, and up to the one that is shown. */
  #wanted = [""];
  #shown = [""];
  #matched = "";
  #typing;

  /** The filter is kept in the URL, under the name `parameter`. `reload` must have it loaded and drawn again. */
  constructor(path, query, { size = 50, parameter = "match", reload = refresh } = {}) {
    Object.assign(this, { path, query, size, parameter, reload, match: here().query[parameter] ?? "" });
  }

  async load(signal) {
    const { items, next } = await get(this.path, { ...this.query, after: this.#wanted.at(-1), match: this.match, limit: this.size }, signal);
    if (items.length === 0 && this.#wanted.length > 1) {
      this.#wanted = this.#wanted.slice(0, -1);
      return this.load(signal);
    }
    [this.items, this.#next, this.#shown, this.#matched] = [items, next, this.#wanted, this.match];
  }

  filter(label) {
    const oninput = ({ target }) => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => {
        if (!target.isConnected) return;
        this.match = target.value.trim();
        remember({ [this.parameter]: this.match });
        this.#turnTo([""]);
      }, typingMs);
    };
    return h("div.search", icon("search"),
      h("input", { type: "search", "aria-label": label, placeholder: label, value: this.match, maxlength: 223, spellcheck: "false", oninput }));
  }

  /** Draws the items with the buttons that turn the page, or else `whenEmpty`. */
  view(draw, whenEmpty) {
    if (!this.items) return h("div.empty", "Loading…");
    if (this.items.length === 0) return this.#matched ? empty(`Nothing matches “${this.#matched}”`, "Try a shorter filter.") : whenEmpty;
    const before = (this.#shown.length - 1) * this.size;
    return [
      draw(this.items),
      (before > 0 || this.#next !== "") && h("footer",
        h("span", `${count(before + 1)} to ${count(before + this.items.length)}`),
        h("div.tools",
          button("Previous", () => this.#turnTo(this.#shown.slice(0, -1)), { disabled: before === 0 }),
          button("Next", () => this.#turnTo([...this.#shown, this.#next]), { disabled: !this.#next }))),
    ];
  }

  #turnTo(cursors) {
    this.#wanted = cursors;
    this.reload();
  }
}
