// What is on the screen: one view, drawn again whenever anything in it has changed.

import { render } from "./ui/dom.js";

let view = () => null;

export function show(next) {
  view = next;
  redraw();
}

export function redraw() {
  render(document.getElementById("app"), view());
}
