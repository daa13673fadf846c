import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { List } from "../ui/list.js";
import { actions, column, numbers, table } from "../ui/table.js";
import { badge, button, code, empty, panel, tally } from "../ui/widgets.js";
import { peekButton } from "./peek.js";
import { publishPanel } from "./publish.js";
import { Tail } from "./tail.js";

export function subjects() {
  const { namespace } = session;
  const list = session.oversees && new List("subjects", { namespace }, { size: 20 });
  const tail = new Tail(namespace);
  const publish = publishPanel(namespace);
  const columns = () => [
    column("Subject", (s) => h("div.cluster", code(s.subject), s.retained && badge("retained"))),
    numbers("Receivers", (s) => tally(s.subscriptions)),
    numbers("Stored", (s) => tally(s.stored)),
    numbers("Queued", (s) => tally(s.queued)),
    session.reads && actions((s) => [s.stored > 0 && peekAt(namespace, s), button("Tail", () => tail.start(s.subject), { about: s.subject })]),
  ];
  return {
    everyMs: 5000,
    load: async (signal) => list && list.load(signal),
    summary: () => (list ? "Those that have lately been published to, or have stored messages." : "Watch and publish what your rules allow."),
    view: () => h("div.split",
      list && panel("By name", list.filter("Filter by subject"), list.view(
        (items) => table("Subjects", columns(), items, (s) => s.subject),
        empty("Nothing has been published lately", "A subject needs no declaring. Publish to one, and it appears here:", "gannet pub md.AAPL 187.42"))),
      h("div.stack", tail.view(), session.writes && publish())),
    close: () => tail.stop(),
  };
}

function peekAt(namespace, { subject }) {
  return peekButton({ about: `at ${subject}`, title: `Stored on ${subject}`, remark: "Oldest first. Looking takes no message.", path: "messages", sources: [{ namespace, pattern: subject }] });
}
