// One meme, large: ways to use it, what is known of it, and memes like it.

import { address, amend, enter, go, leave, watch } from "../frame/address.js";
import { call, library, memePath } from "../frame/api.js";
import { remove, restore } from "./changes.js";
import { copyPicture } from "./clipboard.js";
import { server } from "../frame/connection.js";
import { closeBy, setOpen } from "../frame/dialogs.js";
import { $, inField, keepingFocus, make, showFailure, showState } from "../frame/dom.js";
import { startEditing, stopEditing } from "./editor.js";
import { grid, listing, moveTo } from "../gallery/grid.js";
import { t } from "../frame/language.js";
import { notifyFailure } from "../frame/notices.js";
import { fileOf, fullPicture, labelName, mediaUrl, nameOf, thumbnail } from "./pictures.js";
import { EVERYTHING, searchFor } from "../gallery/search.js";

const SIMILAR = 8;

const dialog = $("#viewer");
let meme = null; // null until the one that the address names has been loaded
let loading = new AbortController();
let steppedTo = null; // the place in the gallery that Previous or Next last reached

const close = () => leave("open", "edit");
const placeInGallery = () =>
  address.view === "gallery" ? listing.memes.findIndex((each) => each?.id === address.open) : -1;

function filterButton(name, value, text = value) {
  const onclick = () => go({ ...EVERYTHING, view: "gallery", open: "", [name]: value });
  return make("button", { className: "chip", onclick }, text);
}

function facts() {
  return [
    [t("Text in the image"), meme.text],
    [t("Description"), meme.description],
    [t("Tags"), ...meme.tags.map((tag) => filterButton("tag", tag))],
    [t("Collection"), meme.collection && filterButton("collection", meme.collection)],
    [t("Label"), labelName(meme.label)],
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
  const editing = Boolean(meme && address.edit && !meme.removed);
  const wasEditing = !$("#editor").hidden;
  keepingFocus(() => {
    $("#editor").hidden = !editing;
    $("#details").hidden = editing || !meme;
    $("#previous").hidden = $("#next").hidden = editing || placeInGallery() < 0;
  });
  if (editing && !wasEditing) startEditing(meme);
  if (wasEditing && !editing) {
    stopEditing();
    $("#edit").focus();
  }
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
  meme = (address.open && listing.memes[placeInGallery()]) || null;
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
  if (address.open || steppedTo === null) return;
  moveTo(Math.min(steppedTo, listing.memes.length - 1));
  steppedTo = null;
}

async function step(by) {
  const [from, place] = [address.open, placeInGallery() + by];
  if ($("#next").hidden || place < 0 || place >= listing.memes.length) return;
  await listing.load(place, place).catch(notifyFailure);
  if (address.open !== from || !listing.memes[place]) return;
  steppedTo = place;
  amend({ open: listing.memes[place].id });
}

function closeAnd(change) {
  change([meme.id]);
  close();
}

$("#copy").onclick = () => copyPicture(meme);
$("#edit").onclick = () => enter("edit", "1");
$("#remove").onclick = () => closeAnd(remove);
$("#restore").onclick = () => closeAnd(restore);
$("#more-similar").onclick = () => go(searchFor({ view: "gallery", like: meme.id, open: "" }));
$("#previous").onclick = () => step(-1);
$("#next").onclick = () => step(1);
dialog.onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !inField(event) && !event.altKey && !event.metaKey) step(by);
};

closeBy(dialog, close, () => (address.edit ? leave("edit") : close()));
watch(["open"], open);
watch(["edit"], showSide);
grid.addEventListener("settle", showSide); // after a reload, the gallery may arrive later than the meme
library.addEventListener("change", load);
server.addEventListener("return", load);
