import { render } from "./dom.js";

const shownMs = 6000;

/** Says for a moment what has been done. */
export function toast(text) {
  const line = document.createElement("p");
  render(line, text);
  document.getElementById("toasts").append(line);
  setTimeout(() => line.remove(), shownMs);
}
