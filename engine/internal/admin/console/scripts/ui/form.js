import { h } from "./dom.js";
import { problem } from "./widgets.js";

/**
 * Returns the view of a form. `act` gets its values by name, and what it throws is shown beside the buttons.
 * `beside` is a view of what stands before the button. `changed` is called when the view must be drawn again.
 */
export function form({ fields, verb, kind = "primary", beside, act, changed }) {
  let busy = false;
  let error = null;

  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    const values = Object.fromEntries(new FormData(event.target));
    [busy, error] = [true, null];
    changed();
    try {
      await act(values);
    } catch (thrown) {
      error = thrown;
    }
    busy = false;
    changed();
  }

  return () => h("form", { onsubmit },
    h("div.fields", fields),
    h("footer", error && problem(error.message), beside?.(), h("button", { type: "submit", class: kind, "aria-disabled": busy && "true" }, verb)));
}
