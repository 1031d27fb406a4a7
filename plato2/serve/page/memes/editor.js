// Correcting one meme, without undoing what someone else has corrected meanwhile.

import { leave } from "../frame/address.js";
import { call, changed, memePath } from "../frame/api.js";
import { splitTags } from "./changes.js";
import { $ } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { notify } from "../frame/notices.js";
import { labelOptions } from "./overview.js";
import { nameOf } from "./pictures.js";

const form = $("#editor");

/** `{ meme, before, saving }`. A save can outlast its form, and must then leave the next one alone. */
let current = null;

export function startEditing(meme) {
  form.elements.label.replaceChildren(...labelOptions(meme.label));
  for (const field of form.querySelectorAll("[name]")) field.value = [meme[field.name]].flat().join(", ");
  current = { meme, before: new FormData(form), saving: false };
  form.ariaBusy = "false";
  $("#editor-error").textContent = "";
  form.elements.title.focus();
}

export const stopEditing = () => (current = null);

/** Only what was changed, as a correction outlives any later reading of the image. */
function corrections({ meme, before }) {
  const { tags, ...fields } = Object.fromEntries(
    [...new FormData(form)].filter(([name, value]) => value !== before.get(name)),
  );
  const expected = Object.fromEntries(Object.keys(fields).map((name) => [name, meme[name]]));
  if (tags === undefined) return { ...fields, expected };
  // Tags are added and removed one by one, so those that another tab has added stay.
  const [had, wanted] = [splitTags(before.get("tags")), splitTags(tags)];
  const add_tags = wanted.filter((tag) => !had.includes(tag));
  return { ...fields, expected, add_tags, remove_tags: had.filter((tag) => !wanted.includes(tag)) };
}

/** Says what a field holds now. The next save then replaces that. */
async function explainConflict(edit, expected) {
  edit.meme = await call("GET", memePath(edit.meme.id));
  const values = Object.keys(expected)
    .filter((name) => edit.meme[name] !== expected[name])
    .map((name) => edit.meme[name]);
  return t("Meanwhile this was changed elsewhere, to “{value}”. Save again to replace that.", {
    value: values.join(" · "),
  });
}

async function save(edit) {
  const json = corrections(edit);
  try {
    const saved = await call("PATCH", memePath(edit.meme.id), { json });
    notify(t("Saved “{name}”", { name: nameOf(saved).slice(0, 60) }));
    if (edit === current) leave("edit");
    changed();
  } catch (error) {
    let cause = error.message;
    if (error.status === 409 && edit === current) cause = await explainConflict(edit, json.expected).catch(() => cause);
    if (edit === current) $("#editor-error").textContent = cause;
    else
      notify(t("“{name}” was not saved. {cause}", { name: nameOf(edit.meme).slice(0, 60), cause }), {
        topic: "unsaved",
        failed: true,
      });
  }
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const edit = current;
  if (edit.saving) return;
  form.ariaBusy = edit.saving = true;
  await save(edit);
  edit.saving = false;
  if (edit === current) form.ariaBusy = false;
};
$("#cancel").onclick = () => leave("edit");
