import { remove, since } from "../api.js";
import { count, duration, plural, second } from "../format.js";
import { session } from "../session.js";
import { confirm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { List } from "../ui/list.js";
import { actions, column, numbers, table } from "../ui/table.js";
import { badge, button, code, empty, name, none, note, panel } from "../ui/widgets.js";
import { backlogColumns } from "./backlog.js";
import { peekButton } from "./peek.js";
import { purgeButton } from "./purge.js";

export function durables() {
  const { namespace } = session;
  const list = new List("durables", { namespace });
  const columns = (items) => [
    column("Name", identity),
    column("Patterns", (d) => h("div.cluster.rules", d.filters.map((filter) => h("span", code(filter))))),
    ...backlogColumns(items),
    numbers("Members", (d) => (d.members > 0 ? count(d.members) : badge("away", d.owed > 0 && "warn"))),
    numbers("Lost", (d) => (d.expired + d.dropped === 0 ? none() : [count(d.expired + d.dropped), d.expired > 0 && note(`${count(d.expired)} expired`)])),
    (session.reads || items.some((d) => session.controls(d))) && actions((d) => [
      hasWaited(d) && [peekAt(namespace, d), purgeButton(namespace, d.filters, d.name)],
      session.controls(d) && d.members === 0 && button("Remove", () => removeDurable(namespace, d), { kind: "danger", about: d.name }),
    ]),
  ];
  return {
    load: (signal) => list.load(signal),
    summary: () => "A durable subscription keeps persistent messages until a member acknowledges them.",
    view: () => panel("By name", list.filter("Filter by name"), list.view(
      (items) => table("Durables", columns(items), items, (d) => d.name),
      empty("There are no durable subscriptions", "Make one to keep messages while their receiver is away:", "gannet durable add billing 'orders.>'"))),
  };
}

/** Buttons for a message that is merely on its way would come and go. */
const hasWaited = (d) => d.owed > 0 && (d.members === 0 || since(d.oldest) >= second);

function identity(d) {
  const terms = [
    d.shared && "shared",
    d.expiry_ns > 0 && `ends after ${duration(d.expiry_ns)} idle`,
    d.retry_count !== undefined && `${plural(d.failures ?? 0, "failure")} in a row`,
  ];
  return [h("strong", name(d.name)), note(name(d.owner), terms.map((term) => term && ` · ${term}`))];
}

function peekAt(namespace, d) {
  return peekButton({
    about: `at ${d.name}`,
    title: `Backlog of ${d.name}`,
    remark: "What is stored from the oldest message that it is owed. It may have acknowledged some of these.",
    path: "messages",
    sources: d.filters.map((pattern) => ({ namespace, pattern, since: d.oldest })),
  });
}

function removeDurable(namespace, d) {
  confirm({
    title: "Remove this durable?",
    fields: h("p", h("strong", name(d.name)), ` ends, and gives up its claim to ${plural(d.owed, "message")}. It cannot be undone.`),
    verb: "Remove",
    async act() {
      await remove("durable", { namespace, name: d.name });
      return `Removed the durable ${d.name}.`;
    },
  });
}
