import { remove } from "../api.js";
import { namespaceName, plural } from "../format.js";
import { session } from "../session.js";
import { confirm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { input, select, subjectInput } from "../ui/fields.js";
import { button, code, name } from "../ui/widgets.js";

const warning = "That includes what any durable, queue or link is still owed, dead letters and retained values. It cannot be undone.";

function purge(fields, given) {
  confirm({
    title: "Purge stored messages?",
    fields,
    verb: "Purge",
    async act(values) {
      const { count } = await remove("messages", { ...given, ...values });
      return `Purged ${plural(count, "message")}.`;
    },
  });
}

/** With several patterns, the user chooses one. */
export function purgeButton(namespace, patterns, about) {
  const [pattern] = patterns;
  const open = () => purge([
    patterns.length > 1 && select("Pattern", "pattern", patterns, pattern),
    h("p", "This removes every stored message of ", patterns.length > 1 ? "that pattern" : h("strong", code(pattern)),
      " in the namespace ", name(namespaceName(namespace)), `. ${warning}`),
  ], { namespace, pattern });
  return session.manages && button("Purge", open, { kind: "danger", about });
}

export function purgePattern() {
  purge([
    subjectInput("Pattern", "pattern", { placeholder: "orders.>", width: "half" }),
    input("Namespace", "namespace", { value: session.namespace, required: true, hint: "/ is the default one.", width: "half" }),
    h("p", `This removes every stored message that matches. ${warning}`),
  ]);
}
