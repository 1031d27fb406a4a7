// One card of the grid. It is blank until its meme has been loaded.

import { address } from "../frame/address.js";
import { make } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { fileOf, nameOf, valueName } from "../memes/names.js";
import { thumbnail } from "../memes/pictures.js";

/** The ids of the memes that are selected. */
export const selected = new Set();

export function makeCard(place) {
  const tick = make("label", { className: "tick" }, make("input", { type: "checkbox" }));
  const face = make("button", { className: "card" }, make("span"), make("strong"), make("small"), make("mark"));
  return make("li", { place, ariaPosInSet: place + 1 }, make("h2"), face, tick);
}

function detailOf(meme) {
  if (address.show === "duplicates") return fileOf(meme); // which is all that tells copies apart
  return (meme.title && (meme.text || meme.description)) || meme.tags.join(", ") || meme.collection;
}

/** Why a chat would not send it. */
function caveatOf({ chat, content_rating }) {
  if (chat) return t("Not approved");
  return content_rating === "clean" ? "" : valueName("content_rating", content_rating);
}

export function fillCard(card, meme, heading, current) {
  const [title, face, { firstChild: checkbox }] = card.children;
  face.tabIndex = checkbox.tabIndex = current ? 0 : -1;
  checkbox.checked = selected.has(meme?.id);
  title.hidden = !heading;
  if (heading && title.textContent !== heading) title.textContent = heading;
  if (card.filled && card.meme === meme) return;

  const [picture, name, detail, caveat] = face.children;
  if (!card.filled || card.meme?.id !== meme?.id || picture.querySelector(".broken")) {
    picture.replaceWith(meme ? thumbnail(meme) : make("span", { className: "picture" }));
  }
  Object.assign(card, { meme, filled: true });
  face.ariaLabel = meme ? null : t("Loading…");
  face.classList.toggle("animated", Boolean(meme?.animated));
  face.classList.toggle("untitled", !(meme?.title || meme?.text || meme?.description));
  name.textContent = meme ? nameOf(meme) : "";
  detail.textContent = meme ? detailOf(meme) : "";
  caveat.textContent = meme ? caveatOf(meme) : "";
  checkbox.ariaLabel = t("Select {name}", { name: name.textContent });
}

export function releaseCard(card) {
  card.remove();
  card.querySelector("img")?.removeAttribute("src"); // which cancels its request
}
