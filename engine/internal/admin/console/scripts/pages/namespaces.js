import { addressOf } from "../address.js";
import { put } from "../api.js";
import { count, namespaceName, namespacePath } from "../format.js";
import { session } from "../session.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { input } from "../ui/fields.js";
import { List } from "../ui/list.js";
import { actions, column, numbers, table } from "../ui/table.js";
import { badge, button, empty, name, none, panel } from "../ui/widgets.js";
import { limitFields, readLimits, usageColumns } from "./limits.js";

const pathOf = ({ namespace }) => namespacePath(namespace);
const titleOf = (item) => namespaceName(pathOf(item));

const licenceColumns = [
  column("Namespace", (l) => h("strong", name(titleOf(l)))),
  column("State", (l) => (l.fault ? [badge("refuses logins", "bad"), h("p.note.cause", l.fault)] : badge("valid", "good"))),
  numbers("Connections", (l) => count(l.connections)),
  numbers("Last day", (l) => l.expires?.slice(0, 10) ?? none()),
];

export function namespaces() {
  const list = new List("namespaces", {}, { size: 20 });
  const licences = new List("licences", {}, { size: 20, parameter: "licences" });
  const columns = () => [
    column("Namespace", (n) => h("a", { href: addressOf("subjects", { namespace: pathOf(n) }) }, h("strong", name(titleOf(n))))),
    ...usageColumns,
    session.manages && actions((n) => button("Set limits", () => setLimits(n), { about: `of ${titleOf(n)}` })),
  ];
  return {
    load: (signal) => Promise.all([list.load(signal), licences.load(signal)]),
    summary: () => "Subjects, durables and stored messages never cross from one to another.",
    tools: () => session.manages && button("Limit a namespace", () => setLimits(), { glyph: "plus" }),
    view: () => [
      panel("In use", list.filter("Filter namespaces"), list.view(
        (items) => table("Namespaces", columns(), items, pathOf),
        empty("No namespace is in use", "One is listed while it has limits, connections or owed messages. A client names it in its URL:", "gannet://localhost/group/product"))),
      panel("Licences", licences.filter("Filter licences"), licences.view(
        (items) => table("Licences", licenceColumns, items, pathOf),
        empty("There are no licences", "Gannet needs none. If you host it for others, one gives a namespace a connection limit and a last day:",
          "gannet serve --licence-key vendor.pub --licence acme.licence"))),
    ],
  };
}

function setLimits(old) {
  ask({
    title: "Limits of a namespace",
    wide: true,
    fields: [
      input("Namespace", "path", { required: true, value: old && pathOf(old), readonly: Boolean(old), placeholder: "group/product", hint: "/ is the default one. Limits refuse what is new, and end nothing." }),
      limitFields(old?.limits),
    ],
    verb: "Save",
    async act(values) {
      await put("namespace", { name: values.path }, readLimits(values));
      return `Saved the limits of ${namespaceName(values.path)}.`;
    },
  });
}
