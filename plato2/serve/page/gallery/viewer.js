// One meme, large: ways to use it, what is known of it, and memes like it.

import { address, amend, enter, go, leave, watch } from "../frame/address.js";
import { call, library, memePath } from "../frame/api.js";
import { closeBy, setOpen } from "../frame/dialogs.js";
import { $, keepingFocus, make, pressed, showFailure, showState } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { change, removing, restoring } from "../memes/changes.js";
import { copyPicture } from "../memes/clipboard.js";
import { editMeme } from "../memes/editor.js";
import { fileOf, nameOf, valueName } from "../memes/names.js";
import { fullPicture, mediaUrl, thumbnail } from "../memes/pictures.js";
import { grid, listing, moveTo } from "./grid.js";
import { EVERYTHING, searchFor } from "./search.js";

const SIMILAR = 8;

const dialog = $("#viewer");
let meme = null; // null until the one that the address names has been loaded
let loading = new AbortController();
let neighbours = null; // the ids before and after it in the gallery, which stay if a correction takes it out of there
let shownId;
let closing = false;
let stepped = false; // whether Previous or Next was used

const close = () => leave("open", "edit");
const placeInGallery = () => (address.view === "gallery" ? listing.places.get(address.open) : undefined);

function filterButton(name, value) {
  const onclick = () => go({ ...EVERYTHING, view: "gallery", open: "", [name]: value });
  return make("button", { className: "chip", onclick }, valueName(name, value));
}

function facts() {
  return [
    [t("Text in the image"), meme.text],
    [t("Description"), meme.description],
    [t("Tags"), ...meme.tags.map((tag) => filterButton("tag", tag))],
    [t("Collection"), meme.collection && filterButton("collection", meme.collection)],
    [t("Acts"), ...meme.acts.map((act) => filterButton("act", act))],
    [t("Content rating"), meme.content_rating && filterButton("content_rating", meme.content_rating)],
    [t("Label"), valueName("label", meme.label)],
    [t("Not approved"), meme.chat && t("Offered only in the chat “{chat}”", meme)],
    [t("Posted"), [meme.account, meme.date.slice(0, 10)].filter(Boolean).join(" · ")],
    [t("File"), fileOf(meme)],
  ].flatMap(([name, ...values]) => (values[0] ? [make("dt", {}, name), make("dd", {}, ...values)] : []));
}

function showMeme() {
  $("#viewer-title").textContent = nameOf(meme);
  $("#large").replaceChildren(fullPicture(meme));
  $("#facts").replaceChildren(...facts());
  $("#download").href = mediaUrl(meme, { download: true });
  $("#edit").hidden = $("#remove").hidden = meme.removed;
  $("#restore").hidden = !meme.removed;
  showState($("#viewer-state"));
}

function showSimilar(memes) {
  const button = (other) => {
    const onclick = () => amend({ open: other.id });
    return make(
      "button",
      { className: "small-card", ariaLabel: nameOf(other), title: nameOf(other), onclick },
      thumbnail(other),
    );
  };
  keepingFocus(() => {
    $("#similar").hidden = !memes.length;
    $("#similar div").replaceChildren(...memes.map(button));
  });
}

/** Shows the details or the editor, as the address says. */
function showSide() {
  const editing = Boolean(meme && address.edit);
  const place = placeInGallery();
  if (place !== undefined) neighbours = { previous: listing.ids[place - 1], next: listing.ids[place + 1] };
  keepingFocus(() => {
    $("#editor").hidden = !editing;
    $("#details").hidden = editing || !meme;
    for (const way of ["previous", "next"]) {
      Object.assign($(`#${way}`), { hidden: editing || !neighbours, ariaDisabled: !neighbours?.[way] });
    }
  });
  if (editMeme(editing ? meme : null)) $(editing ? "#editor [name=title]" : "#edit").focus();
}

async function load() {
  loading.abort();
  if (!address.open) return;
  const { signal } = (loading = new AbortController());
  try {
    meme = await call("GET", memePath(address.open), { query: { removed: true }, signal });
    keepingFocus(showMeme);
  } catch (error) {
    if (signal.aborted || meme) return;
    showFailure($("#viewer-state"), error, load);
  }
  showSide();
  if (!meme || meme.removed) return showSimilar([]);
  const asked = call("GET", `${memePath(meme.id)}/similar`, { query: { k: SIMILAR }, signal });
  await asked.then(
    ({ results }) => showSimilar(results),
    () => {},
  ); // the meme is of use without them
}

function open() {
  // What the gallery knows of the meme is shown until the server answers.
  meme = listing.memes[placeInGallery()] ?? null;
  const [left, around] = [shownId, neighbours];
  [shownId, neighbours, closing] = [address.open, null, false];
  setOpen(dialog, Boolean(address.open));
  if (meme) keepingFocus(showMeme);
  else {
    $("#viewer-title").textContent = "";
    $("#large").replaceChildren();
    showState($("#viewer-state"), t("Loading…"));
  }
  showSimilar([]);
  showSide();
  load();
  if (address.open || !stepped) return;
  stepped = false;
  const place = listing.places.get(left) ?? listing.places.get(around?.next);
  if (place !== undefined) moveTo(place);
}

function step(way) {
  if (!neighbours?.[way]) return;
  stepped = true;
  amend({ open: neighbours[way] });
}

function closeAnd(plan) {
  if (closing) return; // a second click or key may come before the dialog has gone
  closing = true;
  change(() => plan);
  close();
}

$("#copy").onclick = () => copyPicture(meme);
$("#edit").onclick = () => enter("edit", "1");
$("#remove").onclick = () => closeAnd(removing([meme.id], address.view === "gallery" ? listing.groups : []));
$("#restore").onclick = () => closeAnd(restoring([meme.id]));
$("#more-similar").onclick = () => go(searchFor({ view: "gallery", like: meme.id, show: "", open: "" }));
$("#previous").onclick = () => step("previous");
$("#next").onclick = () => step("next");
dialog.onkeydown = (event) => {
  const button = $({ ArrowLeft: "#previous", ArrowRight: "#next", e: "#edit", Delete: "#remove" }[pressed(event)]);
  if (address.edit || !button?.checkVisibility()) return;
  event.preventDefault();
  button.click();
};

closeBy(dialog, close, () => (address.edit ? leave("edit") : close()));
watch(["open"], open);
watch(["edit"], showSide);
grid.addEventListener("listing", showSide);
library.addEventListener("change", load);
