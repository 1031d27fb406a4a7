// The grid of cards. Only the rows near the window exist, so 50,000 memes cost no more than 50.
// A place is an index into the listing. A card keeps its place when the listing changes, and so keeps the focus.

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
/** Fires "settle" when scrolling pauses. */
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
export function nearWindow() {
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
    next.ariaSetSize = listing.memes.length;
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
    if (error.name !== "AbortError") notifyFailure(error);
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

/** Without a `place`, the window stays where it is. */
export function showListing(next, place) {
  listing = next;
  topPlace = place ?? topPlace;
  current = Math.max(Math.min(place ?? current, listing.memes.length - 1), 0);
  arrange();
  if (place !== undefined) scrollToPlace(place);
  followScroll();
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
  const last = listing.memes.length - 1;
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
