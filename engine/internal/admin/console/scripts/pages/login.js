import { redraw } from "../screen.js";
import { logIn, session } from "../session.js";
import { h } from "../ui/dom.js";
import { input } from "../ui/fields.js";
import { form } from "../ui/form.js";
import { brand, note } from "../ui/widgets.js";

/** Returns the view. */
export function login() {
  const credentials = form({
    fields: [
      input("User", "user", { required: true, autocomplete: "username" }),
      input("Password", "password", { type: "password", autocomplete: "current-password" }),
    ],
    verb: "Log in",
    act: ({ user, password }) => logIn(user, password),
    changed: redraw,
  });
  return () => h("main.login",
    brand(),
    h("div.panel", h("h1", "Log in"), credentials()),
    note(`As a user of the broker at ${location.host}`),
    session.ended && note("Your session has ended: it has expired, your user was changed, or the broker has restarted."));
}
