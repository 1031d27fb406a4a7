// Correcting one meme, without dropping what was typed or undoing what someone else has corrected meanwhile.

import { guard, leave } from "../frame/address.js";
import { call, changed, memePath } from "../frame/api.js";
import { $, $$, make } from "../frame/dom.js";
import { listed, t } from "../frame/language.js";
import { notify } from "../frame/notices.js";
import { askBeforeUnload } from "../frame/storage.js";
import { inTurn, remember, undoing } from "../frame/undo.js";
import { splitTags } from "./changes.js";
import { actName, optionsFor, shortNameOf, valueName } from "./names.js";
import { overview, watchOverview } from "./overview.js";

const FIELDS = {
  title: t("Title"),
  text: t("Text in the image"),
  description: t("Description"),
  tags: t("Tags"),
  label: t("Label"),
  collection: t("Collection"),
  content_rating: t("Content rating"),
  acts: t("Acts"),
};

const form = $("#editor");

/** `meme` as the person last saw it, `shown` as the form held that, and while a save is under way what it `sent`. */
let current = null;

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const without = (items, others) => items.filter((item) => !others.includes(item));

function read() {
  const data = new FormData(form);
  return { ...Object.fromEntries(data), tags: splitTags(data.get("tags")), acts: data.getAll("acts").sort() };
}

function fill({ acts, ...values }) {
  for (const [name, value] of Object.entries(values)) {
    const field = form.elements[name];
    if (field.matches("select")) field.replaceChildren(...optionsFor(name, value));
    field.value = [value].flat().join(", ");
  }
  if (acts) offerActs(acts);
}

function offerActs(chosen) {
  const box = (act) => make("input", { type: "checkbox", name: "acts", value: act, checked: chosen.includes(act) });
  const acts = new Set([...(overview?.acts ?? []), ...chosen]);
  $("#acts div").replaceChildren(...[...acts].map((act) => make("label", {}, box(act), actName(act))));
  showChosenActs();
}

const chosenActs = () => $$("#acts :checked").map((box) => box.value);
const showChosenActs = () => ($("#acts summary span").textContent = listed(chosenActs().map(actName)));

function show(meme) {
  fill(Object.fromEntries(Object.keys(FIELDS).map((name) => [name, meme[name]])));
  Object.assign(current, { meme, shown: read(), sent: null });
}

/** The fields that the person has changed. Only those are saved, as a correction outlives any later reading. */
function typed() {
  const before = current.sent ?? current.shown;
  return Object.fromEntries(Object.entries(read()).filter(([name, value]) => !same(value, before[name])));
}

const unsaved = () => Boolean(current && Object.keys(typed()).length);

/** Makes the form that of `meme`, or of none. Gives whether it was another's. */
export function editMeme(meme) {
  if (current?.meme.id === meme?.id) return false;
  current = meme && {};
  if (!meme) return true;
  show(meme);
  form.ariaBusy = $("#acts").open = false;
  $("#editor-error").replaceChildren();
  return true;
}

function corrections() {
  const { tags, ...fields } = typed();
  const expected = Object.fromEntries(Object.keys(fields).map((name) => [name, current.meme[name]]));
  if (fields.content_rating === "") fields.content_rating = null;
  // The main act comes first, so those that stay keep their order.
  fields.acts &&= [...new Set([...current.meme.acts.filter((act) => fields.acts.includes(act)), ...fields.acts])];
  if (!tags) return { ...fields, expected };
  // Tags are added and removed one by one, so those that another tab has added stay.
  const had = current.shown.tags;
  return { ...fields, expected, add_tags: without(tags, had), remove_tags: without(had, tags) };
}

/** Lays the typing over the meme as it is now, and shows each field that differs. The next save replaces only those. */
function showConflict(latest) {
  const [mine, { meme: before, shown }] = [typed(), current];
  show(latest);
  if (mine.tags) mine.tags = [...new Set([...mine.tags, ...without(current.shown.tags, shown.tags)])];
  fill(mine);
  const describe = (name) =>
    listed([latest[name]].flat().map((value) => (name === "acts" ? actName(value) : valueName(name, value))));
  const lines = Object.keys(FIELDS)
    .filter((name) => !same(before[name], latest[name]))
    .map((name) => t("{field}: changed elsewhere, to “{value}”.", { field: FIELDS[name], value: describe(name) }));
  showError(...lines, t("Save again to store what the form now shows."));
}

function showError(...lines) {
  $("#editor-error").replaceChildren(...lines.map((line) => make("p", {}, line)));
  $("#editor-error").scrollIntoView({ block: "nearest" });
}

/** The form stays for whatever was typed while the save was under way. */
function finish(saved) {
  const since = typed();
  show(saved);
  fill(since);
  showError();
  if (!unsaved()) leave("edit");
}

/** A save can outlast its form, and must then leave the next one alone. */
async function save(edit, json) {
  try {
    const saved = await call("PATCH", memePath(edit.meme.id), { json });
    const text = t("Saved “{name}”", { name: shortNameOf(saved) });
    notify(text, { actions: [saved.undo && remember({ text, requests: undoing(saved) })] });
    if (edit === current) finish(saved);
    changed();
  } catch (error) {
    edit.sent = null;
    const text = t("“{name}” was not saved. {cause}", { name: shortNameOf(edit.meme), cause: error.message });
    const latest = error.answer?.current;
    const retry = { name: t("Try again"), run: () => inTurn(() => save(edit, json)) };
    if (edit !== current) notify(text, { topic: edit, failed: true, actions: [!latest && retry] });
    else if (latest) showConflict(latest);
    else showError(text);
  }
  if (edit === current) form.ariaBusy = false;
}

form.onsubmit = (event) => {
  event.preventDefault();
  const [edit, json] = [current, corrections()];
  if (edit.sent) return;
  edit.sent = read();
  form.ariaBusy = true;
  inTurn(() => save(edit, json));
};
$("#acts").ontoggle = ({ target }) => target.open && target.scrollIntoView({ block: "nearest" });
$("#acts").onchange = showChosenActs;
$("#cancel").onclick = () => {
  show(current.meme);
  leave("edit");
};

guard(["open", "edit"], () => !unsaved() || confirm(t("Discard what you have typed?")));
askBeforeUnload(unsaved);
watchOverview(() => current && $$("#acts input").length < overview.acts.length && offerActs(chosenActs()));
