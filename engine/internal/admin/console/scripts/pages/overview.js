import { addressOf } from "../address.js";
import { since } from "../api.js";
import { age, plural } from "../format.js";
import { History } from "../history.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { Attention } from "./attention.js";
import { charts } from "./charts.js";

export function overview() {
  const history = new History();
  const attention = new Attention();

  function summary() {
    const { status } = history;
    if (!status) return "Loading…";
    return [
      `Up for ${age(since(status.started))}`,
      plural(status.connections, "connection"),
      plural(status.subscriptions, "subscription"),
      status.store && plural(status.store.messages, "stored message"),
    ].filter(Boolean).join(" · ");
  }

  return {
    async load(signal) {
      await history.load(signal);
      await attention.load(history, signal);
    },
    summary,
    tools: () => !session.hasUsers && h("p.none", "Everybody on this machine is an administrator. ", h("a", { href: addressOf("users") }, "Add the first user")),
    view: () => history.status && [attention.view(), charts(history)],
  };
}
