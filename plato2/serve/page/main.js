// Starts each part of the page, and switches between the views.

import { address, go, linkTo, watch } from "./address.js";
import { $, $$, keepingFocus } from "./dom.js";
import { loadOverview } from "./overview.js";
import "./bulk-editor.js";
import "./chat.js";
import "./gallery.js";
import "./labelling.js";
import "./search.js";
import "./selection.js";
import "./upload.js";
import "./viewer.js";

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
