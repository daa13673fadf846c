// The frame around a page: navigation, the account, the title, and what has gone wrong.

import { addressOf } from "./address.js";
import { clockTime } from "./format.js";
import { namespaceSwitch } from "./namespace-switch.js";
import { polled } from "./poll.js";
import { routeGroups } from "./routes.js";
import { redraw } from "./screen.js";
import { logOut, session } from "./session.js";
import { currentTheme, setTheme, themes } from "./theme.js";
import { h } from "./ui/dom.js";
import { icon } from "./ui/icon.js";
import { toast } from "./ui/toast.js";
import { brand, button, name, note, problem } from "./ui/widgets.js";

let visits = 0;

/** Returns the view. */
export function shell(route, page) {
  // With a key of its own, a page inherits no text that was typed into the last.
  const key = ++visits;
  const namespaces = route.namespaced && namespaceSwitch(route);
  let menuOpen = false;

  function toggleMenu() {
    menuOpen = !menuOpen;
    redraw();
  }

  return () => h("div.shell",
    h("button.skip", { type: "button", onclick: () => document.querySelector("h1").focus() }, "Skip to the page"),
    h("header.side", { class: menuOpen && "open" },
      h("div.masthead", brand(), h("button.quiet", { type: "button", "aria-expanded": String(menuOpen), onclick: toggleMenu }, icon("menu"), "Menu")),
      h("div.drawer", navigation(route), account(), themeSwitch())),
    h("main", { key, class: polled.error && "stale" },
      h("header",
        h("div", h("h1", { tabindex: -1 }, route.title), h("p", page.summary()),
          session.node > 0 && route.local && h("p", `${route.local} those of node ${session.node} alone. Each node has its own console.`)),
        h("div.tools", namespaces && namespaces(), page.tools?.())),
      polled.error && problem(h("strong", polled.error.message), polled.time && ` This page is as of ${clockTime(polled.time)}.`, " Trying again…"),
      page.view()));
}

function navigation(current) {
  return h("nav", { "aria-label": "Pages" }, routeGroups().map((group) => h("ul", group.map((route) =>
    h("li", h("a", { href: addressOf(route.id), "aria-current": route === current && "page" }, icon(route.id), route.title))))));
}

function account() {
  const leave = () => logOut().catch((error) => toast(error.message));
  return h("div.account",
    h("div", name(session.user), note(session.hasUsers ? session.role : "the broker has no users")),
    session.hasUsers && button("Log out", leave, { kind: "quiet" }));
}

function themeSwitch() {
  return h("div.themes", { role: "group", "aria-label": "Theme" }, themes.map((theme) => {
    const label = theme === "system" ? "Follow the system" : `Always ${theme}`;
    const onclick = () => {
      setTheme(theme);
      redraw();
    };
    return h("button.quiet", { type: "button", title: label, "aria-label": label, "aria-pressed": String(theme === currentTheme()), onclick }, icon(theme));
  }));
}
