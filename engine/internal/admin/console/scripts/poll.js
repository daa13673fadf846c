// Loads the visible page again and again, one request after another, and not while the tab is hidden.

import { redraw } from "./screen.js";

let page = null;
let round = new AbortController();
let timer;

/** How the last round has gone. */
export const polled = { error: null, time: null };

/** Polls a page in place of the last one. With null it stops. */
export function poll(next) {
  page = next;
  Object.assign(polled, { error: null, time: null });
  refresh();
}

/** Begins a round now, and forgets one that is on its way. */
export async function refresh() {
  round.abort();
  clearTimeout(timer);
  if (!page || document.hidden) return;
  const { signal } = (round = new AbortController());
  const error = await page.load(signal).then(() => null, (error) => error);
  if (signal.aborted) return;
  Object.assign(polled, { error }, !error && { time: Date.now() });
  timer = setTimeout(refresh, page.everyMs ?? 1000);
  redraw();
}

document.addEventListener("visibilitychange", refresh);
