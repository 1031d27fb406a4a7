// What a click or a key does to a card, and the bar that acts on the selected memes.
// The selection is always a part of the listing, so that nothing out of sight is changed.

import { address, enter, watch } from "../frame/address.js";
import { urlOf } from "../frame/connection.js";
import { $, $$, focusView, inField, keepingFocus, pressed } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { notify } from "../frame/notices.js";
import { removing, restoring } from "../memes/changes.js";
import { selected } from "./cards.js";
import { changeInView } from "./gallery.js";
import { drawCards, grid, listing } from "./grid.js";
import { LISTING_KEYS } from "./listings.js";

const MOST_ZIPPED = 50_000;

let selecting = false;
let forOneChange = false; // whether a key has selected the current card, just for the dialog that it opened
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
  [selecting, forOneChange, anchor] = [false, false, null];
  show();
}

function dropUnlisted() {
  if (!selected.size) return;
  for (const id of selected) if (!listing.places.has(id)) selected.delete(id);
  if (selected.size) show();
  else stopSelecting();
}

function toggle({ id }, range) {
  const ends = [anchor, id].map((end) => listing.places.get(end));
  if (range && !ends.includes(undefined)) select(listing.ids.slice(Math.min(...ends), Math.max(...ends) + 1));
  else select(selected.delete(id) ? [] : [id]);
  anchor = id;
}

const remove = (ids) => changeInView(ids, (listed) => removing(listed, listing.groups));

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
$("#cards").onkeyup = (event) => event.key !== " "; // or Firefox would click the card as well

document.addEventListener("keydown", (event) => {
  if (address.view !== "gallery" || event.defaultPrevented || event.target.closest("dialog, #chat")) return;
  const key = pressed(event);
  if (key === "Escape" && selecting) return stopSelecting();
  if (inField(event)) return;
  const meme = event.target.closest("#cards li")?.meme;
  const field = !event.target.matches("select") && { t: "tags", m: "collection" }[key];
  const changes = (meme || selected.size) && address.show !== "removed" && !event.repeat;
  if (key === "Control+a") select(listing.wanted);
  else if (key === "ArrowDown" && !event.target.matches("select")) focusView();
  else if (key === " " && meme) toggle(meme, event.shiftKey);
  else if (key === "Delete" && changes) remove(selected.size ? [...selected] : [meme.id]);
  else if (field && changes) {
    forOneChange = !selected.size;
    if (forOneChange) select([meme.id]);
    enter("change", field);
  } else return;
  event.preventDefault();
});

const actions = {
  "tag-selected": () => enter("change", "tags"),
  "move-selected": () => enter("change", "collection"),
  "label-selected": () => enter("change", "label"),
  "rate-selected": () => enter("change", "content_rating"),
  "download-selected": download,
  "remove-selected": () => remove([...selected]),
  "restore-selected": () => changeInView([...selected], restoring),
};
for (const [id, act] of Object.entries(actions)) $(`#${id}`).onclick = () => selected.size && void act();
$("#select").onclick = () => select([]);
$("#select-all").onclick = () => select(listing.wanted);
$("#stop-selecting").onclick = stopSelecting;

grid.addEventListener("listing", dropUnlisted);
watch(LISTING_KEYS, stopSelecting);
watch(["change"], () => forOneChange && !address.change && stopSelecting());
