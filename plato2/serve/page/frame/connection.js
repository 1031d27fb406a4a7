// Noticing that the server is slow or gone, saying so in one place, and noticing that it is back.

import { $ } from "./dom.js";
import { t } from "./language.js";

const LATE_MS = 4000;
const PAUSE_MS = 1500;

/** Fires "return" when the server answers again after an outage. */
export const server = new EventTarget();

/** Relative to the page, which a proxy may serve under a sub-path. A list repeats its key, and an empty value drops it. */
export function urlOf(path, query = {}) {
  const url = new URL(path, location.origin + location.pathname);
  for (const [key, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value) url.searchParams.append(key, value);
  }
  return url.href;
}

const late = new Set();
let checking = false;
let down = false;

function report() {
  const slow = [...late].some((request) => !request.lengthy) && t("The server is slow to answer. Still waiting…");
  const trouble = down ? t("The server does not answer. Trying again…") : slow || "";
  if ($("#outage").textContent !== trouble) $("#outage").textContent = trouble;
}

/** Asks after the server's health until all is well. */
export async function checkServer() {
  if (checking) return;
  checking = true;
  do {
    const health = await fetch(urlOf("health"), { signal: AbortSignal.timeout(LATE_MS) }).catch(() => null);
    if (down && health?.ok) server.dispatchEvent(new Event("return"));
    down = !health?.ok;
    report();
    if (down || late.size) await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  } while (down || late.size);
  checking = false;
}

/** Waits for a request's answer. A `lengthy` one, such as an upload, is no cause for a warning by itself. */
export async function awaited(answer, lengthy) {
  const request = { lengthy };
  const timer = setTimeout(() => {
    late.add(request);
    report();
    checkServer();
  }, LATE_MS);
  try {
    return await answer;
  } finally {
    clearTimeout(timer);
    late.delete(request);
    report();
  }
}
