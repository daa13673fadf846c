import { addressOf } from "../address.js";
import { namespaceName, namespacePath } from "../format.js";
import { h } from "../ui/dom.js";
import { List } from "../ui/list.js";
import { column, numbers, table } from "../ui/table.js";
import { badge, code, empty, name, none, panel, tally } from "../ui/widgets.js";
import { nameOf } from "./connections.js";

const columns = [
  column("Pattern", (s) => h("div.cluster", code(s.pattern), s.channel && badge("channel"))),
  column("Client", (s) => h("a", { href: addressOf("subscriptions", { connection: s.connection }) }, name(nameOf({ name: s.name, id: s.connection })))),
  column("User", (s) => name(s.user)),
  column("Namespace", (s) => name(namespaceName(namespacePath(s.namespace)))),
  column("Durable", (s) => (s.durable ? h("a", { href: addressOf("durables", { namespace: namespacePath(s.namespace), match: s.durable }) }, name(s.durable)) : none())),
  numbers("Waiting", (s) => tally(s.waiting)),
];

export function subscriptions({ connection }) {
  const list = new List("subscriptions", { connection });
  const nothing = connection
    ? empty(`Connection ${connection} has no subscriptions`, "It may have ended. A client that connects again gets another number.")
    : empty("Nobody subscribes", "A subscription appears here while its client is connected. Try one:", "gannet sub 'md.>'");
  return {
    load: (signal) => list.load(signal),
    summary: () => "What each client listens to, and how many of its messages wait in the outbox.",
    tools: () => connection && h("a.button", { href: addressOf("subscriptions") }, "Show those of all clients"),
    view: () => panel(connection ? `Of connection ${connection}` : "By connection", list.filter("Filter by pattern"),
      list.view((items) => table("Subscriptions", columns, items, (s) => s.cursor), nothing)),
  };
}
