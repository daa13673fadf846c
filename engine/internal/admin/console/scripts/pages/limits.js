// The limits that users and namespaces have alike.

import { bytes, byteUnits, count } from "../format.js";
import { h } from "../ui/dom.js";
import { amount, numberInput, readAmount } from "../ui/fields.js";
import { numbers } from "../ui/table.js";
import { none, note } from "../ui/widgets.js";

const usage = (field, format) => ({ usage, limits }) => {
  const [used, limit] = [usage[field], limits[field]];
  return [
    used === 0 ? none("0") : h("span", { class: limit > 0 && used >= 0.9 * limit && "caution" }, format(used)),
    limit > 0 && note(`of ${format(limit)}`),
  ];
};

export const usageColumns = [
  numbers("Connections", usage("connections", count)),
  numbers("Subscriptions", usage("subscriptions", count)),
  numbers("Stored", usage("stored_bytes", bytes)),
];

export function limitFields(limits = {}) {
  const layout = { width: "third", placeholder: "no limit" };
  return [
    numberInput("Connections", "connections", limits.connections, layout),
    numberInput("Subscriptions", "subscriptions", limits.subscriptions, layout),
    amount("Stored", "stored", limits.stored_bytes, byteUnits, "MiB", layout),
  ];
}

export const readLimits = (values) => ({
  connections: Number(values.connections),
  subscriptions: Number(values.subscriptions),
  stored_bytes: readAmount(values, "stored"),
});
