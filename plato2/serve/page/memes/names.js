// What the page calls a meme, and the values of its fields.

import { t } from "../frame/language.js";

const LONGEST_QUOTED = 60;

const VALUES = {
  label: new Map([
    ["meme", t("Meme")],
    ["sticker", t("Sticker")],
    ["non-meme", t("Neither")],
  ]),
  content_rating: new Map([
    ["clean", t("Clean")],
    ["rude", t("Rude")],
    ["lewd", t("Lewd")],
  ]),
};

export const nameOf = (meme) => meme.title || meme.text || meme.description || t("Untitled");

/** For a line that quotes the name. */
export const shortNameOf = (meme) => [...nameOf(meme)].slice(0, LONGEST_QUOTED).join("");

export const fileOf = ({ width, height, file_name }) => (width ? `${width} × ${height} · ${file_name}` : file_name);

export const actName = (act) => t(act.replaceAll("_", " "));

/** Whatever a person wrote, such as a tag, is its own name. */
export const valueName = (field, value) => (field === "act" ? actName(value) : (VALUES[field]?.get(value) ?? value));

/** The options of a menu that gives a label or a content rating. `held` is one that must be among them. */
export function optionsFor(field, held = "") {
  const none = field === "label" ? t("No label") : t("Automatic");
  const values = new Set(["", ...VALUES[field].keys(), held]);
  return [...values].map((value) => new Option(value ? valueName(field, value) : none, value));
}
