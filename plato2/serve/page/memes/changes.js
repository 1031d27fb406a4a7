// Changing many memes at once, and removing them with a way back.

import { call, changed } from "../frame/api.js";
import { t } from "../frame/language.js";
import { notify, notifyFailure, undoBy } from "../frame/notices.js";

const BATCH = 500;

/** `report` is given the ids that really changed, and says so. Gives whether all went well. */
export async function changeMany(ids, change, report) {
  const done = [];
  try {
    for (let start = 0; start < ids.length; start += BATCH) {
      if (ids.length > BATCH)
        notify(t("Changing {start} of {count}…", { start, count: ids.length }), { lasting: true });
      const json = { ...change, ids: ids.slice(start, start + BATCH) };
      done.push(...(await call("PATCH", "v1/memes", { json, lengthy: true })).ids);
    }
    report(done);
    return true;
  } catch (error) {
    const action = { name: t("Try again"), run: () => changeMany(ids, change, (rest) => report([...done, ...rest])) };
    const stopped = t("Stopped after {count} image(s). {cause}", { count: done.length, cause: error.message });
    if (done.length) notify(stopped, { failed: true, action });
    else notifyFailure(error, action);
    return false;
  } finally {
    if (done.length) changed();
  }
}

export const remove = (ids) =>
  changeMany(ids, { removed: true }, (done) =>
    notify(t("Removed {count} image(s)", { count: done.length }), { action: undoBy(() => restore(done)) }),
  );

export const restore = (ids) =>
  changeMany(ids, { removed: false }, (done) => notify(t("Restored {count} image(s)", { count: done.length })));

export const splitTags = (text) =>
  text
    .toLowerCase()
    .split(/[,;，；、]/)
    .map((tag) => tag.trim())
    .filter(Boolean);
