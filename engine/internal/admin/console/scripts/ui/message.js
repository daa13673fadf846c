import { bytes, clockTime, day } from "../format.js";
import { h } from "./dom.js";
import { badge, code, name, none, note } from "./widgets.js";

/** The API is asked for so much of each payload. */
export const payloadLimit = 4096;

/** `seen` is when it has arrived here, for one that was not stored. */
export function message(m, key, seen) {
  const facts = [
    m.time ? `${day(m.time)} ${clockTime(m.time)}` : seen && clockTime(seen),
    `P${m.priority}`,
    m.persistent ? "persistent" : `QoS ${m.qos}`,
    bytes(m.size),
  ];
  const fields = [["Original subject", m.original_subject], ["Reply to", m.reply_to], ["Key", m.key], ["ID", m.persistent && m.id]]
    .filter(([, value]) => value).concat(m.headers.map(({ key, value }) => [key, value]));
  return h("li.message", { key },
    h("div.cluster", code(m.subject), m.encoding === "base64" && badge("base64"), m.truncated && badge(`first ${bytes(payloadLimit)}`), note(facts.filter(Boolean).join(" · "))),
    m.size > 0 ? h("pre", m.payload) : none("no payload"),
    fields.length > 0 && h("div.note.cluster", fields.map(([label, value]) => h("span", name(label), ": ", name(value)))));
}
