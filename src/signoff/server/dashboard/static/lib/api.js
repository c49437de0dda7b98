// The server's API. The token is kept for this tab and port alone, which a cookie would not be.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
};

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
    // The server is away, or wants a new token. What is on show stays, and the page says why.
    this.isPassing = status === 0 || status === 401;
  }
}

export const queryOf = (values) => {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
};

async function request(path, query = {}, options = {}) {
  const sent = token.get();
  let response;
  try {
    const headers = { Authorization: `Bearer ${sent}`, "Content-Type": "application/json" };
    response = await fetch(`/api${path}${queryOf(query)}`, { headers, ...options });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Refusal(0, "The server does not answer. Is signoff serve still running?");
  }
  if (response.status === 401 && sent === token.get()) dispatchEvent(new Event("locked-out"));
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Refusal(response.status, body?.error?.message ?? response.statusText);
}

// An argument of twenty digits must be shown as it is, and not as the nearest float.
const exactly = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context
    ? JSON.rawJSON(context.source)
    : value;

const json = async (response) => JSON.parse(await response.text(), exactly);

export const get = (path, query, signal) => request(path, query, { signal }).then(json);
export const post = (path, body = {}) =>
  request(path, {}, { method: "POST", body: JSON.stringify(body) }).then(json);

export const getBlob = (path, query, signal) =>
  request(path, query, { signal }).then((response) => response.blob());
export const send = (method, path, body, signal) => request(path, {}, { method, body, signal });

export const runPath = (run) => `/runs/${encodeURIComponent(run)}`;

export async function download(path, query) {
  const response = await request(path, query);
  const link = document.createElement("a");
  link.download = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Call `heard` with the latest event's number whenever a run has grown. */
export async function listen(run, after, signal, heard) {
  const response = await request(`${runPath(run)}/stream`, { after }, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const messages = (rest + chunk.value).split("\n\n");
    rest = messages.pop();
    const last = messages.findLast((message) => message.startsWith("id: "));
    if (last) heard(parseInt(last.slice(4)));
  }
}
