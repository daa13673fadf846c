import { h } from "./dom.js";

/**
 * A column has a title, a function from a row to its cell, and perhaps a kind: "number" or "actions".
 * One that is false is left out. The roles are spelled out, as a narrow screen lays the rows out as cards.
 */
export function table(label, columns, rows, keyOf) {
  columns = columns.filter(Boolean);
  const heading = ({ title, kind }) =>
    h("th", { role: "columnheader", scope: "col", class: kind }, kind === "actions" ? h("span.unseen", title) : title);
  const line = (row) => h("tr", { role: "row", key: keyOf(row) }, columns.map(({ title, kind, cell }) =>
    h("td", { role: "cell", class: kind, "data-title": title }, h("div", cell(row)))));
  return h("div.table", h("table", { role: "table", "aria-label": label },
    h("thead", h("tr", { role: "row" }, columns.map(heading))),
    h("tbody", rows.map(line))));
}

export const column = (title, cell) => ({ title, cell });
export const numbers = (title, cell) => ({ title, cell, kind: "number" });
export const actions = (cell) => ({ title: "Actions", cell, kind: "actions" });
