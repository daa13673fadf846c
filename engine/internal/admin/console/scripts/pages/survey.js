// The backlogs, links and licences of all namespaces, and how fast each backlog grows.

import { changes, get } from "../api.js";
import { count, namespacePath } from "../format.js";

const everyMs = 3000;
/** Growth is measured over about so long. */
const windowMs = 30_000;
const mostNamespaces = 8;
const mostItems = 1000;

export class Survey {
  queues = [];
  durables = [];
  links = [];
  licences = [];
  /** Says what has been left out, if anything. */
  partial = "";
  /** Oldest first, each with its time and what each backlog was owed. */
  #samples = [];
  #changes = changes;

  async load(signal) {
    const time = Date.now();
    if (time - this.#samples.at(-1)?.time < everyMs && this.#changes === changes) return;
    const seen = changes;
    let cut = false;
    async function list(path, namespace) {
      const { items, next } = await get(path, { namespace, limit: mostItems }, signal);
      cut ||= next !== "";
      return items;
    }

    const [known, licences] = await Promise.all([list("namespaces"), list("licences")]);
    const largest = known.toSorted((a, b) => b.usage.stored_bytes - a.usage.stored_bytes);
    const paths = [...new Set(["/", ...largest.map(({ namespace }) => namespacePath(namespace))])].slice(0, mostNamespaces);
    cut ||= largest.some(({ namespace, usage }) => usage.stored_bytes > 0 && !paths.includes(namespacePath(namespace)));
    const [queues, durables, links] = await Promise.all(["queues", "durables", "links"].map(async (path) => {
      const all = [];
      for (const namespace of paths) {
        const items = await list(path, namespace);
        all.push(...items.map((item) => ({ ...item, namespace, key: [path, namespace, item.name ?? item.subject].join("\n") })));
      }
      return all;
    }));

    this.#measure(time, [...queues, ...durables]);
    this.#changes = seen;
    const partial = cut ? `This covers the first ${count(mostItems)} queues, durables and links of the ${mostNamespaces} namespaces that store most. Their own pages have all.` : "";
    Object.assign(this, { queues, durables, links, licences, partial });
  }

  /** Gives each backlog its growth, in messages a second. */
  #measure(time, backlogs) {
    this.#samples = this.#samples.filter((sample) => sample.time >= time - windowMs);
    const [first] = this.#samples;
    for (const backlog of backlogs) {
      backlog.growth = first ? (backlog.owed - (first.owed.get(backlog.key) ?? 0)) / ((time - first.time) / 1000) : 0;
    }
    this.#samples.push({ time, owed: new Map(backlogs.map(({ key, owed }) => [key, owed])) });
  }
}
