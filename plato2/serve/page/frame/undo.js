// The one queue of changes, and the one stack that undoes them. A step is plain data, so that it outlasts a reload:
//   text       what was done
//   requests   [method, path, json] for each call that takes it back, the last first
//   view       the view that made it, if that view shows the undoing itself; it may add members of its own

import { address } from "./address.js";
import { call, changed } from "./api.js";
import { $, inField, pressed } from "./dom.js";
import { t } from "./language.js";
import { notify, notifyFailure } from "./notices.js";
import { askBeforeUnload, keptInTab } from "./storage.js";

const MOST_STEPS = 200;

const kept = keptInTab("undo");
const steps = kept.read() ?? [];
const reporters = new Map(); // by view
let queue = Promise.resolve();
let waiting = 0;

/** Runs `work` after all earlier changes. So a quick Undo takes back the change before it, however slow that is. */
export function inTurn(work) {
  waiting += 1;
  const result = queue.then(work).finally(() => (waiting -= 1));
  queue = result.catch(() => {});
  return result;
}

/** The requests that take back the change for which the server gave this answer. */
export const undoing = (answer) => (answer.undo ? [["POST", "v1/undo", { undo: answer.undo }]] : []);

/** Gives the action, for a notice, that undoes this step. */
export function remember(step) {
  steps.push(step);
  steps.splice(0, steps.length - MOST_STEPS);
  stackChanged();
  return { name: t("Undo"), run: () => undo((other) => other === step) };
}

export const canUndo = (wanted) => steps.some(wanted);

/** While `view` is shown, `report(step, skipped)` tells of its undone steps in place of a notice. */
export const reportUndoIn = (view, report) => reporters.set(view, report);

/** Undoes the latest of the `wanted` steps. */
export const undo = (wanted = () => true) =>
  inTurn(async () => {
    const step = steps.findLast(wanted);
    if (!step) return;
    try {
      const skipped = await takeBack(step);
      forget(step);
      if (step.view === address.view) await reporters.get(step.view)(step, skipped);
      else notifyUndone(step, skipped);
    } catch (error) {
      if (error.status === 404) forget(step); // the server has restarted, and no retry will help
      notifyFailure(error);
    }
    changed();
  });

/** Gives how many memes stay as they are, because someone has changed them since. */
async function takeBack({ requests }) {
  let skipped = 0;
  for (; requests.length; requests.pop()) {
    const [method, path, json] = requests.at(-1);
    skipped += (await call(method, path, { json, lengthy: true })).skipped?.length ?? 0;
  }
  return skipped;
}

function notifyUndone({ text }, count) {
  const undone = t("Undone: {text}", { text });
  if (!count) return notify(undone);
  notify(`${undone}\n${t("Left alone, as changed elsewhere since: {count} image(s)", { count })}`, { failed: true });
}

function forget(step) {
  if (steps.includes(step)) steps.splice(steps.indexOf(step), 1);
  stackChanged();
}

function stackChanged() {
  kept.write(steps);
  const button = $("#undo-latest");
  button.ariaDisabled = !steps.length;
  button.ariaLabel = button.title = steps.length ? t("Take back: {text}", steps.at(-1)) : t("Nothing to take back");
}

$("#undo-latest").onclick = () => undo();
document.addEventListener("keydown", (event) => {
  if (pressed(event) !== "Control+z" || inField(event) || $("dialog[open] form:not([hidden])")) return;
  event.preventDefault();
  undo();
});
askBeforeUnload(() => waiting > 0);
stackChanged();
