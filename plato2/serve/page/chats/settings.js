// A chat's stored settings. Each is saved as soon as it is changed, as a step that can be undone.

import { call, changed, chatPath } from "../frame/api.js";
import { $, $$, make } from "../frame/dom.js";
import { listed, percent, t } from "../frame/language.js";
import { notify, notifyFailure } from "../frame/notices.js";
import { inTurn, remember } from "../frame/undo.js";
import { splitTags } from "../memes/changes.js";
import { overview, watchOverview } from "../memes/overview.js";

const form = $("#stored-settings");
const fields = form.elements;
let chat;
let saving = 0;

const READERS = {
  send_rate: () => (fields.send_rate.value === "" ? null : fields.send_rate.valueAsNumber / 100),
  collections: () => new FormData(form).getAll("collections"),
  exclude_tags: () => splitTags(fields.exclude_tags.value),
  allow: () => (fields.allow.value === "default" ? null : fields.allow.value.split(" ").filter(Boolean)),
  off: () => fields.off.checked,
  share: () => fields.share.checked,
};

export function showSettings(latest) {
  if (saving && latest.id === chat.id) return; // the form is ahead of this answer
  const before = chat?.id === latest.id ? chat.settings : {};
  const { settings } = (chat = latest);
  // A field that may be in the middle of being typed is written only if its setting has changed.
  const write = (name, text) => String(before[name]) !== String(settings[name]) && (fields[name].value = text);
  write("send_rate", settings.send_rate === null ? "" : Number((settings.send_rate * 100).toFixed(2)));
  write("exclude_tags", settings.exclude_tags.join(", "));
  fields.send_rate.placeholder = overview ? t("{rate}, as the server", { rate: percent(overview.send_rate) }) : "";
  fields.off.checked = settings.off;
  fields.share.checked = settings.share;
  fields.allow.value = settings.allow?.toSorted().join(" ") ?? "default";
  showCollections(settings.collections);
}

function showCollections(chosen) {
  const names = [...new Set([...Object.keys(overview?.facets.collection ?? {}), ...chosen])].filter(Boolean).sort();
  const boxes = () => $$("#chat-collections input");
  if (JSON.stringify(names) !== JSON.stringify(boxes().map((box) => box.value))) {
    const box = (value) => make("label", {}, make("input", { type: "checkbox", name: "collections", value }), value);
    $("#chat-collections div").replaceChildren(...names.map(box));
  }
  for (const box of boxes()) box.checked = chosen.includes(box.value);
  $("#chat-collections summary span").textContent = listed(chosen) || t("Any collection");
}

form.onchange = async ({ target }) => {
  if (!target.reportValidity()) return;
  const [{ name }, { id, settings }] = [target, chat];
  const json = { [name]: READERS[name]() };
  saving += 1;
  await inTurn(async () => {
    const saved = await call("PATCH", chatPath(id), { json });
    const text = t("Changed the settings of “{chat}”", { chat: id });
    notify(text, { actions: [remember({ text, requests: [["PATCH", chatPath(id), { [name]: settings[name] }]] })] });
    Object.assign(settings, saved.settings);
  }).catch((error) => {
    notifyFailure(error);
    if (chat.id === id) chat = { id, settings: {} }; // so that every field is written anew
  });
  saving -= 1;
  changed();
};
form.onsubmit = (event) => event.preventDefault();
watchOverview(() => chat?.counts && showSettings(chat));
