// The broker's last five minutes, as rates and percentiles.

import { get } from "./api.js";
import { spanMs } from "./ui/chart.js";

/** The bound of a histogram's first bucket, in nanoseconds. Each next one has twice the bound. */
export const firstBound = 50e3;

/** Each point is of so many seconds, as a single one is mostly noise. */
const smoothing = 5;

export class History {
  points = [];
  /** The latest, or null. */
  status = null;

  async load(signal) {
    const { items: statuses } = await get("history", { since: this.status?.time, limit: 1000 }, signal);
    // A broker that has just started has no history yet.
    if (!this.status && statuses.length === 0) statuses.push(await get("status", {}, signal));
    for (const status of statuses) {
      if (this.status?.started === status.started) this.points.push(between((this.points.at(-smoothing) ?? this.points[0] ?? this).status, status));
      else this.points = [];
      this.status = status;
    }
    this.points = this.points.filter(({ time }) => time >= Date.parse(this.status.time) - spanMs);
  }
}

export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

function between(before, status) {
  const time = Date.parse(status.time);
  const seconds = Math.max(time - Date.parse(before.time), 1) / 1000;
  const rate = (read) => Math.max(read(status) - read(before), 0) / seconds;
  const histogram = (read) => read(status).counts.map((n, i) => Math.max(n - read(before).counts[i], 0));
  return {
    time,
    status,
    published: rate((s) => s.published),
    delivered: rate((s) => s.delivered),
    refused: rate((s) => s.refused),
    read: rate((s) => s.read_bytes),
    written: rate((s) => s.written_bytes),
    drops: Object.fromEntries(Object.entries(status.drops).map(([reason, byQoS]) => [reason, byQoS.map((_, i) => rate((s) => s.drops[reason][i]))])),
    delay: histogram((s) => s.delay),
    fsync: status.store && histogram((s) => s.store.fsync),
  };
}

/** Estimates it within its bucket, in nanoseconds. It is null if nothing was counted. */
export function percentile(counts, share) {
  let rank = share * sum(counts);
  if (rank === 0) return null;
  for (const [i, n] of counts.entries()) {
    if (rank <= n) return i === 0 ? firstBound : firstBound * 2 ** (i - 1 + rank / n);
    rank -= n;
  }
  return null;
}
