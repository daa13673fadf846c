import { post, remove } from "../api.js";
import { count, plural } from "../format.js";
import { session } from "../session.js";
import { ask, confirm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { List } from "../ui/list.js";
import { actions, column, table } from "../ui/table.js";
import { badge, button, code, empty, none, panel } from "../ui/widgets.js";
import { backlogColumns } from "./backlog.js";
import { peekButton } from "./peek.js";
import { purgeButton } from "./purge.js";

export function queues() {
  const { namespace } = session;
  const list = new List("queues", { namespace });
  const columns = (items) => [
    column("Subject", (q) => code(q.subject)),
    ...backlogColumns(items),
    column("Dead letters", (q) => (q.dead_letters === 0 ? none() : h("div.tools",
      badge(count(q.dead_letters), "warn"), deadLetterButtons(namespace, q), discardButton(namespace, q)))),
    (session.reads || session.manages) && actions((q) => [q.owed > 0 && peekQueueButton(namespace, q), purgeButton(namespace, [q.subject], q.subject)]),
  ];
  return {
    load: (signal) => list.load(signal),
    summary: () => "Each message goes to one worker. One that fails too often becomes a dead letter.",
    view: () => panel("By subject", list.filter("Filter by subject"), list.view(
      (items) => table("Queues", columns(items), items, (q) => q.subject),
      empty("No queue has messages", "A queue needs no declaring, and is listed while something waits in it. Put a job into one:",
        "gannet pub jobs.resize photo.jpg --mode persistent --any"))),
  };
}

export function peekQueueButton(namespace, { subject }) {
  return peekButton({
    about: `at ${subject}`,
    title: `Queue ${subject}`,
    remark: "Oldest first. Looking takes no message.",
    path: "queues/messages",
    sources: [{ namespace, pattern: subject }],
  });
}

export function deadLetterButtons(namespace, { subject, dead_letters: dead }) {
  const source = { namespace, pattern: subject };
  const about = `the dead letters of ${subject}`;
  const resend = () => ask({
    title: "Resend dead letters?",
    fields: h("p", "This puts ", h("strong", plural(dead, "dead letter")), " back into the queue of ", code(subject), ", with a fresh TTL and delivery count."),
    verb: "Resend",
    act: async () => `Resent ${plural((await post("dead-letters/resend", source)).count, "dead letter")}.`,
  });
  return [
    peekButton({ about: `at ${about}`, title: `Dead letters of ${subject}`, remark: "They stay until they are resent or discarded.", path: "dead-letters", sources: [source] }),
    session.manages && button("Resend", resend, { about }),
  ];
}

function discardButton(namespace, { subject, dead_letters: dead }) {
  const discard = () => confirm({
    title: "Discard dead letters?",
    fields: h("p", "This removes ", h("strong", plural(dead, "dead letter")), " of ", code(subject), ", and leaves its queue as it is. It cannot be undone."),
    verb: "Discard",
    act: async () => `Discarded ${plural((await remove("dead-letters", { namespace, pattern: subject })).count, "dead letter")}.`,
  });
  return session.manages && button("Discard", discard, { kind: "danger", about: `the dead letters of ${subject}` });
}
