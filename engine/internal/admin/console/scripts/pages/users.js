import { get, remove } from "../api.js";
import { count, namespaceName, namespacePath } from "../format.js";
import { session } from "../session.js";
import { confirm, Dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { select, subjectInput } from "../ui/fields.js";
import { form } from "../ui/form.js";
import { List } from "../ui/list.js";
import { actions, column, table } from "../ui/table.js";
import { badge, button, code, empty, name, none, note, panel } from "../ui/widgets.js";
import { usageColumns } from "./limits.js";
import { editUser, roleOf } from "./user-form.js";

const shownInRow = 4;

export function users() {
  const list = new List("users");
  const columns = () => [
    column("User", identity),
    column("May read", (u) => rules(u.read, shownInRow)),
    column("May write", (u) => rules(u.write, shownInRow)),
    ...usageColumns,
    actions((u) => [
      button("Rules", () => showRules(u), { about: `of ${u.name}` }),
      session.manages && button("Edit", () => editUser(u), { about: u.name }),
      session.manages && session.hasUsers && button("Remove", () => removeUser(u), { kind: "danger", about: u.name }),
    ]),
  ];
  const firstUser = "The first user is an administrator, and ends anonymous access.";
  return {
    load: (signal) => list.load(signal),
    summary: () => (session.hasUsers ? "A user may do what an allow rule matches and no deny rule does." : `The broker has no users yet. ${firstUser}`),
    tools: () => session.manages && button("New user", () => editUser(), { kind: "primary", glyph: "plus" }),
    view: () => panel("By name", list.filter("Filter by name"), list.view(
      (items) => table("Users", columns(), items, (u) => u.name),
      empty("There are no users", `Add one with “New user”. ${firstUser}`))),
  };
}

function identity(u) {
  const paths = u.namespaces.map((each) => namespaceName(namespacePath(each)));
  const where = roleOf(u) !== "member" ? "all namespaces" : abridged(paths.length > 0 ? paths : ["default"], shownInRow, (path, i) => [i > 0 && ", ", name(path)]);
  return [
    h("div.cluster", h("strong", name(u.name)), roleOf(u) !== "member" && badge(roleOf(u), u.admin && "warn"), u.certificate && badge("certificate")),
    note(where),
  ];
}

const abridged = (items, most, draw) => [items.slice(0, most).map(draw), items.length > most && none(` and ${count(items.length - most)} more`)];

function rules({ allow, deny }, most) {
  if (allow.length + deny.length === 0) return none("nothing");
  return h("div.cluster.rules",
    abridged(allow, most, (rule) => h("span", code(rule))),
    abridged(deny, most, (rule) => h("span.bad", "not ", code(rule))));
}

/** Shows them all, and asks the broker what they make of a subject. */
function showRules(u) {
  const dialog = new Dialog(`Rules of ${u.name}`, { wide: true });
  let verdict = null;
  const trial = form({
    fields: [
      subjectInput("Try a subject", "subject", { width: "half", placeholder: "md.AAPL" }),
      select("For", "action", [["read", "reading"], ["write", "writing"]], "read", { width: "half" }),
    ],
    verb: "Check",
    beside: () => h("p.verdict", { role: "status" }, verdict),
    changed: () => dialog.draw(view()),
    async act({ action, subject }) {
      verdict = null;
      const { allowed, rule } = await get("user/can", { name: u.name, action, subject: subject.trim() });
      verdict = [badge(allowed ? "Allowed" : "Denied", allowed ? "good" : "bad"), rule ? [" by the rule ", code(rule)] : " as no rule matches"];
    },
  });
  const view = () => [
    h("dl.all-rules", [["May read", u.read], ["May write", u.write]].map(([label, own]) => h("div", h("dt", label), h("dd", rules(own, Infinity))))),
    trial(),
  ];
  dialog.open(view());
}

function removeUser(u) {
  confirm({
    title: "Remove this user?",
    fields: h("p", "The connections of ", h("strong", name(u.name)), " end at once. Its durables and MQTT sessions are removed, with their backlogs."),
    verb: "Remove",
    async act() {
      await remove("user", { name: u.name });
      return `Removed the user ${u.name}.`;
    },
  });
}
