// A sample of what is published now. It rests while the tab is hidden.

import { addressOf } from "../address.js";
import { events } from "../api.js";
import { count } from "../format.js";
import { redraw } from "../screen.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { message, payloadLimit } from "../ui/message.js";
import { button, code, empty, note, panel, problem } from "../ui/widgets.js";

const kept = 100;
const drawMs = 250;

/** New messages would push away those that the user has scrolled to or selected. */
function isBeingRead() {
  const list = document.querySelector("main .messages");
  const selection = getSelection();
  return list !== null && (list.scrollTop > 0 || !selection.isCollapsed && list.contains(selection.anchorNode));
}

export class Tail {
  #namespace;
  #pattern = ">";
  /** Set from start to stop. */
  #running = null;
  #ready = false;
  #error = null;
  /** Newest first. */
  #lines = [];
  #shown = 0;
  #skipped = 0;
  #timer = null;

  constructor(namespace) {
    this.#namespace = namespace;
  }

  start(pattern) {
    this.stop();
    [this.#pattern, this.#lines, this.#shown, this.#skipped, this.#error] = [pattern, [], 0, 0, null];
    this.#running = new AbortController();
    const { signal } = this.#running;
    document.addEventListener("visibilitychange", () => document.hidden || this.#listen(signal), { signal });
    this.#listen(signal);
    const form = document.querySelector("form.tail");
    form.reset();
    form.scrollIntoView({ block: "nearest" });
  }

  stop() {
    this.#running?.abort();
    this.#running = null;
  }

  async #listen(running) {
    const hidden = new AbortController();
    const signal = AbortSignal.any([running, hidden.signal]);
    document.addEventListener("visibilitychange", () => document.hidden && hidden.abort(), { signal });
    this.#ready = false;
    redraw();
    try {
      for await (const [name, data] of events("tail", { namespace: this.#namespace, pattern: this.#pattern, payload_limit: payloadLimit }, signal)) {
        this.#take(name, data);
      }
    } catch (error) {
      if (signal.aborted) return;
      this.#error = error;
      this.stop();
      redraw();
    }
  }

  #take(name, data) {
    if (name === "end") throw new Error(`The broker has ended the tail: ${data.error.cause}`);
    if (name === "ready") this.#ready = true;
    if (name === "skipped") this.#skipped += data.count;
    if (name === "message" && isBeingRead()) this.#skipped++;
    else if (name === "message") this.#lines = [message(data, ++this.#shown, Date.now()), ...this.#lines.slice(0, kept - 1)];
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      redraw();
    }, drawMs);
  }

  view() {
    if (!session.reads) {
      return panel("Live tail", null, empty("You may read no subject", ["A tail obeys your read rules, and you have none. ",
        session.manages ? h("a", { href: addressOf("users", { match: session.user }) }, "Give yourself some.") : "An administrator can give you some."]));
    }
    const onsubmit = (event) => {
      event.preventDefault();
      this.start(event.target.elements.pattern.value.trim());
    };
    const stop = () => {
      this.stop();
      redraw();
    };
    const controls = h("form.tools.tail", { onsubmit },
      h("input.code", { name: "pattern", "aria-label": "Pattern to tail", value: this.#pattern, required: true, autocomplete: "off", autocapitalize: "off", spellcheck: "false" }),
      h("button", { type: "submit" }, "Start"),
      button("Stop", stop, { disabled: !this.#running }));
    const live = this.#running && this.#ready;
    return panel("Live tail", controls,
      this.#error && problem(this.#error.message),
      this.#lines.length > 0 ? h("ol.messages", { tabindex: 0, "aria-label": "Messages, newest first" }, this.#lines)
        : live ? empty("Listening", ["Nothing has been published on ", code(this.#pattern), " since the tail began."])
        : !this.#error && empty("Watch messages as they pass", "Give a subject or a pattern, and start. A tail takes no message and slows nobody."),
      (live || this.#shown > 0) && h("footer",
        h("span.note", { role: "status" }, h("span.swatch", { class: live ? "good" : "slate" }), !live ? "Stopped" : isBeingRead() ? "Held while you read" : "Live"),
        note(`${count(this.#shown)} sampled`, this.#skipped > 0 && `, ${count(this.#skipped)} passed over`)));
  }
}
