// The dialog that tags, moves, labels or rates the selected memes.

import { address, amend, leave, watch } from "../frame/address.js";
import { closeBy, setOpen } from "../frame/dialogs.js";
import { $, $$ } from "../frame/dom.js";
import { listed, t } from "../frame/language.js";
import { editing, splitTags } from "../memes/changes.js";
import { optionsFor } from "../memes/names.js";
import { overview, watchOverview } from "../memes/overview.js";
import { selected } from "./cards.js";
import { changeInView } from "./gallery.js";

const dialog = $("#bulk-editor");
const forms = $$("#bulk-editor form"); // one for each field, so that Enter finds that field's button

// By the field of the request.
const DESCRIPTIONS = {
  add_tags: (count, tags) => t("Tagged {count} image(s) “{tags}”", { count, tags: listed(tags) }),
  remove_tags: (count, tags) => t("Took “{tags}” off {count} image(s)", { count, tags: listed(tags) }),
  collection: (count, name) => t("Moved {count} image(s) to “{name}”", { count, name }),
  label: (count) => t("Labelled {count} image(s)", { count }),
  content_rating: (count) => t("Rated {count} image(s)", { count }),
};

function show() {
  const shown = selected.size && forms.find((form) => form.elements[0].name === address.change);
  if (address.change && !shown) return amend({ change: "" }); // a reload has dropped the selection
  for (const form of forms) form.hidden = form !== shown;
  $("#bulk-title").textContent = t("Change {count} image(s)", { count: selected.size });
  setOpen(dialog, Boolean(shown));
  if (!shown) return;
  shown.reset();
  shown.elements[0].setCustomValidity("");
  shown.elements[0].focus();
}

function submit(event) {
  event.preventDefault();
  const [input] = event.target.elements;
  const field = event.submitter?.value || input.name;
  const value = input.name === "tags" ? splitTags(input.value) : input.value.trim();
  if (input.required && !value.length) {
    input.setCustomValidity(t("Give a name."));
    return input.reportValidity();
  }
  changeInView([...selected], (ids) =>
    editing(ids, { [field]: value || null }, (count) => DESCRIPTIONS[field](count, value)),
  );
  leave("change");
}

for (const form of forms) {
  form.onsubmit = submit;
  form.oninput = ({ target }) => target.setCustomValidity("");
}
for (const menu of $$("#bulk-editor select")) {
  menu.append(...optionsFor(menu.name));
  menu.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    menu.form.requestSubmit();
  };
}
closeBy(dialog, () => leave("change"));
watch(["change"], show);
watchOverview(() => {
  $("#collections").replaceChildren(...Object.keys(overview.facets.collection).map((name) => new Option(name)));
});
