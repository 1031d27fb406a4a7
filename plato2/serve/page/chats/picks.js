// What a chat was lately sent, to be rated. The ratings teach that chat.

import { notifyRated, thumbs } from "../chat/thumbs.js";
import { enter } from "../frame/address.js";
import { call, changed } from "../frame/api.js";
import { $, $$, make } from "../frame/dom.js";
import { t, when } from "../frame/language.js";
import { notifyFailure } from "../frame/notices.js";
import { inTurn } from "../frame/undo.js";
import { nameOf } from "../memes/names.js";
import { thumbnail } from "../memes/pictures.js";

const MESSAGES_SHOWN = 2;

function row(chat, { time, messages, intent, meme, rating: held }) {
  const rate = (rating) =>
    inTurn(() => call("POST", "v1/feedback", { json: { messages, intent, meme: meme.id, rating, chat } }))
      .then(() => notifyRated(meme, rating), notifyFailure)
      .then(changed);
  const lines = messages.filter(({ content }) => content).slice(-MESSAGES_SHOWN);
  const speaker = ({ role, name }) => (role === "assistant" ? t("Bot") : name || t("User"));
  const line = (who, text) => make("p", {}, make("small", {}, who), text);
  return make(
    "li",
    {},
    make("button", { className: "small-card", onclick: () => enter("open", meme.id) }, thumbnail(meme, nameOf(meme))),
    make(
      "div",
      {},
      ...lines.map((message) => line(speaker(message), message.content)),
      intent && line(t("Intent"), intent),
      make("small", {}, `${nameOf(meme)} · ${when(time)}`),
    ),
    ...thumbs(held, rate),
  );
}

export function showPicks(chat, picks) {
  const keyed = picks.flatMap((pick) => {
    const item = row(chat, pick);
    item.querySelectorAll("button").forEach((button, index) => (button.key = `${pick.time} ${pick.meme.id} ${index}`));
    return item;
  });
  const focused = document.activeElement.key;
  $("#picks").replaceChildren(...keyed);
  $("#no-picks").hidden = picks.length > 0;
  if (focused)
    $$("#picks button")
      .find(({ key }) => key === focused)
      ?.focus();
}
