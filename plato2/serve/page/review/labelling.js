// Labelling the images that the recognizer doubts.

import { address } from "../frame/address.js";
import { call } from "../frame/api.js";
import { $ } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { keptInTab } from "../frame/storage.js";
import { nameOf, valueName } from "../memes/names.js";
import { review } from "./review.js";

// The server gives no other labeller the image that this one is looking at.
const kept = keptInTab("labeller");
const labeller = kept.read() ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
kept.write(labeller);

review({
  view: "label",
  menuKey: "from",
  finished: [t("Nothing left to label"), t("New images will show up here.")],

  async next(k) {
    const collection = address.from;
    const [doubtful, all] = await Promise.all([
      call("GET", "v1/doubtful", { query: { collection, labeller, k } }),
      call("GET", "v1/memes", { query: { collection, k: 1 } }),
    ]);
    return { ...doubtful, all: all.total };
  },

  showCounts({ total, all }) {
    Object.assign($("#label-progress"), { max: all || 1, value: all - total });
    $("#label-count").textContent = t("{labelled} of {count} labelled", { labelled: all - total, count: all });
  },

  caption(meme) {
    const guess = meme.label && t("the recognizer says: {label}", { label: valueName("label", meme.label) });
    $("#doubtful figcaption").textContent = [nameOf(meme), guess].filter(Boolean).join(" · ");
  },

  verdict: ({ dataset: { label } }, name) => ({
    change: { label, expected: { labelled: false } },
    text: t("Labelled “{name}”: {label}", { name, label: valueName("label", label) }),
  }),
});
