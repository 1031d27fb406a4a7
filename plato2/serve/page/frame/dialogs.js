// What the dialogs share: the address says whether they are open, so every way to close one asks the address.

import { $, composing, focusView } from "./dom.js";

/** `close` is for the close button and the backdrop. `stepBack` is for Escape and a phone's Back gesture. */
export function closeBy(dialog, close, stepBack = close) {
  dialog.querySelector(".close").onclick = close;
  dialog.onpointerdown = ({ target }) => (dialog.onclick = target === dialog ? stepBack : null);
  dialog.addEventListener("keydown", (event) => {
    if (event.key === "Escape" || (event.key === "Enter" && composing(event))) event.preventDefault();
    if (event.key === "Escape" && !composing(event)) stepBack();
  });
  dialog.oncancel = (event) => {
    event.preventDefault();
    (event.cancelable ? stepBack : close)();
  };
}

export function setOpen(dialog, open) {
  const changing = dialog.open !== open;
  if (changing && open) dialog.showModal();
  else if (changing) dialog.close();
  // All else is inert while a dialog is open, so the server's state and the notices move into it.
  const top = $("dialog[open]") ?? document.body;
  if ($("#reports").parentNode !== top) top.append($("#reports"));
  if (changing && (document.activeElement === document.body || !document.activeElement.checkVisibility())) focusView();
}
