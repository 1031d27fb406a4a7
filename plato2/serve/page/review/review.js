// Going through images one key at a time. A key counts only for an image that has been seen.
// The server is asked for each next image and for the counts, so they hold whatever else has changed.

import { address, go, watch } from "../frame/address.js";
import { call, changed, library, memePath } from "../frame/api.js";
import { awaited } from "../frame/connection.js";
import { $, inField, pressed, showFailure, showState } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { notifyFailure } from "../frame/notices.js";
import { canUndo, inTurn, remember, reportUndoIn, undo, undoing } from "../frame/undo.js";
import { shortNameOf } from "../memes/names.js";
import { offer, watchOverview } from "../memes/overview.js";
import { fullPicture } from "../memes/pictures.js";

const MOST_RESULTS = 500;
const SEEN_MS = 300; // a key that comes sooner after a picture appears was meant for the picture before

/**
 * Runs the view of that name, whose menu is the address's `menuKey`.
 *   next(k)                gives the first `k` images that wait, as `results`, and their `total`
 *   showCounts(page)       is given that answer
 *   caption(meme)          fills the picture's caption
 *   verdict(button, name)  gives a button's `change`, the `text` that tells of it, and whether the image `stays`
 *   finished               a heading and a hint for when nothing waits
 */
export function review({ view, menuKey, next, showCounts, caption, verdict, finished }) {
  const part = (selector) => $(`#${view} ${selector}`);
  const [state, figure, menu] = [".state", "figure", "select"].map(part);
  const buttons = [...$(`#${view}`).querySelectorAll("[aria-keyshortcuts]")];
  const skipped = new Set();
  const isOwn = (step) => step.view === view;
  const report = (text) => (part(".last-action").textContent = text);
  let meme;
  let stage = "busy"; // then "seen", "broken" if the picture failed to load, or "empty"
  let asked = 0; // counts the calls of `showNext`, of which only the latest may show anything

  function setStage(reached) {
    stage = reached;
    // Not `disabled`, which would drop the focus.
    for (const button of buttons) button.ariaDisabled = stage !== "seen";
    part(".skip").ariaDisabled = !["seen", "broken"].includes(stage);
    part(".undo").ariaDisabled = stage !== "busy" && !canUndo(isOwn);
  }

  /** Shows the `wanted` meme, or else the first that waits. */
  async function showNext(wanted) {
    const turn = ++asked;
    setStage("busy");
    if (figure.hidden) showState(state, t("Loading…"));
    try {
      const page = await next(Math.min(skipped.size + 1, MOST_RESULTS));
      if (turn !== asked) return;
      meme = wanted ?? page.results.find(({ id }) => !skipped.has(id));
      figure.hidden = !meme;
      showCounts(page);
      if (meme) showPicture(turn);
      else showEnd(page);
    } catch (error) {
      if (turn !== asked) return;
      figure.hidden = true;
      showFailure(state, error, start);
      setStage("empty");
    }
  }

  function showPicture(turn) {
    showState(state);
    caption(meme);
    const picture = fullPicture(meme);
    part("figure > div").replaceChildren(picture);
    const reach = (reached) => turn === asked && setStage(reached);
    picture.firstChild.addEventListener("load", () => setTimeout(reach, SEEN_MS, "seen"));
    picture.firstChild.addEventListener("error", () => setTimeout(reach, SEEN_MS, "broken"));
    awaited(picture.firstChild.decode()).catch(() => {}); // so that a picture that never comes is reported
  }

  function showEnd({ results, total: count }) {
    setStage("empty");
    if (!count) return showState(state, ...finished);
    const run = () => {
      skipped.clear();
      start();
    };
    const heading = results.length ? t("You skipped the rest") : t("Someone else is working on the rest");
    showState(state, heading, t("{count} image(s) still waiting.", { count }), {
      name: t("Go through them again"),
      run,
    });
  }

  function skip() {
    const [{ id }, name] = [meme, shortNameOf(meme)];
    const text = t("Skipped “{name}”", { name });
    skipped.add(id);
    remember({ text, requests: [], view, id, name });
    report(text);
    showNext();
  }

  function decide(button) {
    const [{ id }, name] = [meme, shortNameOf(meme)];
    const { change, text, stays } = verdict(button, name);
    setStage("busy");
    inTurn(async () => {
      try {
        const answer = await (change.removed
          ? call("PATCH", "v1/memes", { json: { ...change, ids: [id] } })
          : call("PATCH", memePath(id), { json: change }));
        if (answer.undo) remember({ text, requests: undoing(answer), view, id, name });
        report(text);
        changed();
        if (!stays) return void showNext();
        caption((meme = answer));
        setStage("seen");
      } catch (error) {
        if (error.status === 404) report(t("“{name}” has been removed.", { name }));
        else if (error.status === 409) report(t("“{name}” was labelled elsewhere, and keeps that label.", { name }));
        else notifyFailure(error);
        showNext();
      }
    });
  }

  reportUndoIn(view, async ({ id, name }, changedSince) => {
    asked += 1;
    setStage("busy");
    skipped.delete(id);
    const undone = await call("GET", memePath(id), { query: { removed: true } }).catch(() => undefined);
    if (undone?.removed) report(t("“{name}” has been removed.", { name }));
    else if (changedSince) report(t("“{name}” was changed elsewhere, and stays as it is.", { name }));
    else report(t("Undone: “{name}”", { name }));
    showNext(undone?.removed || changedSince ? undefined : undone);
  });

  const start = () => address.view === view && showNext();

  for (const button of buttons) button.onclick = () => button.ariaDisabled === "false" && decide(button);
  part(".skip").onclick = ({ currentTarget }) => currentTarget.ariaDisabled === "false" && skip();
  part(".undo").onclick = () => undo(isOwn);
  document.addEventListener("keydown", (event) => {
    if (address.view !== view || inField(event) || $("dialog[open]")) return;
    const button = buttons.find((each) => each.ariaKeyShortcuts === pressed(event));
    if (button) event.preventDefault(); // or a menu that has the focus would take the key too
    if (!event.repeat) button?.click();
  });

  const showMenu = () => offer(menu, address[menuKey]);
  menu.onchange = () => go({ [menuKey]: menu.value });
  watchOverview(showMenu);
  watch([menuKey], showMenu);
  watch(["view", menuKey], start);
  library.addEventListener("change", () => stage === "empty" && start());
}
