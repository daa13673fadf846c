import { h } from "./dom.js";

/** Strokes on a grid of 20 by 20. */
const paths = {
  overview: "M2 10h3.5l2.5-6 4 12 2.5-6H18",
  connections: "M7 2.5v4M13 2.5v4M4.5 6.5h11V9a5.5 5.5 0 0 1-11 0zM10 14.5V18",
  subscriptions: "M3.5 9.5a7 7 0 0 1 7 7M3.5 4A12.5 12.5 0 0 1 16 16.5M4 16h.5",
  cluster: "M7.5 2.5h5v5h-5zM2 12.5h5v5H2zM13 12.5h5v5h-5zM8.5 7.5l-4 5M11.5 7.5l4 5M7 15h6",
  subjects: "M4 3v9.5a2 2 0 0 0 2 2h4M4 6.5h6M13 6.5h4M13 14.5h4",
  queues: "M3 5v10M7 5v10M11 10h7M15 7l3 3-3 3",
  durables: "M5 3h10v14l-5-3.5L5 17z",
  topics: "M2 10a2 2 0 1 0 4 0 2 2 0 1 0-4 0M14 4.5a2 2 0 1 0 4 0 2 2 0 1 0-4 0M14 15.5a2 2 0 1 0 4 0 2 2 0 1 0-4 0M6 10c5 0 3-5.5 8-5.5M6 10c5 0 3 5.5 8 5.5",
  users: "M7 6a3 3 0 1 0 6 0 3 3 0 1 0-6 0M3.5 17c.5-6 12.5-6 13 0",
  namespaces: "M3 3h5.5v5.5H3zM11.5 3H17v5.5h-5.5zM3 11.5h5.5V17H3zM11.5 11.5H17V17h-5.5z",
  events: "M3 5h.5M7 5h10M3 10h.5M7 10h10M3 15h.5M7 15h7",
  store: "M3.5 5c0-3 13-3 13 0s-13 3-13 0v10c0 3 13 3 13 0V5M3.5 10c0 3 13 3 13 0",
  alert: "M10 3l8 14H2zM10 8.5v3.5M10 14.4v.1",
  check: "M4 10.5l4 4 8-9",
  close: "M5 5l10 10M15 5L5 15",
  menu: "M3 5h14M3 10h14M3 15h14",
  plus: "M10 4v12M4 10h12",
  search: "M3 8.5a5.5 5.5 0 1 0 11 0 5.5 5.5 0 1 0-11 0M12.5 12.5L17 17",
  system: "M2.5 4h15v9.5h-15zM7 17h6",
  light: "M7 10a3 3 0 1 0 6 0 3 3 0 1 0-6 0M10 2v1.5M10 16.5V18M2 10h1.5M16.5 10H18M4.3 4.3l1 1M14.7 14.7l1 1M4.3 15.7l1-1M14.7 5.3l1-1",
  dark: "M16.5 12A7 7 0 1 1 8 3.5a6.3 6.3 0 0 0 8.5 8.5z",
};

export const icon = (name) => h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: paths[name] }));
