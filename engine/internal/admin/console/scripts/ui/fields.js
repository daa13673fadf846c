// The fields of a form. Each takes its first value, and from then on belongs to who types.

import { h } from "./dom.js";

let lastID = 0;

/** The width is "half", "third" or none. */
function field(label, { hint, width }, control) {
  const id = `field-${++lastID}`;
  return h("div.field", { class: width },
    h("label", { for: id }, label),
    control({ id, "aria-describedby": hint && `${id}-hint` }),
    hint && h("div.note", { id: `${id}-hint` }, hint));
}

const verbatim = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export function input(label, name, { hint, width, ...attributes } = {}) {
  return field(label, { hint, width }, (own) => h("input", { ...own, ...verbatim, name, ...attributes }));
}

export const subjectInput = (label, name, options) => input(label, name, { class: "code", required: true, ...options });

/** Left empty, it reads as 0. */
export const numberInput = (label, name, value, options) => input(label, name, { type: "number", min: 0, value: value || null, ...options });

export function textArea(label, name, text, { hint, width, ...attributes } = {}) {
  return field(label, { hint, width }, (own) => h("textarea", { ...own, ...verbatim, name, rows: 3, ...attributes }, text));
}

export const readLines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

/** Each choice is a value, or a value and its label. */
export function options(choices, chosen) {
  return choices.map((choice) => {
    const [value, label = value] = [choice].flat();
    return h("option", { key: value, value, selected: value === chosen }, label);
  });
}

export function select(label, name, choices, chosen, layout = {}) {
  return field(label, layout, (own) => h("select", { ...own, name }, options(choices, chosen)));
}

export function checkbox(label, name, checked, hint) {
  const id = `field-${++lastID}`;
  return h("div.field.check",
    h("input", { id, type: "checkbox", name, checked, "aria-describedby": `${id}-hint` }),
    h("label", { for: id }, label),
    h("div.note", { id: `${id}-hint` }, hint));
}

/** A number and its unit, which starts as the largest that leaves it whole, or else as `usual`. */
export function amount(label, name, value, units, usual, { placeholder, ...layout }) {
  const unit = (value && Object.keys(units).findLast((unit) => value % units[unit] === 0)) || usual;
  return field(label, layout, (own) => h("div.amount",
    h("input", { ...own, name, type: "number", min: 0, step: "any", placeholder, value: value / units[unit] || null }),
    h("select", { name: `${name}_unit`, "aria-label": `${label}: unit` }, options(Object.entries(units).map(([unit, size]) => [size, unit]), units[unit]))));
}

export const readAmount = (values, name) => Math.round(values[name] * values[`${name}_unit`]);
