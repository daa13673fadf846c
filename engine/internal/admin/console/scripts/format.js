// Numbers, sizes and times as the console writes them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n);
export const short = (n) => compact.format(n);
export const percent = (share) => `${count(100 * share)}%`;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const byteUnits = { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };
/** In nanoseconds, as the API has durations. */
export const timeUnits = { µs: 1e3, ms: 1e6, s: 1e9, min: 60e9, h: 3600e9, d: 86400e9 };
export const second = timeUnits.s;

function inUnits(value, units) {
  const [name, size] = Object.entries(units).findLast(([, size], i) => value >= size || i === 0);
  const n = value / size;
  return `${(n < 100 ? rounded : whole).format(n < 100 ? Math.round(n * 10) / 10 : n)}\u00a0${name}`;
}

export const bytes = (n) => inUnits(n, byteUnits);
export const duration = (ns) => inUnits(ns, timeUnits);

/** A duration that keeps growing, without digits that would only flicker. */
export function age(ns) {
  const [name, size] = Object.entries(timeUnits).findLast(([name, size]) => ns >= 2 * size && size > second || name === "s");
  return `${Math.floor(ns / size)}\u00a0${name}`;
}

export const clockTime = (time) => new Date(time).toLocaleTimeString("en-GB");
export const day = (time) => new Date(time).toLocaleDateString("en-GB", { day: "numeric", month: "short" });

/** The form that the API takes. */
export const namespacePath = ({ group, product }) => `${group}/${product}`;

export function parseNamespace(path) {
  const [group, ...product] = path.split("/");
  return { group, product: product.join("/") };
}

export const namespaceName = (path) => (path === "/" ? "default" : path);
