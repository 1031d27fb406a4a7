// The gallery shows the listing that the address asks for, and writes the place reached back to the address.

import { address, amend, watch } from "../frame/address.js";
import { library } from "../frame/api.js";
import { server } from "../frame/connection.js";
import { $, showFailure, showState } from "../frame/dom.js";
import { grid, listing, nearWindow, showListing, topPlace } from "./grid.js";
import { t } from "../frame/language.js";
import { LISTING_KEYS, fetchListing, listingOf } from "./listings.js";

const NOTE_PLACE_MS = 300; // Safari allows about three changes of the address a second

const state = $("#gallery-state");
let loading = new AbortController();
let upToDate = false; // whether the grid shows the listing that the address asks for
let noting;

async function load() {
  loading.abort();
  const { signal } = (loading = new AbortController());
  $("#cards").ariaBusy = "true";
  if (!listing.memes.length && state.hidden) showState(state, t("Loading…"));
  try {
    const found = await fetchListing(signal);
    if (upToDate) await found.load(...nearWindow()); // so that no card goes blank for a moment
    if (signal.aborted) return;
    showState(state, ...(found.nothing || []));
    showListing(found, upToDate ? undefined : Math.max(parseInt(address.at) || 0, 0));
    upToDate = true;
  } catch (error) {
    if (signal.aborted) return;
    upToDate = false;
    showFailure(state, error, load);
    showListing(listingOf([]), 0);
  }
  $("#summary").textContent = listing.summary;
  $("#cards").ariaBusy = "false";
}

function notePlace() {
  clearTimeout(noting);
  noting = setTimeout(() => upToDate && amend({ at: topPlace }), NOTE_PLACE_MS);
}

watch(LISTING_KEYS, () => {
  upToDate = false;
  load();
});
watch(["open", "view"], notePlace);
grid.addEventListener("settle", notePlace);
library.addEventListener("change", load);
server.addEventListener("return", load);
