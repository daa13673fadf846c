// The pages, in the groups of the navigation.
//
// `open` gets the URL's query, and returns a page: `load` fetches what `view` shows, every `everyMs`.
// It may also have `summary` for under its title, `tools` for beside it, and `close`.
// `local` says what on the page is of one node alone, if the broker is a cluster.

import { cluster } from "./pages/cluster.js";
import { connections } from "./pages/connections.js";
import { durables } from "./pages/durables.js";
import { events } from "./pages/events.js";
import { namespaces } from "./pages/namespaces.js";
import { overview } from "./pages/overview.js";
import { queues } from "./pages/queues.js";
import { subjects } from "./pages/subjects.js";
import { subscriptions } from "./pages/subscriptions.js";
import { topics } from "./pages/topics.js";
import { users } from "./pages/users.js";
import { session } from "./session.js";

const traffic = [
  { id: "overview", title: "Overview", open: overview, local: "The charts, counts and clients are" },
  { id: "connections", title: "Connections", open: connections, local: "These are" },
  { id: "subscriptions", title: "Subscriptions", open: subscriptions, local: "These are" },
];

const inNamespace = [
  { id: "subjects", title: "Subjects", open: subjects, local: "Subjects that store nothing are" },
  { id: "queues", title: "Queues", open: queues },
  { id: "durables", title: "Durables", open: durables },
  { id: "topics", title: "Topics and links", open: topics },
].map((route) => ({ ...route, namespaced: true }));

const office = [
  { id: "users", title: "Users", open: users },
  { id: "namespaces", title: "Namespaces", open: namespaces },
  { id: "events", title: "Events", open: events, local: "These are" },
];

const nodes = { id: "cluster", title: "Cluster", open: cluster };

export const routeGroups = () => (session.oversees ? [session.node ? [...traffic, nodes] : traffic, inNamespace, office] : [inNamespace]);
