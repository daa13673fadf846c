import { get, post, remove } from "../api.js";
import { bytes, count, plural } from "../format.js";
import { session } from "../session.js";
import { confirm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { actions, column, numbers, table } from "../ui/table.js";
import { badge, button, code, none, note, panel, tally } from "../ui/widgets.js";

const tones = { up: "good", down: "bad", joining: "warn", draining: "warn" };

/** The catalog and the partitions, each with its name. */
export const groupsOf = ({ catalog, partitions }) =>
  [{ ...catalog, name: "Catalog", isCatalog: true }, ...partitions.map((partition, i) => ({ ...partition, name: `Partition ${i}` }))];

export function cluster() {
  let info = null;
  const copiesOn = (node) => info.partitions.flatMap(({ copies }) => copies.filter((copy) => copy.node === node.id));

  const nodeColumns = () => [
    column("Node", (n) => h("div.cluster", h("strong", `Node ${n.id}`), badge(n.state, tones[n.state]), n.id === info.self && badge("this one"))),
    column("For nodes", (n) => code(n.address)),
    column("For clients", (n) => code(n.client_address)),
    numbers("Leads", (n) => tally(info.partitions.filter(({ leader }) => leader === n.id).length)),
    numbers("Copies", (n) => tally(copiesOn(n).length)),
    numbers("Most lag", (n) => tally(Math.max(0, ...copiesOn(n).map(({ lag }) => lag)))),
    session.manages && actions((n) => (["down", "drained"].includes(n.state) ? removeButton(n) : n.state !== "draining" && drainButton(n))),
  ];
  // Only a leader knows what its partition holds.
  const stored = (format) => (group) => (group.isCatalog || !group.leader ? none() : format(group));
  const groupColumns = [
    column("Log", (g) => h("strong", g.name)),
    column("Leader", (g) => (g.leader ? [`Node ${g.leader}`, note(`term ${count(g.term)}`)] : badge("none", "bad"))),
    column("Copies", (g) => h("div.cluster", g.copies.map((copy) => copyBadge(copy, info.nodes)))),
    numbers("Messages", stored((g) => tally(g.messages))),
    numbers("Size", stored((g) => bytes(g.bytes))),
  ];

  return {
    async load(signal) {
      info = await get("cluster", {}, signal);
    },
    summary: () => (info
      ? `${plural(info.nodes.length, "node")} · ${plural(info.partitions.length, "partition")} · ${info.topology}. A lag counts batches of messages or changes.`
      : "Loading…"),
    view: () => info && [
      panel("Nodes", null, table("Nodes", nodeColumns(), info.nodes, (n) => n.id)),
      panel("Partitions", null, table("Partitions", groupColumns, groupsOf(info), (g) => g.name)),
    ],
  };
}

function copyBadge({ node, role, lag }, nodes) {
  const isDown = nodes.some(({ id, state }) => id === node && state === "down");
  const remarks = [isDown && "down", role === "learner" && role, lag > 0 && `lag ${count(lag)}`].filter(Boolean);
  return badge([`Node ${node}`, ...remarks].join(" · "), isDown ? "bad" : role === "learner" && "warn");
}

function drainButton({ id, address }) {
  const drain = () => confirm({
    title: `Drain node ${id}?`,
    fields: h("p", "The partitions of ", code(address), " move to the other nodes, so that it can be removed. It goes on serving its clients. This cannot be undone, and a restart needs no drain."),
    verb: "Drain",
    act: () => post("node/drain", { node: id }).then(() => `Node ${id} is drained.`, (error) => {
      if (error.code !== "busy") throw error;
      return `Node ${id} is draining.`;
    }),
  });
  return button("Drain", drain, { about: `node ${id}` });
}

function removeButton({ id, address }) {
  const ask = () => confirm({
    title: `Remove node ${id}?`,
    fields: h("p", code(address), " leaves the cluster for good, and stops if it runs. It can join again only with an empty data directory."),
    verb: "Remove",
    async act() {
      await remove("node", { node: id });
      return `Node ${id} is removed.`;
    },
  });
  return button("Remove", ask, { kind: "danger", about: `node ${id}` });
}
