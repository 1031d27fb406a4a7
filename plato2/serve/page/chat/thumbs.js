// A thumb up and a thumb down. Pressing the one that is pressed withdraws the rating.

import { iconButton } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { notify } from "../frame/notices.js";
import { shortNameOf } from "../memes/names.js";

/** `rate` is given 1, -1 or 0. */
export const thumbs = (held, rate) =>
  [
    ["up", t("It suits"), 1],
    ["down", t("It does not suit"), -1],
  ].map(([icon, name, rating]) =>
    Object.assign(
      iconButton(icon, name, ({ detail }) => detail < 2 && void rate(held === rating ? 0 : rating)),
      { ariaPressed: held === rating },
    ),
  );

export function notifyRated(meme, rating) {
  const name = shortNameOf(meme);
  if (rating > 0) notify(t("Learnt that “{name}” suits this turn", { name }));
  else if (rating < 0) notify(t("Learnt that “{name}” does not suit this turn", { name }));
  else notify(t("Withdrew the rating of “{name}”", { name }));
}
