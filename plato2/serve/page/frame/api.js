// Calls to the server.

import { awaited, checkServer, server, urlOf } from "./connection.js";
import { t } from "./language.js";

const TIMEOUT_MS = 60_000;
const PROXY_FAILURES = [502, 504];

/** Fires "change" when the library may differ from what is shown. Views then ask the server again. */
export const library = new EventTarget();
export const changed = () => library.dispatchEvent(new Event("change"));

export const chatPath = (id) => `v1/chats/${encodeURIComponent(id)}`;
export const memePath = (id) => `v1/memes/${encodeURIComponent(id)}`;

/** A failure is an Error whose message can be shown as it is, with the `answer` and its `status`, 0 for none. */
export async function call(method, path, { query, json, file, signal, lengthy = Boolean(file) } = {}) {
  const signals = [signal, !lengthy && AbortSignal.timeout(TIMEOUT_MS)].filter(Boolean);
  // No other site can send this header, so it shows that a write is the page's own, whatever a proxy rewrites.
  const request = { method, signal: AbortSignal.any(signals), headers: { "X-Requested-With": "plato2" } };
  if (json) {
    request.body = JSON.stringify(json);
    request.headers["Content-Type"] = "application/json";
  } else if (file) {
    request.body = new FormData();
    request.body.append("file", file);
  }
  const answer = fetch(urlOf(path, query), request).then(async (response) => [response.status, await response.text()]);
  const [status, body] = await awaited(answer, lengthy).catch(() => [0]);
  signal?.throwIfAborted();
  if (!status || PROXY_FAILURES.includes(status)) {
    checkServer();
    throw failure(0, t("The connection failed.")); // still true once the server is back
  }
  if (status === 401) throw failure(status, t("The server refused the token. Reload the page to sign in again."));
  if (status < 400) return body ? JSON.parse(body) : null;
  const refusal = parsed(body);
  throw failure(status, refusal?.detail ?? t("The server answered with status {status}.", { status }), refusal);
}

const failure = (status, message, answer) => Object.assign(new Error(message), { status, answer });

function parsed(body) {
  try {
    return JSON.parse(body);
  } catch {
    return undefined; // a proxy's own page
  }
}

server.addEventListener("return", changed);
// Bots and other tabs change the library too.
document.addEventListener("visibilitychange", () => document.hidden || changed());
