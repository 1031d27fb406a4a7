// The grid of cards. Only the rows near the window exist, so 50,000 memes cost no more than 50.
// A place is an index into the listing. When the listing changes, the window and the focus stay with their memes.

import { fillCard, makeCard, releaseCard } from "./cards.js";
import { $, keepingFocus } from "../frame/dom.js";
import { listingOf } from "./listings.js";
import { notifyFailure } from "../frame/notices.js";

const SPARE_ROWS = 2;
const SETTLE_MS = 80; // rows that are scrolled past faster than this are never fetched

const scroller = $("#scroller");
const list = $("#cards");
const cards = new Map(); // by place
let rows = []; // { top, first, last, heading }
let [width, columnWidth, rowHeight] = [0, 0, 0];
let current = 0; // the place that Tab reaches; its card exists wherever the window is
let settling;

export let listing = listingOf([]);
/** The first place in the window. */
export let topPlace = 0;
/** Fires "settle" when scrolling pauses, and "listing" when it shows another. */
export const grid = new EventTarget();

/** The index of the last row whose `key` is at most `value`. */
function rowBy(key, value) {
  let [low, high] = [0, rows.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (rows[middle][key] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

function arrange() {
  const style = getComputedStyle(list);
  const [least, caption, heading] = ["--card", "--caption", "--heading"].map((name) =>
    parseFloat(style.getPropertyValue(name)),
  );
  width = list.clientWidth;
  const columns = Math.max(Math.floor(width / least), 1);
  columnWidth = width / columns;
  rowHeight = Math.round(columnWidth + caption);
  rows = [];
  let [top, start] = [0, 0];
  for (const section of listing.sections) {
    const end = start + section.count;
    if (section.heading && section.count) top += heading;
    for (let first = start; first < end; first += columns, top += rowHeight) {
      rows.push({ top, first, last: Math.min(first + columns, end) - 1, heading: first === start && section.heading });
    }
    start = end;
  }
  list.style.height = `${top}px`;
  list.style.setProperty("--column", `${columnWidth}px`);
  list.style.setProperty("--row", `${rowHeight}px`);
}

/** The first and last places that need a card. */
function nearWindow() {
  if (!rows.length) return [0, -1];
  const top = scroller.scrollTop - list.offsetTop - SPARE_ROWS * rowHeight;
  const bottom = top + scroller.clientHeight + 2 * SPARE_ROWS * rowHeight;
  return [rows[rowBy("top", top)].first, rows[rowBy("top", bottom)].last];
}

export function drawCards() {
  if (!width) return;
  const [first, last] = nearWindow();
  const places = new Set(rows.length ? [current] : []);
  for (let place = first; place <= last; place++) places.add(place);
  let next = null; // cards go in from the last to the first, so that a screen reader meets them in order
  for (const place of [...places].sort((one, other) => other - one)) {
    if (!cards.has(place)) cards.set(place, list.insertBefore(makeCard(place), next));
    next = cards.get(place);
    const row = rows[rowBy("first", place)];
    next.style.translate = `${(place - row.first) * columnWidth}px ${row.top}px`;
    next.ariaSetSize = listing.ids.length;
    fillCard(next, listing.memes[place], place === row.first && row.heading, place === current);
  }
  keepingFocus(() => {
    for (const [place, card] of cards) if (!places.has(place) && cards.delete(place)) releaseCard(card);
  });
}

async function settle() {
  grid.dispatchEvent(new Event("settle"));
  try {
    await listing.load(...nearWindow());
    drawCards();
  } catch (error) {
    if (error.name !== "AbortError") notifyFailure(error, settle);
  }
}

function followScroll() {
  if (!width) return;
  topPlace = rows[rowBy("top", scroller.scrollTop - list.offsetTop + rowHeight / 2)]?.first ?? 0;
  if (!list.contains(document.activeElement) && !$("dialog[open]")) current = topPlace;
  drawCards();
  clearTimeout(settling);
  settling = setTimeout(settle, SETTLE_MS);
}

function scrollToPlace(place) {
  const row = rows[rowBy("first", place)];
  scroller.scrollTop = row?.first ? list.offsetTop + row.top : 0;
}

/** Where the meme at `place` is in the `next` listing or, if it has left, the first after it that has not. */
const placeIn = (next, place) =>
  next.places.get(listing.ids.slice(place).find((id) => next.places.has(id))) ?? Math.max(next.ids.length - 1, 0);

/** At the very top the window stays there, so that new memes come into view. */
const topPlaceIn = (next) => topPlace && placeIn(next, topPlace);

/** Loads what `showListing` will show, so that no card goes blank for a moment. */
export function preload(next, place = topPlaceIn(next)) {
  const [first, last] = nearWindow().map((end) => end - topPlace + place);
  return next.load(Math.min(first, place), Math.max(last, place));
}

/** Without a `place`, the window stays with the memes that it shows. */
export function showListing(next, place) {
  const rowTop = () => rows[rowBy("first", topPlace)]?.top ?? 0;
  const beyondRow = scroller.scrollTop - rowTop();
  const focused = document.activeElement.matches("#cards *, #gallery"); // the latter holds the focus of an empty grid
  [topPlace, current] = [place ?? topPlaceIn(next), place ?? placeIn(next, current)];
  current = Math.max(Math.min(current, next.ids.length - 1), 0);
  listing = next;
  arrange();
  if (place === undefined) scroller.scrollTop = rowTop() + beyondRow;
  else scrollToPlace(place);
  followScroll();
  if (focused) cards.get(current)?.querySelector(".card").focus({ preventScroll: true });
  grid.dispatchEvent(new Event("listing"));
}

/** Makes a place the current one, and scrolls as little as will show it. */
export function moveTo(place) {
  current = place;
  drawCards();
  cards.get(place)?.scrollIntoView({ block: "nearest" });
  cards.get(place)?.querySelector(".card").focus({ preventScroll: true });
}

function placeAfter(key) {
  const index = rowBy("first", current);
  const rowsAway = (count) => {
    const row = rows[Math.max(Math.min(index + count, rows.length - 1), 0)];
    return Math.min(row.first + current - rows[index].first, row.last);
  };
  const page = Math.max(Math.floor(scroller.clientHeight / rowHeight), 1);
  const last = listing.ids.length - 1;
  return {
    ArrowLeft: Math.max(current - 1, 0),
    ArrowRight: Math.min(current + 1, last),
    ArrowUp: rowsAway(-1),
    ArrowDown: rowsAway(1),
    PageUp: rowsAway(-page),
    PageDown: rowsAway(page),
    Home: 0,
    End: last,
  }[key];
}

list.addEventListener("keydown", (event) => {
  const place = placeAfter(event.key);
  if (place === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  moveTo(place);
});
list.addEventListener("focusin", ({ target }) => {
  current = target.closest("li").place;
  drawCards();
});
scroller.onscroll = followScroll;
new ResizeObserver(() => {
  if (list.clientWidth !== width) {
    arrange();
    scrollToPlace(topPlace);
  }
  followScroll();
}).observe(scroller);
