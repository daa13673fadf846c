// Shows the login, or the page that the URL names.

import { here } from "./address.js";
import { logins } from "./api.js";
import { login } from "./pages/login.js";
import { poll } from "./poll.js";
import { routeGroups } from "./routes.js";
import { redraw, show } from "./screen.js";
import { loadSession, session, sessions } from "./session.js";
import { shell } from "./shell.js";
import { closeDialogs } from "./ui/dialog.js";
import { h } from "./ui/dom.js";
import { problem } from "./ui/widgets.js";

const retryMs = 2000;

let page = null;

function navigate() {
  const landing = document.activeElement.matches(".namespace select") ? ".namespace select" : "h1";
  closeDialogs();
  page?.close?.();
  const routes = routeGroups().flat();
  const route = routes.find(({ id }) => id === here().page) ?? routes[0];
  page = session.loggedIn ? route.open(here().query) : null;
  document.title = `${page ? route.title : "Log in"} · Gannet`;
  poll(page);
  show(page ? shell(route, page) : login());
  document.querySelector(page ? landing : "input")?.focus();
}

async function start() {
  try {
    await loadSession();
  } catch (error) {
    show(() => h("main.login", problem(error.message, " Trying again…")));
    setTimeout(start, retryMs);
    return;
  }
  sessions.addEventListener("change", navigate);
  addEventListener("hashchange", navigate);
  // Another administrator may have changed this user. If asking fails, so does the page, which shows why.
  const recheck = () => loadSession().then(redraw, () => {});
  logins.addEventListener("doubt", recheck);
  addEventListener("hashchange", recheck);
  navigate();
}

start();
