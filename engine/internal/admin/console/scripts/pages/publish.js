import { post } from "../api.js";
import { redraw } from "../screen.js";
import { h } from "../ui/dom.js";
import { input, numberInput, readLines, select, subjectInput, textArea } from "../ui/fields.js";
import { form } from "../ui/form.js";
import { toast } from "../ui/toast.js";
import { panel } from "../ui/widgets.js";

/** The parameters that each kind of delivery sets. */
const deliveries = {
  "To all subscribers": {},
  "To any one of them": { any: true },
  "Persistent": { persistent: true },
  "Into the queue": { persistent: true, any: true },
  "Held for a subscriber": { hold: true },
  "Retained": { retain: true },
};

/** Returns the view. */
export function publishPanel(namespace) {
  const view = form({
    fields: [
      subjectInput("Subject", "subject", { placeholder: "md.AAPL", width: "half" }),
      select("Delivery", "delivery", Object.keys(deliveries), null, { width: "half" }),
      textArea("Payload", "payload", "", { rows: 2 }),
      h("details", h("summary", "Priority, QoS, TTL and headers"), h("div.fields",
        numberInput("Priority", "priority", 1, { min: 1, max: 15, width: "third" }),
        select("QoS", "qos", ["0", "1", "2", "3"], "3", { width: "third" }),
        input("TTL", "ttl", { placeholder: "such as 30s", width: "third" }),
        textArea("Headers", "headers", "", { rows: 2, hint: "One key:value to a line." }))),
    ],
    verb: "Publish",
    changed: redraw,
    async act({ subject, delivery, payload, headers, ...options }) {
      const { id } = await post("publish", { namespace, subject: subject.trim(), header: readLines(headers), ...options, ...deliveries[delivery] }, payload);
      toast(id ? `Stored on ${subject} as message ${id}.` : `Published on ${subject}.`);
    },
  });
  return () => panel("Publish", null, view());
}
