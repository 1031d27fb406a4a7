// The gallery shows the listing that the address asks for, and writes the place reached back to the address.

import { address, amend, watch } from "../frame/address.js";
import { library } from "../frame/api.js";
import { $, showFailure, showState } from "../frame/dom.js";
import { grid, listing, preload, showListing, topPlace } from "./grid.js";
import { t } from "../frame/language.js";
import { notifyFailure } from "../frame/notices.js";
import { change } from "../memes/changes.js";
import { LISTING_KEYS, fetchListing, listingOf } from "./listings.js";

const NOTE_PLACE_MS = 300; // Safari allows about three changes of the address a second

const state = $("#gallery-state");
let loading = new AbortController();
let loaded; // the latest load's promise
let upToDate = false; // whether the grid shows the listing that the address asks for
let due = false; // whether a load waits for the gallery to be shown
let noting;

function refresh() {
  due = address.view !== "gallery";
  if (!due) loaded = load();
}

async function load() {
  loading.abort();
  const { signal } = (loading = new AbortController());
  $("#cards").ariaBusy = "true";
  if (!listing.ids.length && state.hidden) showState(state, t("Loading…"));
  try {
    const found = await fetchListing(signal);
    const place = upToDate ? undefined : Math.max(parseInt(address.at) || 0, 0);
    await preload(found, place);
    if (signal.aborted) return;
    showState(state, ...(found.nothing || []));
    showListing(found, place);
    upToDate = true;
  } catch (error) {
    if (signal.aborted) return;
    // An outage does not cost the place and the selection.
    if (upToDate && error.status === 0) notifyFailure(error, refresh);
    else {
      upToDate = false;
      showFailure(state, error, refresh);
      showListing(listingOf([]), 0);
    }
  }
  $("#summary").textContent = listing.summary;
  $("#cards").ariaBusy = "false";
}

/** Carries out `plan` for those of `ids` that earlier changes have not taken out of the view. */
export function changeInView(ids, plan) {
  const view = listingKey();
  return change(async () => {
    for (let awaited; awaited !== loaded;) await (awaited = loaded);
    return plan(view === listingKey() ? ids.filter((id) => listing.places.has(id)) : ids);
  });
}

const listingKey = () => JSON.stringify(LISTING_KEYS.map((key) => address[key]));

function notePlace() {
  clearTimeout(noting);
  noting = setTimeout(() => upToDate && amend({ at: topPlace }), NOTE_PLACE_MS);
}

watch(LISTING_KEYS, () => {
  upToDate = false;
  refresh();
});
watch(["view"], () => due && refresh());
watch(["open", "view"], notePlace);
grid.addEventListener("settle", notePlace);
library.addEventListener("change", refresh);
