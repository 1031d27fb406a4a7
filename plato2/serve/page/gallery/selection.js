// What a click or a key does to a card, and the bar that acts on the selected memes.

import { address, enter, watch } from "../frame/address.js";
import { selected } from "./cards.js";
import { remove, restore } from "../memes/changes.js";
import { urlOf } from "../frame/connection.js";
import { $, $$, keepingFocus } from "../frame/dom.js";
import { drawCards, listing } from "./grid.js";
import { t } from "../frame/language.js";
import { LISTING_KEYS } from "./listings.js";
import { notify, notifyFailure } from "../frame/notices.js";

const MOST_ZIPPED = 50_000;

let selecting = false;
let anchor = null; // the id at which a Shift-click's range starts

function show() {
  $("#gallery").classList.toggle("selecting", selecting);
  $("#selected").textContent = t("{count} selected", { count: selected.size });
  $("#select-all").textContent = address.show === "duplicates" ? t("Select extra copies") : t("Select all");
  drawCards();
  keepingFocus(() => {
    $("#selection").hidden = !selecting;
    $("#listing-bar").hidden = selecting;
    $("#restore-selected").hidden = address.show !== "removed";
    for (const button of $$("#selection .unless-removed")) button.hidden = address.show === "removed";
  });
  for (const button of $$("#selection-actions button")) button.ariaDisabled = !selected.size;
}

function select(ids) {
  for (const id of ids) selected.add(id);
  selecting = true;
  show();
}

function stopSelecting() {
  selected.clear();
  [selecting, anchor] = [false, null];
  show();
}

/** Ids may have to be fetched, and count only if the listing is still the same. */
async function selectFetched(ids) {
  const asked = listing;
  await ids.then((fetched) => listing === asked && select(fetched), notifyFailure);
}

async function idsBetween(...ends) {
  const ids = await listing.ids();
  const places = ends.map((id) => ids.indexOf(id)).filter((place) => place >= 0);
  return ids.slice(Math.min(...places), Math.max(...places) + 1);
}

function toggle({ id }, range) {
  if (range && anchor) selectFetched(idsBetween(anchor, id));
  else select(selected.delete(id) ? [] : [id]);
  anchor = id;
}

const selectAll = () => selectFetched(listing.wanted());

async function apply(change, ids = [...selected]) {
  if (await change(ids)) stopSelecting();
}

function download() {
  if (selected.size > MOST_ZIPPED) {
    return notify(t("A zip holds at most {count} images.", { count: MOST_ZIPPED }), { failed: true });
  }
  // A form, so that the browser streams the answer to the disk.
  $("#zip").action = urlOf("v1/memes/zip");
  $("#zip").elements.ids.value = [...selected].join(",");
  $("#zip").submit();
}

$("#cards").onclick = (event) => {
  const card = event.target.closest("li");
  if (!card?.meme || !event.target.closest(".card, input")) return;
  const byPointer = event.detail > 0; // Enter opens a card even while selecting
  const modified = event.shiftKey || event.ctrlKey || event.metaKey;
  if (event.target.matches("input") || modified || (selecting && byPointer)) toggle(card.meme, event.shiftKey);
  else enter("open", card.meme.id);
};
$("#cards").onkeydown = (event) => {
  const card = event.target.closest("li");
  const removes = event.key === "Delete" && !event.repeat && card.meme && !card.meme.removed;
  if (event.key === "a" && (event.ctrlKey || event.metaKey)) selectAll();
  else if (event.key === " " && card.meme) toggle(card.meme, event.shiftKey);
  else if (removes) apply(remove, selected.size ? [...selected] : [card.meme.id]);
  else return;
  event.preventDefault();
};
$("#cards").onkeyup = (event) => event.key !== " "; // or Firefox would click the card as well
$("#gallery").onkeydown = (event) => {
  if (event.key === "Escape" && selecting) stopSelecting();
};

const actions = {
  "tag-selected": () => enter("change", "tags"),
  "move-selected": () => enter("change", "collection"),
  "label-selected": () => enter("change", "label"),
  "download-selected": download,
  "remove-selected": () => apply(remove),
  "restore-selected": () => apply(restore),
};
for (const [id, act] of Object.entries(actions)) $(`#${id}`).onclick = () => selected.size && void act();
$("#select").onclick = () => select([]);
$("#select-all").onclick = selectAll;
$("#stop-selecting").onclick = stopSelecting;

watch(LISTING_KEYS, stopSelecting); // so that nothing out of sight is changed
