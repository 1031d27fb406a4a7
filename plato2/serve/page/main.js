// Starts each part of the page, and switches between the views.

import { address, go, linkTo, watch } from "./frame/address.js";
import { $, $$, focusView, keepingFocus } from "./frame/dom.js";
import { loadOverview, overview, watchOverview } from "./memes/overview.js";
import "./chat/chat.js";
import "./chats/chats.js";
import "./gallery/bulk-editor.js";
import "./gallery/gallery.js";
import "./gallery/search.js";
import "./gallery/selection.js";
import "./gallery/upload.js";
import "./gallery/viewer.js";
import "./review/approval.js";
import "./review/labelling.js";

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

function showLinks() {
  const unapproved = Object.entries(overview?.facets.chat ?? {}).reduce(
    (sum, [id, count]) => sum + (id ? count : 0),
    0,
  );
  $("#unapproved").textContent = unapproved || "";
  for (const link of links) {
    const current = link.dataset.view === address.view;
    link.ariaCurrent = current ? "page" : null;
    link.hidden = link.matches(".for-bots") && !(current || unapproved || overview?.chats);
  }
}

// After a choice by pointer, the arrow keys are meant for the view and no longer for its menu.
let byPointer = false;
document.addEventListener("pointerdown", () => (byPointer = true));
document.addEventListener("keydown", () => (byPointer = false));
document.addEventListener(
  "change",
  ({ target }) => byPointer && target.matches("#filters *, .review *") && focusView(),
);

watch(["view"], () => {
  keepingFocus(() => (document.body.dataset.view = address.view));
  showLinks();
});
watchOverview(showLinks);
watch(["q"], () => (document.title = address.q ? `${address.q} · plato2` : "plato2"));
loadOverview();
