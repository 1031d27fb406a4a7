// The page's words, in the browser's language. The code has them in English, and chinese.js is keyed by those.

import { CHINESE } from "./chinese.js";

const locale = navigator.languages.find((each) => /^(en|zh)(-[A-Za-z]+)*$/.test(each)) ?? "en";
const language = locale.startsWith("zh") ? "zh" : "en";
const phrases = new Map(language === "zh" ? Object.entries(CHINESE) : []);

/** `t("{count} image(s)", { count: 1200 })` is "1,200 images". A phrase that has no translation stays as it is. */
export function t(english, values) {
  const phrase = phrases.get(english) ?? english;
  if (!values) return phrase;
  return phrase
    .replaceAll("(s)", values.count === 1 ? "" : "s")
    .replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(language));
}

export const listed = (words) => words.join(language === "zh" ? "、" : ", ");

export const when = (time) => new Date(time).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });

export const percent = (share) => `${Math.round(share * 100)}%`;

// This runs before any other module adds to the page, so it never meets a user's text.
document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
for (const element of document.body.querySelectorAll("*")) {
  const attributes = ["aria-label", "aria-description", "title", "placeholder"].flatMap(
    (name) => element.getAttributeNode(name) ?? [],
  );
  for (const node of [...attributes, ...element.childNodes]) {
    const english = node.nodeValue?.trim();
    if (english) node.nodeValue = node.nodeValue.replace(english, t(english));
  }
}
