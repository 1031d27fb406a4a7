// Building the page. Strings only ever become text nodes and properties, never markup.

import { t } from "./language.js";

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

/** A button that shows one of base.css's icons. */
export const iconButton = (icon, name, onclick) =>
  make("button", { type: "button", className: `icon ${icon}`, ariaLabel: name, title: name, onclick });

/** Fills a place that stands in for content, or hides it when given no heading. */
export function showState(place, heading, detail, action) {
  keepingFocus(() => {
    place.hidden = !heading;
    place.role = "status";
    place.replaceChildren(make("h2", {}, heading), make("p", {}, detail));
    if (action) place.append(make("button", { onclick: () => action.run() }, action.name));
  });
}

export function showFailure(place, error, retry) {
  showState(place, t("That did not work"), error.message, { name: t("Try again"), run: retry });
  place.role = "alert";
}

/** Makes a change that may hide or remove the focused control. The focus then goes to the nearest thing in view. */
export function keepingFocus(change) {
  const focused = document.activeElement;
  change();
  if (!focused.checkVisibility()) focusView();
}

export function focusView() {
  const places = ["dialog[open] .close", ".card[tabindex='0']", `#${document.body.dataset.view}`];
  places
    .map($)
    .find((place) => place?.checkVisibility())
    ?.focus({ preventScroll: true });
}

/** Safari reports the key that confirms an input method's choice only by this code. */
export const composing = (event) => event.isComposing || event.keyCode === 229;

/** Whether a key or a paste is meant for a field, and so is no shortcut. A closed menu swallows none. */
export const inField = (event) =>
  event.target.matches("textarea, input:not([type=checkbox], [type=radio], [type=range])");

/** A key's name, such as "Delete", "s" or "Control+z". Command counts as Control, and Caps Lock for nothing. */
export function pressed({ key = "", ctrlKey, metaKey, altKey, shiftKey }) {
  const held = [(ctrlKey || metaKey) && "Control", altKey && "Alt", (ctrlKey || metaKey) && shiftKey && "Shift"];
  return [...held.filter(Boolean), key.length === 1 ? key.toLowerCase() : key].join("+");
}

// The first click of a double click may put something else under the pointer, and the second is not meant for that.
let firstClicked;
document.addEventListener(
  "click",
  (event) => {
    const control = event.target.closest("label") ?? event.target.closest("button, a") ?? event.target;
    if (event.detail === 1) firstClicked = control;
    if (event.detail !== 2 || control === firstClicked) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
