// Short reports. They have a row of their own, so they cover nothing, and each replaces the last on its topic.

import { server } from "./connection.js";
import { $, iconButton, keepingFocus, make } from "./dom.js";
import { t } from "./language.js";

const SHOWN_MS = 5000;

const shown = new Map(); // by topic

const dismiss = (notice) => keepingFocus(() => notice?.remove());

/** An action is `{ name, run }`. A notice that has one, or that tells of a failure, stays until it is dismissed. */
export function notify(text, { topic = "last action", actions = [], failed, lasting } = {}) {
  const notice = make("div", { className: failed ? "notice failed" : "notice" }, make("p", {}, text));
  const offered = actions.filter(Boolean);
  for (const { name, run } of offered) {
    const onclick = () => {
      dismiss(notice);
      run();
    };
    notice.append(make("button", { className: "quiet", onclick }, name));
  }
  if (failed || offered.length) notice.append(iconButton("close", t("Dismiss"), () => dismiss(notice)));
  else if (!lasting) setTimeout(dismiss, SHOWN_MS, notice);
  dismiss(shown.get(topic));
  shown.set(topic, notice);
  $("#notices").append(notice);
  return notice;
}

/** One that an outage caused ends with the outage. */
export function notifyFailure(error, retry) {
  const notice = notify(error.message, { failed: true, actions: [retry && { name: t("Try again"), run: retry }] });
  if (error.status === 0) server.addEventListener("return", () => dismiss(notice), { once: true });
}
