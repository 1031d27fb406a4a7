// The search box and the filters. They change the address, and show what it holds.

import { address, amend, go, watch } from "../frame/address.js";
import { $, $$, inField, keepingFocus, make } from "../frame/dom.js";
import { moveTo } from "./grid.js";
import { t } from "../frame/language.js";
import { FILTERS, LISTING_KEYS, examples, searching } from "./listings.js";
import { offer, watchOverview } from "../memes/overview.js";
import { thumbnail } from "../memes/pictures.js";

const TYPING_MS = 150;
const NO_SEARCH = { q: "", like: "", example: "", at: "" };

const box = $("#query");
let typing;
let typed = null; // the query that this spell of typing last put in the address

/** The filters stay, but a search does not look among duplicates. */
export const searchFor = (what) => ({ ...NO_SEARCH, show: address.show !== "duplicates" && address.show, ...what });

export const EVERYTHING = { ...Object.fromEntries(LISTING_KEYS.map((key) => [key, ""])), at: "" };

export function searchByImage(file) {
  const example = String(Date.now());
  examples.set(example, file);
  go(searchFor({ example }));
}

/** One spell of typing is one step in the history. */
function searchTyped() {
  clearTimeout(typing);
  if (box.value === (address.q ?? "")) return;
  const step = typed === address.q ? amend : go;
  typed = box.value;
  step(searchFor({ q: typed }));
}

function searchSoon(event) {
  clearTimeout(typing);
  if (!event.isComposing) typing = setTimeout(searchTyped, TYPING_MS); // half-typed pinyin is not a query
}

function showFilters() {
  for (const name of FILTERS) offer($(`#filters [name=${name}]`), address[name]);
  for (const button of $$("#shelves button")) button.ariaPressed = button.value === (address.show ?? "");
  $("#order").value = address.order === "oldest" ? "oldest" : "";
  keepingFocus(() => {
    $("#order").hidden = searching() || address.show === "duplicates";
    $("#show-all").hidden = !searching() && !FILTERS.some((name) => address[name]);
  });
}

function showExample() {
  const file = examples.get(address.example);
  URL.revokeObjectURL($("#example img")?.src);
  $("#example").replaceChildren();
  if (file) $("#example").append(make("img", { src: URL.createObjectURL(file), alt: "" }));
  else if (address.like) $("#example").append(thumbnail({ id: encodeURIComponent(address.like) }));
  keepingFocus(() => ($("#add-example").hidden = !file));
  box.placeholder = file || address.like ? t("Images like this one") : t("Search, or paste an image");
}

box.addEventListener("input", searchSoon);
box.addEventListener("compositionend", searchSoon);
box.onblur = () => (typed = null);
box.onkeydown = (event) => {
  if (event.key !== "ArrowDown" || event.isComposing) return;
  event.preventDefault();
  moveTo(0);
};
$("#search").onsubmit = (event) => {
  event.preventDefault();
  searchTyped();
  typed = null;
};
$("#filters").onchange = ({ target }) => go({ [target.name]: target.value, at: "" });
for (const button of $$("#shelves button")) {
  const keepsSearch = button.value !== "duplicates";
  button.onclick = () => go({ ...(keepsSearch ? {} : NO_SEARCH), show: button.value, at: "" });
}
$("#show-all").onclick = () => go(EVERYTHING);
$("#by-image").onclick = () => $("#by-image-file").click();
$("#by-image-file").onchange = ({ target }) => {
  if (target.files.length) searchByImage(target.files[0]);
  target.value = "";
};
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || inField(event) || address.view !== "gallery" || $("dialog[open]")) return;
  event.preventDefault();
  box.select();
});

watch(["q"], () => box.value !== (address.q ?? "") && (box.value = address.q ?? ""));
watch(["like", "example"], showExample);
watch(LISTING_KEYS, showFilters);
watchOverview(showFilters);
