// Changing many memes at once, as one step that can be undone.

import { call, changed } from "../frame/api.js";
import { t } from "../frame/language.js";
import { notify, notifyFailure } from "../frame/notices.js";
import { inTurn, remember, undoing } from "../frame/undo.js";

const BATCH = 500;

const batchesOf = (items) =>
  Array.from({ length: Math.ceil(items.length / BATCH) }, (_, index) =>
    items.slice(index * BATCH, (index + 1) * BATCH),
  );

export const patches = (ids, change) => batchesOf(ids).map((batch) => ["PATCH", "v1/memes", { ...change, ids: batch }]);

// A plan has the `requests` that make a change, and `describe`, which says what was done to a count of memes.

export const editing = (ids, change, describe) => ({ requests: patches(ids, change), describe });

export const restoring = (ids) =>
  editing(ids, { removed: false }, (count) => t("Restored {count} image(s)", { count }));

/** Where a copy in one of the `groups` of duplicates stays, it takes over the details and learning of those that go. */
export function removing(ids, groups = []) {
  const going = new Set(ids);
  const merges = groups
    .map((group) => ({ keep: group.find((id) => !going.has(id)), others: group.filter((id) => going.has(id)) }))
    .filter(({ keep, others }) => keep && others.length);
  for (const id of merges.flatMap(({ others }) => others)) going.delete(id);
  return {
    requests: [
      ...batchesOf(merges).map((batch) => ["POST", "v1/memes/merge", { groups: batch }]),
      ...patches([...going], { removed: true }),
    ],
    describe: (count) =>
      merges.length
        ? t("Removed {count} image(s), and gave their details to the copies that stay", { count })
        : t("Removed {count} image(s)", { count }),
  };
}

/** `plan` is called when the change's turn has come, so that it sees what earlier changes did. */
export const change = (plan) => inTurn(async () => carryOut(await plan()));

async function carryOut({ requests, describe }) {
  const back = [];
  let [count, sent, failure] = [0, 0, null];
  try {
    for (const [method, path, json] of requests) {
      if (sent) notify(t("Changed {count} image(s) so far…", { count }), { lasting: true });
      const answer = await call(method, path, { json, lengthy: true });
      back.push(...undoing(answer));
      count += answer.ids.length;
      sent += 1;
    }
  } catch (error) {
    failure = error;
  }
  const retry = () => change(() => ({ requests: requests.slice(sent), describe }));
  const undo = count && remember({ text: describe(count), requests: back });
  if (failure && count) {
    const stopped = t("Stopped after {count} image(s). {cause}", { count, cause: failure.message });
    notify(stopped, { failed: true, actions: [{ name: t("Try again"), run: retry }, undo] });
  } else if (failure) notifyFailure(failure, retry);
  else if (count) notify(describe(count), { actions: [undo] });
  else if (sent) notify(t("That changed nothing"), { topic: "no change" });
  if (sent) changed();
}

export const splitTags = (text) =>
  text
    .toLowerCase()
    .split(/[,;，；、]/)
    .map((tag) => tag.trim())
    .filter(Boolean);
