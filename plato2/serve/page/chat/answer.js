// One answer in the chat: the meme or the reason for none, and ways to teach the library.

import { enter } from "../frame/address.js";
import { call } from "../frame/api.js";
import { explanation } from "./explanation.js";
import { iconButton, make } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { notify, notifyFailure } from "../frame/notices.js";
import { fullPicture, nameOf, thumbnail } from "../memes/pictures.js";

const RUNNERS_UP = 4;

/** The chosen meme, if any, and the others. Rating one or picking another teaches the library. */
function choice({ response, suited, attach }) {
  const place = make("div", { className: "choice" });
  const ratings = new Map(); // by id
  // No lesson makes the chat send a meme in serious talk, so none is offered there.
  const offered = response.serious && !response.send ? [] : response.results;
  let chosen = response.send ? response.results[0] : null;

  async function rate(meme, rating) {
    if (place.ariaBusy === "true" || (meme === chosen && ratings.get(meme.id) === rating)) return;
    place.ariaBusy = "true";
    try {
      if (ratings.get(meme.id) !== rating)
        await call("POST", "v1/feedback", { json: { messages: suited, meme: meme.id, rating } });
      ratings.set(meme.id, rating);
      attach((chosen = meme));
      const focused = place.contains(document.activeElement);
      show();
      if (focused) place.querySelector("[aria-pressed=true]").focus();
      const name = nameOf(meme).slice(0, 60);
      notify(
        rating > 0
          ? t("Learnt that “{name}” suits this turn", { name })
          : t("Learnt that “{name}” does not suit this turn", { name }),
      );
    } catch (error) {
      notifyFailure(error);
    }
    place.ariaBusy = "false";
  }

  const ratingButton = (icon, name, rating) =>
    Object.assign(
      iconButton(icon, name, () => rate(chosen, rating)),
      { ariaPressed: ratings.get(chosen.id) === rating },
    );

  function pickButton(meme) {
    const name = t("Pick “{name}” instead", { name: nameOf(meme) });
    return make(
      "button",
      { className: "small-card", ariaLabel: name, title: name, onclick: () => rate(meme, 1) },
      thumbnail(meme),
    );
  }

  function show() {
    const others = offered.filter((meme) => meme !== chosen).slice(0, RUNNERS_UP);
    const verdict = chosen
      ? [
          make("strong", {}, nameOf(chosen)),
          ratingButton("up", t("It suits"), 1),
          ratingButton("down", t("It does not suit"), -1),
        ]
      : [make("span", { className: "hint" }, t("Nothing sent: {reason}.", { reason: t(response.reason) }))];
    const side = make(
      "div",
      {},
      make("div", { className: "verdict" }, ...verdict),
      response.emotion && make("span", { className: "emotion" }, response.emotion),
      others.length && make("small", {}, chosen ? t("Or teach it a better one") : t("Teach it one that suits")),
      others.length && make("div", { className: "runners-up" }, ...others.map(pickButton)),
    );
    const enlarge = { className: "chosen", title: t("Enlarge"), onclick: () => enter("open", chosen.id) };
    place.replaceChildren(...(chosen ? [make("button", enlarge, fullPicture(chosen))] : []), side);
  }

  show();
  return place;
}

/** `turn` has the request and its `response`, the messages that a meme would have `suited`, and `attach` to send one. */
export function answerTo(turn) {
  const { reply } = turn.response;
  return [reply && make("p", { className: "bubble assistant" }, reply), choice(turn), explanation(turn)].filter(
    Boolean,
  );
}
