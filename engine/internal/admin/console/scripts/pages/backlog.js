// The columns that queues and durables share.

import { since } from "../api.js";
import { age, second } from "../format.js";
import { h } from "../ui/dom.js";
import { numbers } from "../ui/table.js";
import { meter, none, tally } from "../ui/widgets.js";

/** So old a head calls for attention, even if the backlog does not grow. */
export const oldAge = 60 * second;

/** The bars compare the backlogs of one page. */
export function backlogColumns(backlogs) {
  const deepest = Math.max(1, ...backlogs.map(({ owed }) => owed));
  return [
    numbers("Depth", ({ owed }) => h("div.gauge.depth", h("span", tally(owed)), meter([{ share: owed / deepest, colour: "sea" }]))),
    numbers("Oldest", ({ oldest }) => (oldest ? h("span", { class: since(oldest) >= oldAge && "caution" }, age(since(oldest))) : none())),
  ];
}
