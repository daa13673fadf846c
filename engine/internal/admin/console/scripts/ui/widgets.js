// The small parts that pages share.

import { count } from "../format.js";
import { h } from "./dom.js";
import { icon } from "./icon.js";

/** The kind is "primary", "danger" or "quiet". `about` tells a screen reader which of many it is. */
export function button(label, onclick, { kind, about, glyph, disabled } = {}) {
  return h("button", {
    type: "button",
    class: kind,
    "aria-label": about && `${label} ${about}`,
    // Unlike "disabled", this leaves it the focus.
    "aria-disabled": disabled && "true",
    onclick: disabled ? null : onclick,
  }, glyph && icon(glyph), label);
}

/** The tone is "good", "warn", "bad" or none. */
export const badge = (text, tone) => h("span.badge", { class: tone }, text);

/** A subject, a pattern or a rule. It may wrap after each dot. */
export const code = (text) => h("code", text.split(/(?<=\.)/).map((level) => [level, h("wbr")]));

/** A name that somebody has chosen, which cannot turn the text around it to another direction. */
export const name = (text) => h("bdi", text);

export const note = (...content) => h("div.note", content);

/** Text that steps back. Without any, it stands for a value that is absent. */
export const none = (text) => h("span.none", { class: !text && "nothing" }, text ?? "–");

/** A count, where 0 steps back. */
export const tally = (n) => (n ? count(n) : none("0"));

export const problem = (...content) => h("div.problem", { role: "alert" }, icon("alert"), h("p", content));

/** Says why there is nothing to show, and what to do about it. */
export function empty(title, advice, command) {
  return h("div.empty", h("p.empty-title", title), h("p", advice), command && h("pre", command));
}

export function panel(title, tools, ...content) {
  return h("section.panel", { "aria-label": title }, h("header", h("h2", title), h("div.tools", tools)), content);
}

/** A bar of parts, each with its share of the whole and a class for its colour. */
export function meter(parts) {
  // The least part can be seen, at the others' cost.
  const least = 1.5;
  const room = 100 - least * parts.length;
  let x = 0;
  return h("svg.meter", { "aria-hidden": "true" }, parts.map(({ share, colour }) => {
    const width = share && least + room * share;
    x += width;
    return h("rect", { class: colour, x: `${x - width}%`, width: `${width}%`, height: "100%" });
  }));
}

export const brand = () => h("div.brand", h("img", { src: "icon.svg", alt: "" }), "Gannet");
