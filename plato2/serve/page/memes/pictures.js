// Showing a meme: its picture, or a message where that cannot be loaded.

import { checkServer, server, urlOf } from "../frame/connection.js";
import { $$, make } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { nameOf } from "./names.js";

const THUMBNAIL = { format: "webp", side: 256, still: true };
const CONVERTED = { format: "webp", side: 768 };
const SHOWN_BY_BROWSERS = /^image\/(png|jpeg|gif|webp)$/;

export const mediaUrl = (meme, query) => urlOf(`media/${meme.id}`, { ...query, removed: meme.removed });

/** Small and still. It needs no `alt` within a control that names the meme. */
export const thumbnail = (meme, alt = "") => framed(mediaUrl(meme, THUMBNAIL), alt);

export const fullPicture = (meme) =>
  framed(mediaUrl(meme, SHOWN_BY_BROWSERS.test(meme.content_type) ? {} : CONVERTED), nameOf(meme));

function framed(src, alt) {
  const image = make("img", { src, alt, decoding: "async", draggable: false });
  const frame = make("span", { className: "picture" }, image);
  image.onload = () => {
    image.hidden = false;
    image.nextSibling?.remove();
  };
  image.onerror = () => {
    if (!image.isConnected || image.hidden) return;
    image.hidden = true;
    frame.append(make("span", { className: "broken" }, t("The picture could not be loaded")));
    checkServer();
  };
  return frame;
}

server.addEventListener("return", () => {
  for (const image of $$(".picture img[hidden]")) image.src += "";
});
