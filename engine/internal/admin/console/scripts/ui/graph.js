// A message crosses at most one link, so the graph has two sides: the sources, and the targets.

import { sum } from "../history.js";
import { h } from "./dom.js";

/** Each edge has a tone, and `from` and `to`, each with a key and a view. */
export function graph(label, edges) {
  const sources = side(edges, "from");
  const place = (nodes, { key }) => (100 * (nodes.findIndex((node) => node.key === key) + 0.5)) / nodes.length;
  // A target stands level with its sources, so that few edges cross.
  const level = (target) => sum(target.edges.map(({ from }) => place(sources, from))) / target.edges.length;
  const targets = side(edges, "to").sort((a, b) => level(a) - level(b));
  const nodes = (list) => h("ul", list.map(({ key, view }) => h("li", { key }, h("div.node", view))));

  return h("div.graph", { role: "img", "aria-label": label },
    nodes(sources),
    h("div.edges", h("svg", edges.map(({ from, to, tone }) => {
      const [start, end] = [place(sources, from), place(targets, to)];
      return h("g", { class: tone },
        h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, h("path.edge", { d: `M0 ${start}C50 ${start} 50 ${end} 100 ${end}` })),
        h("circle", { cy: `${start}%`, r: 3 }),
        h("svg", { x: "100%", y: `${end}%` }, h("path.head", { d: "M1 0l-8-4v8z" })));
    }))),
    nodes(targets));
}

function side(edges, end) {
  return [...Map.groupBy(edges, (edge) => edge[end].key).values()].map((own) => ({ ...own[0][end], edges: own }));
}
