import { post, put, remove } from "../api.js";
import { duration, timeUnits } from "../format.js";
import { session } from "../session.js";
import { ask, confirm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { amount, checkbox, numberInput, readAmount, select, subjectInput } from "../ui/fields.js";
import { List } from "../ui/list.js";
import { actions, column, table } from "../ui/table.js";
import { button, code, empty, none, panel } from "../ui/widgets.js";
import { links } from "./links.js";

export function topics() {
  const { namespace } = session;
  const list = new List("topics", { namespace }, { size: 20 });
  const linked = links(namespace);
  const columns = () => [
    column("Name", (t) => code(t.name)),
    column("Settings", settings),
    session.manages && actions((t) => [
      button("Edit", () => editTopic(namespace, t), { about: t.name }),
      button("Delete", () => deleteTopic(namespace, t), { kind: "danger", about: t.name }),
    ]),
  ];
  const add = () => session.manages && button("New topic", () => editTopic(namespace), { glyph: "plus" });
  return {
    load: (signal) => Promise.all([list.load(signal), linked.load(signal)]),
    summary: () => "A topic gives subjects settings of their own. A link publishes their messages again elsewhere.",
    view: () => [
      panel("Topics", [list.filter("Filter topics"), add()], list.view(
        (items) => table("Topics", columns(), items, (t) => t.name),
        empty("There are no topics", "Publishing needs none. Make one for subjects that should not have the broker's TTL, overflow policy or other defaults."))),
      linked.view(),
    ],
  };
}

/** Those that are not the default. */
function settings(t) {
  const own = [
    t.ttl_ns > 0 && ["TTL", duration(t.ttl_ns)],
    t.overflow !== "drop" && ["overflow", t.overflow],
    t.compression !== "none" && ["compression", t.compression],
    t.eviction !== "normal" && ["eviction", t.eviction],
    t.max_deliveries > 0 && ["max deliveries", t.max_deliveries],
    t.hold && ["hold", "on"],
    t.priority > 0 && ["MQTT priority", t.priority],
    t.qos !== undefined && ["MQTT QoS", t.qos],
  ].filter(Boolean);
  return own.length === 0 ? none("the defaults") : h("div.cluster.settings", own.map(([label, value]) => h("span", none(label), ` ${value}`)));
}

function editTopic(namespace, old) {
  const t = old ?? { eviction: "normal" };
  const { ms, s, min, h: hours, d } = timeUnits;
  ask({
    title: old ? "Edit topic" : "New topic",
    wide: true,
    fields: [
      subjectInput("Name", "name", { value: t.name, readonly: Boolean(old), placeholder: "orders.>", hint: "A subject or a pattern. The most specific topic counts." }),
      select("Overflow", "overflow", ["drop", "disconnect", "block"], t.overflow, { width: "third", hint: "What a full outbox does." }),
      select("Compression", "compression", ["none", "s2", "zstd"], t.compression, { width: "third", hint: "Done once, by the broker." }),
      select("Eviction", "eviction", ["low", "normal", "high"], t.eviction, { width: "third", hint: "A full store evicts low first." }),
      amount("TTL", "ttl", t.ttl_ns, { ms, s, min, h: hours, d }, "h", { width: "half", placeholder: "the broker's", hint: "Of persistent messages that have none." }),
      numberInput("Max deliveries", "deliveries", t.max_deliveries, { width: "half", placeholder: "the broker's", hint: "Then a queue's message is a dead letter." }),
      numberInput("Priority for MQTT", "priority", t.priority, { width: "half", min: 1, max: 15, placeholder: "1" }),
      select("QoS for MQTT", "qos", [["", "none"], "0", "1", "2", "3"], String(t.qos), { width: "half" }),
      checkbox("Hold", "hold", t.hold, "Each message is persistent, and waits for the first subscriber."),
    ],
    verb: old ? "Save" : "Create",
    async act(values) {
      const { overflow, compression, eviction } = values;
      const topic = {
        name: values.name.trim(), overflow, compression, eviction,
        ttl_ns: readAmount(values, "ttl"),
        max_deliveries: Number(values.deliveries),
        priority: Number(values.priority),
        qos: values.qos ? Number(values.qos) : undefined,
        hold: "hold" in values,
      };
      await (old ? put("topic", { namespace }, topic) : post("topics", { namespace }, topic));
      return `${old ? "Saved" : "Created"} the topic ${topic.name}.`;
    },
  });
}

function deleteTopic(namespace, { name }) {
  confirm({
    title: "Delete this topic?",
    fields: [
      h("p", "The subjects of ", h("strong", code(name)), " lose its settings. Subscriptions and links go on."),
      checkbox("Purge its stored messages", "purge", false, "Without this, it is refused while any of them is owed."),
    ],
    verb: "Delete",
    async act(values) {
      await remove("topic", { namespace, name, purge: "purge" in values });
      return `Deleted the topic ${name}.`;
    },
  });
}
