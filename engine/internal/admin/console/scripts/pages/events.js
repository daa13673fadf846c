import { clockTime, day } from "../format.js";
import { h } from "../ui/dom.js";
import { List } from "../ui/list.js";
import { badge, empty, name, none, panel } from "../ui/widgets.js";

const tones = { warn: "warn", error: "bad" };

export function events() {
  const list = new List("events");
  return {
    load: (signal) => list.load(signal),
    summary: () => "The latest lines of the broker's log, in your time zone.",
    view: () => panel("Newest first", list.filter("Filter by any text"), list.view(
      (items) => h("ol.log", items.map(line)),
      empty("Nothing has been logged", "Refused logins, slow receivers, changes to users and trouble with the store will appear here."))),
  };
}

function line({ id, time, level, message, fields }) {
  return h("li", { key: id },
    h("time.none", { datetime: time }, `${day(time)} ${clockTime(time)}`),
    h("span", badge(level, tones[level])),
    h("p", h("strong", name(message)), fields.map(({ key, value }) => [" ", h("code", none(`${key}=`), value)])));
}
