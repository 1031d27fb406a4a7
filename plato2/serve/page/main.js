// Starts each part of the page, and switches between the views.

import { address, go, linkTo, watch } from "./frame/address.js";
import { $, $$, keepingFocus } from "./frame/dom.js";
import { loadOverview } from "./memes/overview.js";
import "./gallery/bulk-editor.js";
import "./chat/chat.js";
import "./gallery/gallery.js";
import "./review/labelling.js";
import "./gallery/search.js";
import "./gallery/selection.js";
import "./memes/upload.js";
import "./memes/viewer.js";

const links = $$("header nav a");

for (const link of links) {
  const { view } = link.dataset;
  // Each view finds the address as it left it, also in a new tab.
  link.onpointerdown = link.onfocus = () => (link.href = linkTo({ view }));
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ view });
    if (view === "chat") $("#message").focus();
  };
}

watch(["view"], () => {
  keepingFocus(() => (document.body.dataset.view = address.view));
  for (const link of links) link.ariaCurrent = link.dataset.view === address.view ? "page" : null;
});
watch(["q"], () => (document.title = address.q ? `${address.q} · plato2` : "plato2"));
loadOverview();
