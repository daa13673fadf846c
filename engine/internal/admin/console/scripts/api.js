// Requests to the HTTP API, which openapi.json describes.

const patienceMs = 30_000;

/** The status is HTTP's, or 0 if there has been no answer, and the code is the API's. */
export class Failure extends Error {
  constructor(status, cause, code) {
    super(cause.charAt(0).toUpperCase() + cause.slice(1));
    Object.assign(this, { status, code });
  }
}

/** It has the event "doubt" when the session may have ended or lost a right, or the broker may be a new one. */
export const logins = new EventTarget();

/** Counts the requests that have changed something, after which nothing that was loaded is fresh. */
export let changes = 0;

let clockOffsetMs = 0;
let wasUnreachable = false;

/** The nanoseconds since a time, by the broker's clock. */
export const since = (time) => Math.max(Date.now() + clockOffsetMs - Date.parse(time), 0) * 1e6;

/** Parameters that are empty are left out. A body is sent as JSON, unless it is a string. */
async function send(method, path, query = {}, { body, signal } = {}) {
  const parameters = Object.entries(query).flatMap(([name, value]) => [value].flat().filter(Boolean).map((each) => [name, each]));
  const isJSON = typeof body === "object";
  const silence = new AbortController();
  const timer = method === "GET" && setTimeout(() => silence.abort(), patienceMs);
  const response = await fetch(`api/v1/${path}?${new URLSearchParams(parameters)}`, {
    method,
    headers: isJSON ? { "Content-Type": "application/json" } : {},
    body: isJSON ? JSON.stringify(body) : body,
    signal: AbortSignal.any([silence.signal, signal].filter(Boolean)),
  }).catch(unreachable).finally(() => clearTimeout(timer));

  // The header has whole seconds, so a small difference means nothing.
  const offset = Date.parse(response.headers.get("Date")) - Date.now();
  clockOffsetMs = Math.abs(offset) > 3000 ? offset : 0;
  if (method !== "GET") changes++;
  const isRefused = [401, 403].includes(response.status) && path !== "session" && path !== "user";
  if (isRefused || wasUnreachable) logins.dispatchEvent(new Event("doubt"));
  wasUnreachable = false;
  if (response.ok) return response;
  const refusal = await response.json().then(({ error }) => error).catch(() => null);
  throw new Failure(response.status, refusal?.cause ?? `the answer has the status ${response.status}`, refusal?.code);
}

function unreachable(error) {
  // What the page has called off says nothing about the broker.
  wasUnreachable ||= error?.name !== "AbortError";
  throw new Failure(0, `the broker at ${location.host} is unreachable.`);
}

async function call(...request) {
  const response = await send(...request);
  return response.status === 204 ? null : response.json().catch(unreachable);
}

export const get = (path, query, signal) => call("GET", path, query, { signal });
export const post = (path, query, body) => call("POST", path, query, { body });
export const put = (path, query, body) => call("PUT", path, query, { body });
export const remove = (path, query) => call("DELETE", path, query);

/** Yields the name and the data of each server-sent event. Unlike an EventSource, it can tell why it is refused. */
export async function* events(path, query, signal) {
  const response = await send("GET", path, query, { signal });
  yield* splitEvents(response.body);
}

/** Reads a stream of bytes as the broker writes it: an event is a line with its name and one with JSON. */
export async function* splitEvents(stream) {
  const reader = stream.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(unreachable);
    if (done) unreachable();
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const [, name, data] = block.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
      if (name) yield [name, JSON.parse(data)];
    }
  }
}
