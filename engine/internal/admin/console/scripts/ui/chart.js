// A chart of the last five minutes. Its legend has the latest values, or those under the pointer.

import { clockTime } from "../format.js";
import { redraw } from "../screen.js";
import { h } from "./dom.js";

export const spanMs = 5 * 60_000;

/** Paths are drawn in a square of this size, which is stretched to fit. */
const size = 1000;

/** The time that is pointed at, in all charts alike. */
let pointed = null;

/**
 * Each point has a time. A series has a label, a colour, and a function from a point to its value, or to null for a gap.
 * The axis makes ticks for the largest value. The style is "lines", "areas" or "stacked". `otherwise` is the legend if there is no series.
 */
export function chart({ title, unit, points, series, format, axis, style = "lines", otherwise }) {
  const end = points.at(-1)?.time ?? 0;
  const across = (time) => 1 - (end - time) / spanMs;
  let below = points.map(() => 0);
  const layers = series.map(({ value, colour }) => {
    const floor = below;
    const top = points.map((point, i) => (style === "stacked" ? floor[i] + value(point) : value(point)));
    if (style === "stacked") below = top;
    return { colour, floor, top };
  });
  const { ticks, height } = axis(Math.max(0, ...layers.flatMap((layer) => layer.top)));
  const at = (value, i) => `${(size * across(points[i].time)).toFixed(1)} ${(size * (1 - height(value))).toFixed(1)}`;
  // The edge of a stacked layer is drawn only where it has something, or it would hide the one below.
  const edge = ({ top, floor }) => (style === "stacked" ? top.map((v, i) => ([i - 1, i, i + 1].some((j) => top[j] > floor[j]) ? v : null)) : top);
  const line = (values) => values.map((v, i) => (v === null ? "" : `${(values[i - 1] ?? null) === null ? `M${at(v, i)}` : ""}L${at(v, i)}`)).join("");
  const area = ({ top, floor }) => `M${[...top.map(at), ...floor.map(at).reverse()].join("L")}Z`;

  const chosen = pointed === null ? undefined : points.find((point) => point.time >= pointed);
  const shown = chosen ?? points.at(-1);
  const reading = ({ value }) => (shown && value(shown) !== null ? format(value(shown)) : "–");
  const cursor = chosen && `${100 * across(chosen.time)}%`;

  return h("figure.chart", { "aria-label": title },
    h("figcaption", h("h3", title), h("span", chosen ? clockTime(chosen.time) : unit)),
    h("svg.plot", {
      role: "img",
      tabindex: 0,
      "aria-label": `${title} over five minutes. The arrow keys choose the time of the values that follow.`,
      onpointermove: (event) => pointAt(end - spanMs * (1 - shareOfWidth(event))),
      onpointerleave: () => pointAt(null),
      onblur: () => pointAt(null),
      onkeydown: (event) => step(event, points),
    },
      ticks.map((tick) => {
        const y = `${100 * (1 - height(tick))}%`;
        return [h("line.rule", { x2: "100%", y1: y, y2: y }), h("text.tick", { x: -8, y }, tick ? format(tick) : 0)];
      }),
      [["0%", "start", "5 min ago"], ["100%", "end", "now"]].map(([x, anchor, text]) => h("text", { x, y: "100%", dy: 15, "text-anchor": anchor }, text)),
      points.length > 0 && h("svg", { viewBox: `0 0 ${size} ${size}`, preserveAspectRatio: "none" },
        layers.map((layer) => h("g", { class: layer.colour },
          style !== "lines" && h("path.area", { class: style, d: area(layer) }),
          h("path.line", { d: line(edge(layer)) }))).reverse()),
      chosen && h("line.cursor", { x1: cursor, x2: cursor, y2: "100%" })),
    series.length === 0 ? h("p.none", otherwise) : h("dl.legend", series.map((each) => h("div", h("dt", h("span.swatch", { class: each.colour }), each.label), h("dd", reading(each))))));
}

function shareOfWidth(event) {
  const { left, width } = event.currentTarget.getBoundingClientRect();
  return (event.clientX - left) / width;
}

function step(event, points) {
  const move = { ArrowLeft: -5000, ArrowRight: 5000 }[event.key];
  if (!move || points.length === 0) return;
  event.preventDefault();
  const end = points.at(-1).time;
  pointAt(Math.min(Math.max((pointed ?? end) + move, points[0].time), end));
}

function pointAt(time) {
  pointed = time;
  redraw();
}

function evenAxis(top) {
  return { ticks: [0, top / 2, top], height: (value) => value / top };
}

/** From 0 to a round number. */
export function countAxis(largest) {
  const power = 10 ** Math.floor(Math.log10(Math.max(largest, 10)));
  return evenAxis(power * [1, 2, 3, 4, 6, 8, 10].find((n) => n * power >= largest));
}

/** From 0 to a power of two. */
export const byteAxis = (largest) => evenAxis(2 ** Math.ceil(Math.log2(Math.max(largest, 2048))));

/** In nanoseconds, by powers of ten from 100 µs. The step below that holds all the rest. */
export function timeAxis(largest) {
  const stride = largest > 1e7 ? 100 : 10;
  const ticks = [0, 1e5];
  while (ticks.length < 4 || ticks.at(-1) < largest) ticks.push(ticks.at(-1) * stride);
  return { ticks, height: (value) => Math.max(1 + Math.log(value / 1e5) / Math.log(stride), 0) / (ticks.length - 1) };
}
