// Who is logged in, and what that user may do. The broker decides; this only hides what it would refuse.

import { here } from "./address.js";
import { get, post, remove } from "./api.js";
import { namespacePath } from "./format.js";

export const session = {
  loggedIn: false,
  hasUsers: true,
  user: "",
  role: "",
  /** Whether the last login has ended without the user's asking. */
  ended: false,
  /** Those of a member. The other roles may name any. */
  namespaces: [],
  /** The ID of the node that serves this page, or 0 for a single broker, and for a member. */
  node: 0,
  /** Whether its rules may allow anything at all. */
  reads: false,
  writes: false,

  get manages() { return this.role === "administrator"; },
  get oversees() { return this.role !== "member"; },
  /** Whether it may remove a durable or a link. */
  controls({ owner }) { return this.manages || owner === this.user; },
  get namespace() {
    return here().query.namespace ?? (this.oversees || this.namespaces.includes("/") ? "/" : this.namespaces[0] ?? "/");
  },
};

/** It has the event "change" when the user, its role or the node is another. */
export const sessions = new EventTarget();

let loads = 0;

export async function loadSession() {
  const load = ++loads;
  const { logged_in: loggedIn, has_users: hasUsers, user = "", role = "", namespaces = [] } = await get("session");
  const account = loggedIn ? await get("user", { name: user }).catch(unlessForbidden) : null;
  const { node = 0 } = loggedIn && role !== "member" ? await get("status") : {};
  if (load !== loads) return;
  const changed = loggedIn !== session.loggedIn || user !== session.user || role !== session.role || node !== session.node;
  Object.assign(session, {
    loggedIn, hasUsers, user, role, node,
    ended: !loggedIn && session.hasUsers && (session.loggedIn || session.ended),
    namespaces: namespaces.map(namespacePath),
    reads: !account || account.read.allow.length > 0,
    writes: !account || account.write.allow.length > 0,
  });
  if (changed) sessions.dispatchEvent(new Event("change"));
}

// A licence may keep a member out of its first namespace, where its rules are looked up, and not out of the others.
function unlessForbidden(error) {
  if (error.status !== 403) throw error;
}

export async function logIn(user, password) {
  await post("session", {}, { user, password });
  await loadSession();
}

export async function logOut() {
  await remove("session");
  // The next user may have no access to this page or namespace.
  history.replaceState(null, "", location.pathname);
  session.loggedIn = false;
  await loadSession();
}
