// The page and its choices are in the URL's fragment, so that each view can be bookmarked.

export function here() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** The address of a page, in the present namespace unless the query has another. */
export function addressOf(page, query) {
  const entries = Object.entries({ namespace: here().query.namespace, ...query }).filter(([, value]) => value);
  return `#/${page}${entries.length > 0 ? `?${new URLSearchParams(entries)}` : ""}`;
}

/** Changes the query without loading the page anew. */
export function remember(change) {
  const { page, query } = here();
  history.replaceState(null, "", addressOf(page, { ...query, ...change }));
}
