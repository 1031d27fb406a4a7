// The chat's settings, which the browser remembers.

import { $, $$ } from "../frame/dom.js";
import { percent } from "../frame/language.js";
import { keptInBrowser } from "../frame/storage.js";
import { offer, overview, watchOverview } from "../memes/overview.js";

const kept = keptInBrowser("chat");
const settings = kept.read() ?? {};

function change(changes) {
  kept.write(Object.assign(settings, changes));
  show();
}

function show() {
  const rate = settings.send_rate ?? overview?.send_rate;
  if (rate !== undefined) {
    $("#rate").value = rate;
    $("#rate-shown").textContent = $("#rate").ariaValueText = percent(rate);
  }
  offer($("#chat-collection"), settings.collection);
  offer($("#chat-tag"), settings.tag);
  $("#allow-serious").checked = Boolean(settings.allow_serious);
  for (const box of $$("#allowed input")) box.checked = Boolean(settings.allow?.includes(box.value));
  $("#say").elements.speaker.value = settings.speaker ?? "user";
  $("#message").placeholder = $("#speakers :checked ~ [hidden]").textContent;
  $("#side-chat").ariaPressed = !settings.folded;
  document.body.classList.toggle("side-chat", !settings.folded);
}

/** The options of a request. One that is not set is left to the server. */
export const requestOptions = () => ({
  send_rate: settings.send_rate,
  collection: settings.collection || undefined,
  tag: settings.tag || undefined,
  allow: settings.allow?.length ? settings.allow : undefined,
  allow_serious: settings.allow_serious || undefined,
});

$("#rate").oninput = ({ target }) => change({ send_rate: Number(target.value) });
$("#chat-collection").onchange = ({ target }) => change({ collection: target.value });
$("#chat-tag").onchange = ({ target }) => change({ tag: target.value });
$("#allow-serious").onchange = ({ target }) => change({ allow_serious: target.checked });
$("#allowed").onchange = () => change({ allow: $$("#allowed :checked").map((box) => box.value) });
$("#speakers").onchange = ({ target }) => change({ speaker: target.value });
$("#side-chat").onclick = () => change({ folded: !settings.folded });
watchOverview(show);
show();
