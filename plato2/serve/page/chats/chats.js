// The chats that bots have named: the list, and for one of them its counts, export and erasure.

import { address, go, linkTo, watch } from "../frame/address.js";
import { call, changed, chatPath, library } from "../frame/api.js";
import { urlOf } from "../frame/connection.js";
import { $, $$, keepingFocus, make, showFailure, showState } from "../frame/dom.js";
import { t, when } from "../frame/language.js";
import { notify, notifyFailure } from "../frame/notices.js";
import { inTurn } from "../frame/undo.js";
import { showPicks } from "./picks.js";
import { showSettings } from "./settings.js";

const LISTED = 100;

const state = $("#chats-state");
let loading = new AbortController();

function row({ id, settings, counts, active }) {
  const notes = [
    settings.off && t("Switched off"),
    counts.unapproved && t("{count} to approve", { count: counts.unapproved }),
    active && when(active),
  ];
  const properties = { href: linkTo({ chat: id }), chat: id, ariaCurrent: id === address.chat || null };
  return make(
    "li",
    {},
    make("a", properties, make("strong", {}, id), make("small", {}, notes.filter(Boolean).join(" · "))),
  );
}

function showList({ results, total }) {
  const focused = document.activeElement.chat;
  $("#chat-list").replaceChildren(...results.map(row));
  if (focused)
    keepingFocus(() =>
      $$("#chat-list a")
        .find(({ chat }) => chat === focused)
        ?.focus(),
    );
  $("#chats-count").textContent =
    total > results.length
      ? t("The latest {shown} of {count} chats", { shown: results.length, count: total })
      : t("{count} chat(s)", { count: total });
}

function showChat(chat, picks) {
  const { conversations, suited, unsuited, unapproved } = chat.counts;
  $("#chat-name").textContent = chat.id;
  $("#chat-counts").textContent = [
    t("{count} stored conversation(s)", { count: conversations }),
    t("{suited} suited, {unsuited} did not", { suited, unsuited }),
  ].join(" · ");
  Object.assign($("#chat-queue"), {
    hidden: !unapproved,
    href: linkTo({ view: "approve", by: chat.id }),
    textContent: t("{count} sticker(s) to approve", { count: unapproved }),
  });
  $("#export-chat").href = urlOf(`${chatPath(chat.id)}/export`);
  showSettings(chat);
  showPicks(chat.id, picks);
}

async function load() {
  loading.abort();
  if (address.view !== "chats") return;
  const { signal } = (loading = new AbortController());
  const get = (path, query) => call("GET", path, { query, signal });
  const id = address.chat;
  if ($("#chat-name").textContent !== id) $("#one-chat").hidden = true; // its buttons would act on another
  $("#chats").classList.toggle("opened", Boolean(id));
  try {
    const [list, chat, picks] = await Promise.all([
      get("v1/chats", { q: $("#find-chat").value.trim(), k: LISTED }),
      id && get(chatPath(id)),
      id && get(`${chatPath(id)}/picks`),
    ]);
    showList(list);
    $("#one-chat").hidden = !chat;
    if (chat) showChat(chat, picks.results);
    showState(state, !chat && t("Choose a chat"), t("Each chat that a bot names has its own settings and lessons."));
  } catch (error) {
    if (signal.aborted) return;
    $("#one-chat").hidden = true;
    showFailure(state, error, load);
  }
}

/** For what cannot be undone. */
function afterAsking(question, method, path, done) {
  if (!confirm(question)) return;
  inTurn(() => call(method, path, { lengthy: true }))
    .then(() => notify(done), notifyFailure)
    .then(changed);
}

$("#erase-chat").onclick = () => {
  const question = t(
    "Erase the messages, lessons and unapproved stickers of “{chat}”? This cannot be undone.",
    address,
  );
  afterAsking(question, "DELETE", chatPath(address.chat), t("Erased “{chat}”", address));
};
$("#adopt-chat").onclick = () => {
  const question = t("Apply what “{chat}” has taught to every chat? This cannot be undone.", address);
  afterAsking(question, "POST", `${chatPath(address.chat)}/adopt`, t("Adopted the lessons of “{chat}”", address));
};
$("#all-chats").onclick = () => go({ chat: "" });
$("#find-chat").oninput = load;

watch(["view", "chat"], load);
library.addEventListener("change", load);
