// The dialog that tags, moves or labels the selected memes.

import { address, amend, leave, watch } from "../frame/address.js";
import { selected } from "./cards.js";
import { changeMany, splitTags } from "../memes/changes.js";
import { closeBy, setOpen } from "../frame/dialogs.js";
import { $, $$ } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { notify } from "../frame/notices.js";
import { labelOptions, overview, watchOverview } from "../memes/overview.js";

const dialog = $("#bulk-editor");
const form = $("#bulk-editor form");

function show() {
  const parts = $$("#bulk-editor [data-field]");
  const shown = selected.size && parts.find((part) => part.dataset.field === address.change);
  if (address.change && !shown) return amend({ change: "" }); // a reload has dropped the selection
  for (const part of parts) part.hidden = part.disabled = part !== shown;
  form.reset();
  $("#bulk-title").textContent = t("Change {count} image(s)", { count: selected.size });
  setOpen(dialog, Boolean(shown));
  if (shown) shown.elements[0].focus();
}

form.onsubmit = (event) => {
  event.preventDefault();
  const { tags, ...fields } = Object.fromEntries(new FormData(form));
  const change = tags ? { [event.submitter.value]: splitTags(tags) } : fields;
  if (change.label === "") change.label = null;
  changeMany([...selected], change, (done) => notify(t("Changed {count} image(s)", { count: done.length })));
  leave("change");
};

form.elements.label.append(...labelOptions());
closeBy(dialog, () => leave("change"));
watch(["change"], show);
watchOverview(() => {
  $("#collections").replaceChildren(...Object.keys(overview.facets.collection).map((name) => new Option(name)));
});
