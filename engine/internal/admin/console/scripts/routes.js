// The pages, in the groups of the navigation.
//
// `open` gets the URL's query, and returns a page: `load` fetches what `view` shows, every `everyMs`.
// It may also have `summary` for under its title, `tools` for beside it, and `close`.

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
  { id: "overview", title: "Overview", open: overview },
  { id: "connections", title: "Connections", open: connections },
  { id: "subscriptions", title: "Subscriptions", open: subscriptions },
];

const inNamespace = [
  { id: "subjects", title: "Subjects", open: subjects },
  { id: "queues", title: "Queues", open: queues },
  { id: "durables", title: "Durables", open: durables },
  { id: "topics", title: "Topics and links", open: topics },
].map((route) => ({ ...route, namespaced: true }));

const office = [
  { id: "users", title: "Users", open: users },
  { id: "namespaces", title: "Namespaces", open: namespaces },
  { id: "events", title: "Events", open: events },
];

export const routeGroups = () => (session.oversees ? [traffic, inNamespace, office] : [inNamespace]);
