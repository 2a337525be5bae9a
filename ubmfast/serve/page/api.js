// Requests to the server. The token, if it wants one, goes in a header: a cookie would go with other sites' requests too.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => localStorage.getItem("ubmfast-token"),
  set: (text) => localStorage.setItem("ubmfast-token", text),
};

export async function request(path, body) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const options = { headers, signal: AbortSignal.timeout(8000) };
  if (body) {
    Object.assign(options, { method: "POST", body: JSON.stringify(body) });
    headers["Content-Type"] = "application/json";
  }
  const response = await fetch(`api/${path}`, options);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, error);
}

export const get = async (path) => (await request(path)).json();

/** All the events that match, however many pages they take. */
export async function events(query) {
  const parameters = new URLSearchParams(query);
  parameters.set("limit", 5000);
  for (let found = []; ; ) {
    const page = await get(`events?${parameters}`);
    found = found.concat(page.events);
    if (!page.more) return found;
    parameters.set("after", found.at(-1).id);
  }
}
