// Approving the stickers that chats have collected. Until then, each is offered only in its own chat.

import { address } from "../frame/address.js";
import { call } from "../frame/api.js";
import { $, $$, make } from "../frame/dom.js";
import { listed, t } from "../frame/language.js";
import { actName, nameOf, valueName } from "../memes/names.js";
import { review } from "./review.js";

review({
  view: "approve",
  menuKey: "by",
  finished: [t("Nothing to approve"), t("Stickers that your bots collect wait here, and stay in their own chat.")],

  next: (k) => call("GET", "v1/memes", { query: { approved: "false", chat: address.by, k } }),

  showCounts: ({ total }) => ($("#approve-count").textContent = t("{count} sticker(s) to approve", { count: total })),

  caption(meme) {
    const details = [meme.title && meme.text, listed(meme.acts.map(actName)), t("from the chat “{chat}”", meme)];
    const rating = valueName("content_rating", meme.content_rating) || t("Not rated");
    $("#collected figcaption").replaceChildren(
      make("mark", { className: meme.content_rating === "clean" ? "clean" : "" }, rating),
      nameOf(meme),
      make("small", {}, details.filter(Boolean).join(" · ")),
    );
    for (const button of $$("#ratings button")) button.ariaPressed = button.value === meme.content_rating;
  },

  verdict({ value }, name) {
    if (value === "approve") return { change: { approved: true }, text: t("Approved “{name}”", { name }) };
    if (value === "reject") return { change: { removed: true }, text: t("Rejected “{name}”", { name }) };
    const text = t("Rated “{name}”: {rating}", { name, rating: valueName("content_rating", value) });
    return { change: { content_rating: value }, text, stays: true };
  },
});
