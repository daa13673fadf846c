// The overview's charts.

import { bytes, count, duration, percent, second, short, timeUnits } from "../format.js";
import { firstBound, percentile, sum } from "../history.js";
import { byteAxis, chart, countAxis, timeAxis } from "../ui/chart.js";
import { h } from "../ui/dom.js";

const series = (label, colour, value) => ({ label, colour, value });

const counts = { format: (n) => short(n < 10 ? Math.round(n * 10) / 10 : Math.round(n)), axis: countAxis };
const sizes = { format: bytes, axis: byteAxis };
const times = { format: wait, axis: timeAxis };

function wait(ns) {
  if (ns === firstBound) return `≤\u00a0${duration(ns)}`;
  return ns < timeUnits.min ? duration(ns) : `${count(ns / second)}\u00a0s`;
}

const percentiles = (histogram) => [
  series("Median", "teal", (p) => percentile(p[histogram], 0.5)),
  series("p90", "sea", (p) => percentile(p[histogram], 0.9)),
  series("p99", "buff", (p) => percentile(p[histogram], 0.99)),
];

const byQoS = [["QoS 0", "slate"], ["QoS 1", "sea"], ["QoS 2", "buff"], ["QoS 3", "coral"], ["Persistent", "heather"]]
  .map(([label, colour], i) => series(label, colour, (p) => sum(Object.values(p.drops).map((rates) => rates[i]))));

const byReason = [["Overflow", "coral"], ["Budget", "buff"], ["Expired", "sea"], ["Gone", "slate"], ["Unsendable", "heather"], ["Removed", "teal"]]
  .map(([label, colour]) => series(label, colour, (p) => sum(p.drops[label.toLowerCase()])));

export function charts({ points, status }) {
  const { store } = status;
  const drops = (all) => ({
    unit: "per second", ...counts, style: "stacked",
    series: all.filter(({ value }) => points.some((point) => value(point) > 0)),
    otherwise: "Nothing has been dropped in this time.",
  });
  return h("div.charts", [
    { title: "Messages", unit: "per second", ...counts, style: "areas", series: [
      series("Published", "sea", (p) => p.published),
      series("Delivered", "teal", (p) => p.delivered),
      series("Refused", "coral", (p) => p.refused),
    ] },
    { title: "Queueing delay", unit: "in an outbox", ...times, series: percentiles("delay") },
    { title: "Outboxes", unit: `${percent(status.outbox_bytes / status.budget_bytes)} of ${bytes(status.budget_bytes)}`, ...sizes, style: "areas", series: [
      series("Memory", "sea", (p) => p.status.outbox_bytes),
    ] },
    { title: "Drops by QoS", ...drops(byQoS) },
    { title: "Drops by reason", ...drops(byReason) },
    { title: "Traffic", unit: "per second", ...sizes, style: "areas", series: [
      series("In", "sea", (p) => p.read),
      series("Out", "teal", (p) => p.written),
    ] },
    store && { title: "Store", unit: `${percent(store.bytes / store.limit_bytes)} of ${bytes(store.limit_bytes)}`, ...sizes, style: "areas", series: [
      series("Used", "sea", (p) => p.status.store.bytes),
      series("Owed", "buff", (p) => p.status.store.owed_bytes),
    ] },
    store && { title: "Fsync time", unit: store.transient ? "the store is transient" : "of a write to the log", ...times, series: percentiles("fsync") },
    { title: "Connections", unit: `of at most ${count(status.max_connections)}`, ...counts, series: [
      series("Open", "sea", (p) => p.status.connections),
      series("Jammed", "coral", (p) => p.status.jammed),
      series("Paced", "buff", (p) => p.status.paced),
    ] },
  ].map((each) => each && chart({ ...each, points })));
}
