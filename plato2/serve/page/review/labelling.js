// Labelling the doubtful images, one key each. A key counts only for an image that has been seen.

import { address, go, watch } from "../frame/address.js";
import { call, changed, library, memePath } from "../frame/api.js";
import { awaited, server } from "../frame/connection.js";
import { $, $$, inField, showFailure, showState } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { notifyFailure } from "../frame/notices.js";
import { offer, watchOverview } from "../memes/overview.js";
import { fullPicture, labelName, nameOf } from "../memes/pictures.js";

const BATCH = 24;
const MOST_RESULTS = 500;
const SEEN_MS = 300; // a key that comes sooner after a picture appears was meant for the picture before

const state = $("#label-state");
const skipped = new Set();
const done = []; // { meme, label }, for Undo; a skip has no label
let queue = [];
let counts = { all: 0, left: 0 };
let stage = "busy"; // then "seen", "broken" if the picture failed to load, or "empty"
let steps = Promise.resolve();
let wrote = false;

function setStage(next) {
  stage = next;
  // Not `disabled`, which would drop the focus.
  for (const button of $$("#verdicts [data-label]")) button.ariaDisabled = stage !== "seen";
  $("#skip").ariaDisabled = !["seen", "broken"].includes(stage);
  $("#undo").ariaDisabled = stage === "busy" || !done.length;
}

/** Does some work, and then shows the next image. Keys are ignored meanwhile. */
function step(work) {
  steps = steps
    .then(() => setStage("busy"))
    .then(work)
    .catch(notifyFailure)
    .then(showNext)
    .catch((error) => {
      $("#doubtful").hidden = true;
      showFailure(state, error, start);
      setStage("empty");
    });
  setStage("busy");
}

async function refill() {
  $("#doubtful").hidden = true;
  showState(state, t("Loading…"));
  const collection = address.from;
  const [doubtful, all] = await Promise.all([
    call("GET", "v1/doubtful", { query: { collection, k: Math.min(BATCH + skipped.size, MOST_RESULTS) } }),
    call("GET", "v1/memes", { query: { collection, k: 1 } }),
  ]);
  queue = doubtful.results.filter((meme) => !skipped.has(meme.id));
  counts = { all: all.total, left: doubtful.total };
}

async function showNext() {
  if (!queue.length) await refill();
  const [meme] = queue;
  const labelled = counts.all - counts.left;
  Object.assign($("#label-progress"), { max: counts.all || 1, value: labelled });
  $("#label-count").textContent = t("{labelled} of {count} labelled", { labelled, count: counts.all });
  $("#doubtful").hidden = !meme;
  if (!meme) return showEnd();
  showState(state);
  const picture = fullPicture(meme);
  $("#doubtful div").replaceChildren(picture);
  const guess = meme.label && t("the recognizer says: {label}", { label: labelName(meme.label) });
  $("#doubtful figcaption").textContent = [nameOf(meme), guess].filter(Boolean).join(" · ");
  const reach = (next) => picture.isConnected && queue[0] === meme && setStage(next);
  picture.firstChild.addEventListener("load", () => setTimeout(reach, SEEN_MS, "seen"));
  picture.firstChild.addEventListener("error", () => setTimeout(reach, SEEN_MS, "broken"));
  awaited(picture.firstChild.decode()).catch(() => {}); // so that a picture that never comes is reported
}

function showEnd() {
  setStage("empty");
  if (!counts.left) return showState(state, t("Nothing left to label"), t("New images will show up here."));
  const run = () => {
    skipped.clear();
    start();
  };
  const left = t("{count} image(s) still without a label.", { count: counts.left });
  showState(state, t("You skipped the rest"), left, { name: t("Go through them again"), run });
}

const report = (text) => ($("#last-action").textContent = text);

/** Gives false, and writes nothing, if someone else has removed or labelled the meme since it was `expected`. */
async function write(meme, label, expected) {
  try {
    await call("PATCH", memePath(meme.id), { json: { label, expected } });
    counts.left += label ? -1 : 1;
    return (wrote = true);
  } catch (error) {
    const name = nameOf(meme);
    if (error.status === 404) report(t("“{name}” has been removed.", { name }));
    else if (error.status === 409) report(t("“{name}” was labelled elsewhere, and keeps that label.", { name }));
    else throw error;
    return false;
  }
}

async function decide(label) {
  const [meme] = queue;
  if (label && !(await write(meme, label, { labelled: false }))) return (queue = []);
  if (!label) skipped.add(meme.id);
  done.push({ meme: queue.shift(), label });
  const name = nameOf(meme);
  report(label ? t("Labelled “{name}”: {label}", { name, label: labelName(label) }) : t("Skipped “{name}”", { name }));
}

async function undo() {
  const { meme, label } = done.at(-1);
  const undone = !label || (await write(meme, null, { label, labelled: true }));
  done.pop();
  if (!undone) return;
  skipped.delete(meme.id);
  queue = [meme, ...queue.filter((other) => other.id !== meme.id)];
  report(t("Undone: “{name}”", { name: nameOf(meme) }));
}

function start() {
  if (address.view === "label") step(() => (queue = []));
}

for (const button of $$("#verdicts button")) {
  const work = button.id === "undo" ? undo : () => decide(button.dataset.label);
  button.onclick = () => button.ariaDisabled === "false" && step(work);
}
document.addEventListener("keydown", (event) => {
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (address.view !== "label" || event.repeat || modified || inField(event) || $("dialog[open]")) return;
  $$("#verdicts button")
    .find((button) => button.ariaKeyShortcuts === event.key.toLowerCase())
    ?.click();
});

const showCollections = () => offer($("#label-collection"), address.from);
$("#label-collection").onchange = ({ target }) => go({ from: target.value });
watchOverview(showCollections);
watch(["from"], showCollections);
watch(["view", "from"], start);
watch(["view"], async () => {
  await steps;
  if (wrote) changed();
  wrote = false;
});
library.addEventListener("change", () => stage === "empty" && start());
server.addEventListener("return", () => stage === "empty" && start());
