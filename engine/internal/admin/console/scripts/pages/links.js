import { post, remove } from "../api.js";
import { count, plural, short } from "../format.js";
import { session } from "../session.js";
import { ask, confirm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { input, numberInput, subjectInput, textArea } from "../ui/fields.js";
import { graph } from "../ui/graph.js";
import { List } from "../ui/list.js";
import { actions, column, numbers, table } from "../ui/table.js";
import { badge, button, code, empty, name, none, note, panel, tally } from "../ui/widgets.js";

const tones = { up: "good", refused: "warn", down: "bad", forbidden: "bad" };

/** The other broker's URL without its login, or "". */
const remoteOf = ({ remote = "" }) => remote.replace(/\/\/[^/]*@/, "//");

const target = (link) => [code(link.to), link.remote && note(name(remoteOf(link)))];

export function links(namespace) {
  const list = new List("links", { namespace }, { size: 20, parameter: "links" });
  const columns = (items) => [
    column("From", (l) => [code(l.from), note(name(l.owner), l.cost > 0 && ` · up to cost ${count(l.cost)}`)]),
    column("To", target),
    column("State", (l) => [badge(l.state, tones[l.state]), l.error && h("p.note.cause", l.error)]),
    numbers("Backlog", (l) => tally(l.owed + l.waiting)),
    numbers("Taken", (l) => short(l.taken)),
    numbers("Lost", (l) => (l.lost > 0 ? short(l.lost) : none())),
    items.some((l) => session.controls(l)) && actions((l) =>
      session.controls(l) && button("Remove", () => removeLink(namespace, l), { kind: "danger", about: `the link from ${l.from} to ${l.to}` })),
  ];
  const edge = (l) => ({
    from: { key: l.from, view: code(l.from) },
    to: { key: `${l.to} ${remoteOf(l)}`, view: target(l) },
    tone: l.state === "up" ? "sea" : tones[l.state],
  });
  const add = () => (session.manages || session.reads && session.writes) && button("New link", () => addLink(namespace), { glyph: "plus" });
  return {
    load: (signal) => list.load(signal),
    view: () => panel("Links", [list.filter("Filter links"), add()], list.view(
      (items) => [graph("A graph of the links in the table that follows", items.map(edge)), table("Links", columns(items), items, (l) => l.name)],
      empty("There are no links", "Make one to gather subjects under another, or to carry their messages to another broker."))),
  };
}

function addLink(namespace) {
  const pem = (label, field) => textArea(label, field, "", { width: "third", placeholder: "PEM" });
  ask({
    title: "New link",
    wide: true,
    fields: [
      subjectInput("From", "from", { width: "half", placeholder: "alerts.>", hint: "A subject or a pattern." }),
      subjectInput("To", "to", { width: "half", placeholder: "eu.alerts.>", hint: "A subject, or a pattern with the same wildcards." }),
      numberInput("Cost", "cost", 0, { width: "half", placeholder: "any", hint: "The highest cost of a message that crosses." }),
      session.manages && h("details", h("summary", "To another broker"), h("div.fields",
        input("URL", "remote", { class: "code", placeholder: "gannet+tls://hub.example/group/product" }),
        input("User there", "user", { width: "half" }),
        input("Password there", "password", { width: "half", type: "password", autocomplete: "new-password" }),
        pem("Authorities to trust", "ca"), pem("Client certificate", "cert"), pem("Its key", "key"))),
    ],
    verb: "Create",
    async act({ from, to, cost, remote = "", user, password, ...tls }) {
      const link = await post("links", { namespace }, { from: from.trim(), to: to.trim(), cost: Number(cost), remote: withLogin(remote.trim(), user, password), tls });
      return link.state === "up" ? `Linked ${link.from} to ${link.to}.` : `The link is made, but is ${link.state}: ${link.error}`;
    },
  });
}

function withLogin(url, user, password) {
  if (!url || !user) return url;
  const [address, scheme = "gannet"] = url.split("://").reverse();
  return `${scheme}://${encodeURIComponent(user)}:${encodeURIComponent(password)}@${address}`;
}

function removeLink(namespace, link) {
  confirm({
    title: "Remove this link?",
    fields: h("p", "Nothing more crosses from ", h("strong", code(link.from)), " to ", h("strong", code(link.to)), ".",
      link.owed > 0 && ` Its backlog of ${plural(link.owed, "message")} is given up.`),
    verb: "Remove",
    async act() {
      await remove("link", { namespace, from: link.from, to: link.to, remote: remoteOf(link) });
      return `Removed the link from ${link.from} to ${link.to}.`;
    },
  });
}
