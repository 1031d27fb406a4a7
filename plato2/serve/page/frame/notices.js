// Short reports. They have a row of their own, so they cover nothing, and each replaces the last on its topic.

import { server } from "./connection.js";
import { $, iconButton, inField, keepingFocus, make } from "./dom.js";
import { t } from "./language.js";

const SHOWN_MS = 5000;

const shown = new Map(); // by topic

const dismiss = (notice) => keepingFocus(() => notice?.remove());

/** `action` is `{ name, run }`. A notice that has one, or that tells of a failure, stays until it is dismissed. */
export function notify(text, { topic = "last action", action, failed, lasting = failed || action } = {}) {
  const notice = make("div", { className: failed ? "notice failed" : "notice" }, make("p", {}, text));
  if (action) {
    const onclick = () => {
      dismiss(notice);
      action.run();
    };
    notice.append(make("button", { className: "quiet", onclick, ariaKeyShortcuts: action.keys ?? null }, action.name));
  }
  if (failed || action) notice.append(iconButton("close", t("Dismiss"), () => dismiss(notice)));
  if (!lasting) setTimeout(dismiss, SHOWN_MS, notice);
  dismiss(shown.get(topic));
  shown.set(topic, notice);
  $("#notices").append(notice);
  return notice;
}

/** One that an outage caused ends with the outage. */
export function notifyFailure(error, action) {
  const notice = notify(error.message, { failed: true, action });
  if (error.status === 0) server.addEventListener("return", () => dismiss(notice), { once: true });
}

export const undoBy = (run) => ({ name: t("Undo"), run, keys: "Control+Z" });

document.addEventListener("keydown", (event) => {
  if (event.key !== "z" || !(event.ctrlKey || event.metaKey) || inField(event)) return;
  $("#notices [aria-keyshortcuts='Control+Z']")?.click();
});
