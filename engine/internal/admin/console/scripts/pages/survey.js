// The backlogs, links and licences of all namespaces, and how fast each backlog grows.

import { changes, get } from "../api.js";
import { count, namespacePath } from "../format.js";
import { redraw } from "../screen.js";

const everyMs = 2500;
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
  /** Whether one has ended yet, and why the last has failed. */
  done = false;
  error = null;
  /** Oldest first, each with its time and what each backlog was owed. */
  #samples = [];
  #changes = changes;
  #due = 0;
  #busy = false;

  /** Begins another if one is due. Nothing waits for it, since a store in trouble may be slow to answer. */
  async renew() {
    if (Date.now() < this.#due && this.#changes === changes || this.#busy) return;
    [this.#busy, this.#changes] = [true, changes];
    this.error = await this.#load().then(() => null, (error) => error);
    [this.#busy, this.#due, this.done] = [false, Date.now() + everyMs, true];
    redraw();
  }

  async #load() {
    const time = Date.now();
    let cut = false;
    async function list(path, query) {
      const { items } = await get(path, { ...query, limit: mostItems });
      cut ||= items.length === mostItems;
      return items;
    }

    const [known, licences] = await Promise.all([list("namespaces"), list("licences")]);
    const largest = known.toSorted((a, b) => b.usage.stored_bytes - a.usage.stored_bytes);
    const paths = [...new Set(["/", ...largest.map(({ namespace }) => namespacePath(namespace))])].slice(0, mostNamespaces);
    cut ||= largest.some(({ namespace, usage }) => usage.stored_bytes > 0 && !paths.includes(namespacePath(namespace)));
    const [queues, durables, links] = await Promise.all(["queues", "durables", "links"].map(async (path) => {
      const all = [];
      for (const namespace of paths) {
        const items = await list(path, { namespace, deepest: path === "links" ? undefined : true });
        all.push(...items.map((item) => ({ ...item, namespace, key: [path, namespace, item.name ?? item.subject].join("\n") })));
      }
      return all;
    }));

    this.#measure(time, [...queues, ...durables]);
    const partial = cut ? `This covers the ${count(mostItems)} deepest queues and durables, and as many links, in each of the ${mostNamespaces} namespaces that store most. Their own pages have all.` : "";
    Object.assign(this, { queues, durables, links, licences, partial });
  }

  /** Gives each backlog its growth, in messages a second. */
  #measure(time, backlogs) {
    this.#samples = this.#samples.filter((sample) => sample.time >= time - windowMs);
    for (const backlog of backlogs) {
      const first = this.#samples.find(({ owed }) => owed.has(backlog.key));
      backlog.growth = first ? (backlog.owed - first.owed.get(backlog.key)) / ((time - first.time) / 1000) : 0;
    }
    this.#samples.push({ time, owed: new Map(backlogs.map(({ key, owed }) => [key, owed])) });
  }
}
