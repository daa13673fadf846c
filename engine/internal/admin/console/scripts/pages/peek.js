// A look at stored messages, which takes none. It is not polled, so that it can be read.

import { session } from "../session.js";
import { Dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { List } from "../ui/list.js";
import { message, payloadLimit } from "../ui/message.js";
import { button, empty, problem } from "../ui/widgets.js";

/** Each source has the query for one pattern. With several, the user chooses. */
export function peekButton({ label = "Peek", about, title, remark, path, sources }) {
  return session.reads && button(label, () => peek(title, remark, path, sources), { about });
}

function peek(title, remark, path, sources) {
  const dialog = new Dialog(title, { wide: true });
  let list;
  let error;

  const view = () => [
    h("div.remark", h("p", remark), sources.length > 1 && h("select", { "aria-label": "Pattern", onchange: ({ target }) => choose(sources[target.selectedIndex]) },
      sources.map(({ pattern }) => h("option", pattern)))),
    error ? problem(error.message) : list.view(
      (items) => h("ol.messages", { key: items[0].id, tabindex: 0, "aria-label": "Messages" }, items.map((m) => message(m, `${m.id} ${m.subject}`))),
      empty("There is nothing to show", "The messages have gone, or your read rules leave them out.")),
  ];

  async function reload() {
    error = await list.load().then(() => null, (thrown) => thrown);
    dialog.draw(view());
  }

  function choose(source) {
    list = new List(path, { ...source, payload_limit: payloadLimit }, { size: 20, parameter: null, reload });
    reload();
  }

  choose(sources[0]);
  dialog.open(view());
}
