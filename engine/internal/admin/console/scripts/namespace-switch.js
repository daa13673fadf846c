import { addressOf } from "./address.js";
import { get } from "./api.js";
import { namespaceName, namespacePath, parseNamespace } from "./format.js";
import { redraw } from "./screen.js";
import { session } from "./session.js";
import { ask } from "./ui/dialog.js";
import { h } from "./ui/dom.js";
import { input, options } from "./ui/fields.js";

/** Those that were in use when last asked. */
let inUse = [];

/** Returns the view. */
export function namespaceSwitch(route) {
  const go = (namespace) => location.assign(addressOf(route.id, { namespace }));

  function onchange({ target }) {
    if (target.value) return go(target.value);
    target.value = session.namespace;
    ask({
      title: "Go to a namespace",
      fields: input("Namespace", "path", { required: true, placeholder: "group/product", hint: "A namespace needs no declaration." }),
      verb: "Go",
      act: ({ path }) => go(namespacePath(parseNamespace(path.trim()))),
    });
  }

  if (session.oversees) {
    get("namespaces", { limit: 1000 }).then(({ items }) => {
      inUse = items.map(({ namespace }) => namespacePath(namespace));
      redraw();
    }, () => {}); // The page fails too, and shows why.
  }

  return () => {
    const paths = new Set([...(session.oversees ? ["/", ...inUse] : session.namespaces), session.namespace]);
    const choices = [...paths].map((path) => [path, namespaceName(path)]);
    if (session.oversees) choices.push(["", "Another…"]);
    return h("label.namespace", "Namespace", h("select", { onchange }, options(choices, session.namespace)));
  };
}
