import { bytes, clockTime, day } from "../format.js";
import { h } from "./dom.js";
import { badge, code, name, none, note } from "./widgets.js";

/** The API is asked for so much of each payload. */
export const payloadLimit = 4096;

/** A field that is not text comes as base64, under another name. */
const spelled = (object, field) => object[field] ?? (object[`${field}_base64`] && `${object[`${field}_base64`]} (base64)`);

/** `seen` is when it has arrived here, for one that was not stored. */
export function message(m, key, seen) {
  const size = m.full_size ?? (m.data_base64 ? atob(m.data_base64) : new TextEncoder().encode(m.data)).length;
  const facts = [
    m.time ? `${day(m.time)} ${clockTime(m.time)}` : seen && clockTime(seen),
    `P${m.priority}`,
    m.persistent ? "persistent" : `QoS ${m.qos}`,
    bytes(size),
  ];
  const fields = [["Original subject", m.original_subject], ["Reply to", m.reply_to], ["Key", spelled(m, "key")], ["ID", m.persistent && m.id]]
    .filter(([, value]) => value).concat((m.headers ?? []).map((header) => [spelled(header, "key"), spelled(header, "value")]));
  return h("li.message", { key },
    h("div.cluster", code(m.subject), "data_base64" in m && badge("base64"), "full_size" in m && badge(`first ${bytes(payloadLimit)}`), note(facts.filter(Boolean).join(" · "))),
    size > 0 ? h("pre", m.data ?? m.data_base64) : none("no payload"),
    fields.length > 0 && h("div.note.cluster", fields.map(([label, value]) => h("span", name(label), ": ", name(value)))));
}
