import { addressOf } from "../address.js";
import { remove, since } from "../api.js";
import { age, bytes, count, duration, namespaceName, namespacePath, percent, plural, second, short } from "../format.js";
import { sum } from "../history.js";
import { session } from "../session.js";
import { confirm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { List } from "../ui/list.js";
import { actions, column, numbers, table } from "../ui/table.js";
import { badge, button, empty, meter, name, none, note, panel } from "../ui/widgets.js";

export const nameOf = (connection) => connection.name || `Connection ${connection.id}`;

export const isBehind = (connection) => connection.stalled || connection.behind_ns >= second;

export function connections() {
  const list = new List("connections");
  const columns = () => [
    column("Client", client),
    numbers("Behind", (c) => (c.behind_ns === 0 ? none() : h("strong", { class: isBehind(c) && "alarm" }, duration(c.behind_ns)))),
    numbers("Lost", (c) => (c.dropped + c.expired === 0 ? none() : [short(c.dropped + c.expired), c.expired > 0 && note(`${short(c.expired)} expired`)])),
    numbers("Subscriptions", subscriptionsLink),
    column("Outbox, by priority", outbox),
    column("Login", (c) => [name(c.user), note(name(namespaceName(namespacePath(c.namespace))), ` · ${age(since(c.since))}`)]),
    numbers("Traffic", (c) => [note(`${bytes(c.read_bytes)} in`), note(`${bytes(c.written_bytes)} out`)]),
    session.manages && actions(disconnectButton),
  ];
  return {
    load: (signal) => list.load(signal),
    summary: () => "Those of all namespaces. A client is behind by the age of the oldest message that waits for it.",
    view: () => panel("Furthest behind first", list.filter("Filter by name, user or peer"), list.view(
      (items) => table("Connections", columns(), items, (c) => c.id),
      empty("No client is connected", "Each one appears here as soon as it has logged in. Try a subscriber:", "gannet sub 'md.>'"))),
  };
}

function client(c) {
  return [
    h("div.cluster", h("strong", name(nameOf(c))), c.stalled && badge("stalled", "bad"), c.pacing && badge("paces others", "warn"), c.paced && badge("paced")),
    note(c.peer, c.protocol !== "native" && ` · ${c.protocol}`, c.transport !== "tcp" && ` · ${c.transport}`),
  ];
}

function subscriptionsLink(c) {
  if (c.subscriptions === 0) return none();
  const label = `${plural(c.subscriptions, "subscription")} of ${nameOf(c)}`;
  return h("a.reach", { href: addressOf("subscriptions", { connection: c.id }), "aria-label": label }, count(c.subscriptions));
}

/** From the least urgent to the most, with three priorities to a colour. */
const priorityColours = ["sea", "teal", "buff", "coral", "heather"];

function outbox(c) {
  const parts = c.priority_bytes
    .map((size, i) => ({ size, label: `P${i + 1}`, colour: priorityColours[Math.floor(i / 3)] }))
    .filter(({ size }) => size > 0);
  const used = sum(c.priority_bytes);
  if (used + c.persistent_bytes === 0) return h("div.outbox", none("empty"));
  const part = ({ size, label, colour }) => h("span.part", h("span.swatch", { class: colour }), `${label} ${bytes(size)}`);
  return h("div.outbox",
    h("div.gauge", meter(parts.map(({ size, colour }) => ({ colour, share: size / Math.max(used, c.outbox_limit) }))), note(percent(used / c.outbox_limit))),
    h("div.note.cluster", parts.map(part), c.persistent_bytes > 0 && h("span.part", `persistent ${bytes(c.persistent_bytes)}`)));
}

export function disconnectButton(c) {
  const disconnect = () => confirm({
    title: "Disconnect this client?",
    fields: h("p", h("strong", name(nameOf(c))), ` at ${c.peer} loses the non-persistent messages that wait for it. `,
      "What its durables and queues are owed stays. It may connect again."),
    verb: "Disconnect",
    async act() {
      await remove("connection", { id: c.id });
      return `${nameOf(c)} is disconnected.`;
    },
  });
  return session.manages && button("Disconnect", disconnect, { kind: "danger", about: nameOf(c) });
}
