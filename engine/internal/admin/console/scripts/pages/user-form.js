import { post, put } from "../api.js";
import { namespacePath, parseNamespace } from "../format.js";
import { loadSession, logIn, session } from "../session.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { checkbox, input, readLines, select, textArea } from "../ui/fields.js";
import { limitFields, readLimits } from "./limits.js";

export const roleOf = (user) => (user.admin ? "administrator" : user.viewer ? "viewer" : "member");

const roles = [["member", "Member: only its rules"], ["viewer", "Viewer: sees all, changes nothing"], ["administrator", "Administrator"]];

const noRules = { allow: [], deny: [] };
const allRules = { allow: [">", "channel:*"], deny: [] };

/** Without a user, it makes one. */
export function editUser(old) {
  const isFirst = !old && !session.hasUsers;
  const rules = isFirst ? allRules : noRules;
  const user = old ?? { admin: isFirst, namespaces: [], read: rules, write: rules };
  const lines = (label, field, list, hint) => textArea(label, field, list.join("\n"), { width: "half", rows: Math.min(Math.max(list.length, 2), 8), hint });
  // The user "anonymous" has rules and limits, but no login.
  const hasLogin = session.hasUsers || isFirst;
  ask({
    title: old ? "Edit user" : isFirst ? "The first user" : "New user",
    wide: true,
    fields: [
      isFirst && h("p", "This user is an administrator. Anonymous clients are refused from then on, also those that are connected."),
      input("Name", "name", { width: "half", required: true, value: user.name, readonly: Boolean(old) }),
      hasLogin && [
        input("Password", "password", { width: "half", type: "password", autocomplete: "new-password", required: isFirst, placeholder: old?.has_password && "unchanged" }),
        select("Role", "role", isFirst ? roles.slice(-1) : roles, roleOf(user), { width: "half" }),
        lines("Namespaces", "namespaces", user.namespaces.map(namespacePath), "One group/product to a line. The default one is /, or none."),
        checkbox("May log in with a client certificate", "certificate", user.certificate, "Its common name must be the user's name."),
      ],
      h("h3", "Rules ", h("span.note", "One to a line: md.AAPL, md.*.bid, md.> or channel:*")),
      lines("May read", "read", user.read.allow),
      lines("But not read", "denyRead", user.read.deny),
      lines("May write", "write", user.write.allow),
      lines("But not write", "denyWrite", user.write.deny),
      h("h3", "Limits"),
      limitFields(user.limits),
    ],
    verb: old ? "Save" : "Create",
    async act(values) {
      const account = { ...readUser(values), revision: old?.revision };
      await (old ? put("user", {}, account) : post("users", {}, account));
      const isOwn = isFirst || account.name === session.user;
      if (isOwn) await (account.password ? logIn(account.name, account.password) : loadSession());
      return `${old ? "Saved" : "Created"} the user ${account.name}.`;
    },
  });
}

function readUser(values) {
  return {
    name: values.name,
    password: values.password || undefined,
    admin: values.role === "administrator",
    viewer: values.role === "viewer",
    certificate: "certificate" in values,
    namespaces: readLines(values.namespaces ?? "").map(parseNamespace),
    read: { allow: readLines(values.read), deny: readLines(values.denyRead) },
    write: { allow: readLines(values.write), deny: readLines(values.denyWrite) },
    limits: readLimits(values),
  };
}
