// What needs attention now, each with the means to mend it.

import { addressOf } from "../address.js";
import { get, since } from "../api.js";
import { age, bytes, count, duration, namespaceName, namespacePath, percent, plural, second, short } from "../format.js";
import { sum } from "../history.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icon.js";
import { button, code, name, note } from "../ui/widgets.js";
import { oldAge } from "./backlog.js";
import { groupsOf } from "./cluster.js";
import { disconnectButton, isBehind, nameOf } from "./connections.js";
import { deadLetterButtons, peekQueueButton } from "./queues.js";
import { purgeButton, purgePattern } from "./purge.js";
import { Survey } from "./survey.js";

/** Of each kind, the worst are shown. */
const shownOfEach = 3;

export class Attention {
  #status = null;
  /** The rates of the last seconds, if there are any yet. */
  #rates;
  #behind = [];
  /** Null for a single broker. */
  #cluster = null;
  #survey = new Survey();

  async load({ status, points }, signal) {
    this.#survey.renew();
    const { items } = status.jammed > 0 ? await get("connections", { limit: shownOfEach + 1 }, signal) : { items: [] };
    this.#cluster = status.node ? await get("cluster", {}, signal) : null;
    [this.#status, this.#rates, this.#behind] = [status, points.at(-1), items.filter(isBehind)];
  }

  view() {
    if (!this.#status) return null;
    const { queues, durables, links, licences, partial, done, error } = this.#survey;
    // No purge would bring a majority back.
    const store = this.#status.store?.failure?.startsWith("no majority") ? [] : storeConcerns(this.#status.store);
    // What has filled the store grows no more, and may be young.
    const matters = store.length > 0 ? (backlog) => backlog.owed > 0 : isStuck;
    const waiting = (backlogs) => backlogs.filter(matters).toSorted((a, b) => b.growth - a.growth || b.owed - a.owed);
    const kinds = [
      ["cluster", clusterConcerns(this.#cluster)],
      ["events", store],
      ["connections", budgetConcerns(this.#status, this.#rates)],
      ["connections", this.#behind.map(clientConcern)],
      ["namespaces", licences.filter((licence) => licence.fault).map(licenceConcern)],
      ["events", refusalConcerns(this.#rates)],
      ["queues", waiting(queues).map(queueConcern)],
      ["durables", waiting(durables).map(durableConcern)],
      ["queues", queues.filter((queue) => queue.dead_letters > 0).toSorted((a, b) => b.dead_letters - a.dead_letters).map(deadConcern)],
      ["topics", links.filter((link) => link.state !== "up").map(linkConcern)],
      ["events", error ? [{ key: "survey", tone: "warn", glyph: "alert", title: "The backlogs could not be checked", detail: error.message }] : []],
    ];
    const rows = kinds.flatMap(([page, all]) => all.slice(0, shownOfEach).map((concern, i) =>
      row(concern, i === shownOfEach - 1 && all[shownOfEach] && addressOf(page, { namespace: all[shownOfEach].namespace }))));
    const calm = done ? allIsWell : { tone: "slate", glyph: "search", title: "Checking the backlogs…" };
    return h("section.panel.attention", { "aria-label": "Needs attention" },
      h("h2.unseen", { "aria-live": "polite" }, rows.length > 0 ? "Needs attention" : calm.title),
      h("ul", rows.length > 0 ? rows : row(calm)),
      partial && h("footer", note(partial)));
  }
}

function row({ key, tone, glyph, title, detail, namespace, remedies }, more) {
  return h("li", { key, class: tone },
    h("span.sign", icon(glyph)),
    h("p", h("span.unseen", { warn: "Warning: ", bad: "Urgent: " }[tone]), h("strong", title), " ",
      h("span.none", detail, namespace && namespace !== "/" && [" · in ", name(namespaceName(namespace))], more && [" · ", h("a", { href: more }, "more like this")])),
    h("div.tools", remedies));
}

const allIsWell = {
  tone: "good", glyph: "check",
  title: "Nothing needs attention.",
  detail: "No client is behind, no backlog is stuck, and the store has room.",
};

const show = (page, query, about) => h("a.button", { href: addressOf(page, query), "aria-label": `Show ${about}` }, "Show");
const facts = (...list) => list.filter(Boolean).join(" · ");

function clusterConcerns(cluster) {
  if (!cluster) return [];
  const remedies = show("cluster", {}, "the cluster");
  const leaderless = groupsOf(cluster).filter(({ leader }) => !leader).map((group) => group.name);
  return [
    leaderless.length > 0 && {
      key: "leaderless", tone: "bad", glyph: "cluster", remedies,
      title: leaderless.length === 1 ? `${leaderless[0]} has no leader` : `${leaderless[0]} and ${count(leaderless.length - 1)} more have no leader`,
      detail: "nothing is stored there until most copies are up",
    },
    ...cluster.nodes.filter(({ state }) => state === "down").map(({ id, address }) =>
      ({ key: `node ${id}`, tone: "warn", glyph: "cluster", title: `Node ${id} is down`, detail: address, remedies })),
  ].filter(Boolean);
}

// A store makes room by itself at 80%, so being fuller, or owing most of it, is what matters.
function storeConcerns(store) {
  if (!store) return [];
  const share = store.bytes / store.limit_bytes;
  if (!store.failure && share < 0.82 && store.owed_bytes / store.limit_bytes < 0.6) return [];
  return [{
    key: "store", tone: store.failure ? "bad" : "warn", glyph: "store",
    title: store.failure ? "The store refuses messages" : `The store is ${percent(share)} full`,
    detail: facts(store.failure, `${bytes(store.bytes)} of ${bytes(store.limit_bytes)} used`, `${bytes(store.owed_bytes)} owed`),
    remedies: [show("namespaces", {}, "what each namespace stores"), session.manages && button("Purge", () => purgePattern(), { kind: "danger", about: "stored messages" })],
  }];
}

// Outboxes are cut back as soon as they press on the budget, so their size alone seldom shows it.
function budgetConcerns(status, rates) {
  const share = status.outbox_bytes / status.budget_bytes;
  const dropped = sum(rates?.drops.budget ?? []);
  if (share < 0.75 && dropped === 0) return [];
  return [{
    key: "budget", tone: "bad", glyph: "alert",
    title: "The outboxes are short of memory",
    detail: facts(`${percent(share)} of ${bytes(status.budget_bytes)} used`,
      dropped > 0 && `${short(Math.ceil(dropped))} dropped a second`, `${plural(status.jammed, "connection")} jammed`),
    remedies: show("connections", {}, "the connections"),
  }];
}

function refusalConcerns(rates) {
  if (!rates?.refused) return [];
  return [{
    key: "refused", tone: "warn", glyph: "alert",
    title: "Messages are being refused",
    detail: `${short(Math.ceil(rates.refused * 60))} a minute, by a rule, a limit or the store`,
    remedies: show("events", {}, "the log"),
  }];
}

function clientConcern(c) {
  return {
    key: `connection ${c.id}`, tone: "bad", glyph: "connections", namespace: namespacePath(c.namespace),
    title: [name(nameOf(c)), ` is ${duration(c.behind_ns)} behind`],
    detail: facts(c.peer, c.stalled && "reads nothing", c.pacing && "holds publishers back",
      `${bytes(sum(c.priority_bytes) + c.persistent_bytes)} waiting`, c.dropped > 0 && `${short(c.dropped)} dropped`),
    remedies: [show("connections", { match: c.peer }, nameOf(c)), disconnectButton(c)],
  };
}

/** A backlog whose head is young is being worked off, however it swings. */
function isStuck({ oldest, growth }) {
  return oldest !== undefined && since(oldest) >= (growth > 0 ? 5 * second : oldAge);
}

function backlogConcern(backlog, label, ...more) {
  return {
    tone: "warn", namespace: backlog.namespace,
    title: [label, backlog.growth > 0 ? " is growing" : since(backlog.oldest) >= oldAge ? " has old messages" : " takes up the store"],
    detail: facts(`${count(backlog.owed)} waiting`, backlog.growth > 0 && `+${short(Math.ceil(backlog.growth * 60))} a minute`, `oldest\u00a0${age(since(backlog.oldest))}`, ...more),
  };
}

function queueConcern(queue) {
  return {
    ...backlogConcern(queue, ["Queue ", code(queue.subject)]),
    key: `queue ${queue.key}`, glyph: "queues",
    remedies: [peekQueueButton(queue.namespace, queue), purgeButton(queue.namespace, [queue.subject], queue.subject)],
  };
}

function durableConcern(durable) {
  return {
    ...backlogConcern(durable, ["Durable ", name(durable.name)], durable.members === 0 && "no member is connected"),
    key: `durable ${durable.key}`, glyph: "durables",
    remedies: [show("durables", { namespace: durable.namespace, match: durable.name }, durable.name), purgeButton(durable.namespace, durable.filters, durable.name)],
  };
}

function deadConcern(queue) {
  return {
    key: `dead ${queue.key}`, tone: "warn", glyph: "alert", namespace: queue.namespace,
    title: [code(queue.subject), ` has ${plural(queue.dead_letters, "dead letter")}`],
    detail: "failed too often to be delivered again",
    remedies: deadLetterButtons(queue.namespace, queue),
  };
}

function linkConcern(link) {
  return {
    key: `link ${link.key}`, tone: "warn", glyph: "topics", namespace: link.namespace,
    title: ["The link from ", code(link.from), ` is ${link.state}`],
    detail: link.error,
    remedies: show("topics", { namespace: link.namespace, links: link.from }, `the link from ${link.from}`),
  };
}

function licenceConcern(licence) {
  const path = namespacePath(licence.namespace);
  return {
    key: `licence ${path}`, tone: "bad", glyph: "namespaces",
    title: ["The licence of ", name(namespaceName(path)), " refuses logins"],
    detail: licence.fault,
    remedies: show("namespaces", {}, "the licences"),
  };
}
