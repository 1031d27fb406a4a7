// One answer in the chat: the meme or the reason for none, and ways to teach the library.

import { enter } from "../frame/address.js";
import { make } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { notifyFailure } from "../frame/notices.js";
import { inTurn } from "../frame/undo.js";
import { nameOf } from "../memes/names.js";
import { fullPicture, thumbnail } from "../memes/pictures.js";
import { chosenIn, pick, rate, ratingOf } from "./conversation.js";
import { explanation } from "./explanation.js";
import { notifyRated, thumbs } from "./thumbs.js";

const RUNNERS_UP = 4;

/** The chosen meme, if any, and the runners-up, which never change places. */
function choice(turn) {
  const { results, send, reason, teachable, emotion } = turn.response;
  const runnersUp = teachable ? results.slice(Number(send)).slice(0, RUNNERS_UP) : [];
  const place = make("div", { className: "choice" });

  async function teach(meme, lesson) {
    place.ariaBusy = "true";
    await inTurn(lesson).then(() => notifyRated(meme, ratingOf(turn, meme.id)), notifyFailure);
    const buttons = () => [...place.querySelectorAll("button:not(.chosen)")].reverse(); // the thumbs may come and go
    const focused = buttons().indexOf(document.activeElement);
    show();
    if (focused >= 0) buttons()[focused]?.focus();
    place.ariaBusy = "false";
  }

  function pickButton(meme) {
    const [name, picked] = [t("Pick “{name}” instead", { name: nameOf(meme) }), turn.picked === meme.id];
    const onclick = ({ detail }) => detail < 2 && teach(meme, () => pick(turn, picked ? undefined : meme.id));
    const properties = { className: "small-card", ariaLabel: name, title: name, ariaPressed: picked, onclick };
    return make("button", properties, thumbnail(meme));
  }

  function verdict(chosen) {
    if (!chosen) return [make("span", { className: "hint" }, t("Nothing sent: {reason}.", { reason: t(reason) }))];
    const give = (rating) => teach(chosen, () => rate(turn, chosen.id, rating));
    return [make("strong", {}, nameOf(chosen)), ...(teachable ? thumbs(ratingOf(turn, chosen.id), give) : [])];
  }

  function show() {
    const chosen = chosenIn(turn);
    const side = make(
      "div",
      {},
      make("div", { className: "verdict" }, ...verdict(chosen)),
      emotion && make("span", { className: "emotion" }, emotion),
      runnersUp.length && make("small", {}, chosen ? t("Or teach it a better one") : t("Teach it one that suits")),
      runnersUp.length && make("div", { className: "runners-up" }, ...runnersUp.map(pickButton)),
    );
    const enlarge = { className: "chosen", title: t("Enlarge"), onclick: () => enter("open", chosen.id) };
    place.replaceChildren(...(chosen ? [make("button", enlarge, fullPicture(chosen))] : []), side);
  }

  show();
  return place;
}

export function answerTo(turn) {
  const { reply } = turn.response;
  const bubble = reply ? [make("p", { className: "bubble assistant" }, reply)] : [];
  return [...bubble, choice(turn), explanation(turn)];
}
