// The view in which a person tries the chat. Messages are answered one by one, in the order of their typing.

import { $, composing, make, showState } from "../frame/dom.js";
import { percent, t } from "../frame/language.js";
import { keptInTab } from "../frame/storage.js";
import { watchOverview } from "../memes/overview.js";
import { answerTo } from "./answer.js";
import { ask, keep, turns } from "./conversation.js";
import { requestOptions } from "./settings.js";

const [log, box] = [$("#log"), $("#message")];
const draft = keptInTab("message");
const drawn = new Map(); // by turn: its bubble and its answer
let asking = false;

function draw(turn) {
  const { speaker, text, response, error } = turn;
  if (!drawn.has(turn)) {
    const caption = speaker === "intent" && make("small", {}, t("Intent"));
    drawn.set(turn, [
      make("p", { className: `bubble ${speaker}` }, caption, text),
      make("div", { className: "answer" }),
    ]);
    log.querySelector(".state")?.remove();
    log.append(...drawn.get(turn));
  }
  const [bubble, answer] = drawn.get(turn);
  bubble.classList.toggle("unsent", Boolean(error));
  answer.ariaBusy = !response && !error;
  if (response) answer.replaceChildren(...answerTo(turn));
  else if (error) {
    const retry = make("button", { onclick: () => say(speaker, text) }, t("Try again"));
    answer.replaceChildren(make("p", { className: "error", role: "alert" }, error), retry);
  } else answer.replaceChildren(make("p", { className: "hint" }, t("Thinking…")));
  showRateReached();
  log.scrollTop = log.scrollHeight;
}

function drawAll() {
  drawn.clear();
  log.replaceChildren(make("div", { className: "state" }));
  const hint = t("Each message gets the meme that fits, or the reason for none.");
  showState(log.firstChild, t("Try a conversation"), hint);
  showRateReached();
  turns.forEach(draw);
}

function showRateReached() {
  const answered = turns.filter(({ speaker, response }) => response && speaker !== "intent");
  const [asked, sent] = [answered.length, answered.filter(({ response }) => response.send).length];
  const reached = asked && t("Sent {sent} of {asked} ({rate})", { sent, asked, rate: percent(sent / asked) });
  $("#rate-reached").textContent = reached || "";
}

async function answerWaiting() {
  if (asking) return;
  asking = true;
  for (let turn; (turn = turns.find(({ response, error }) => !response && !error));) {
    await ask(turn);
    if (!turns.includes(turn)) continue; // a new chat has begun
    if (turn.error && turn === turns.at(-1)) box.value ||= turn.text;
    draw(turn);
  }
  asking = false;
}

/** A message that failed stays in the log until it is said again. */
function say(speaker, text) {
  const failed = turns.findIndex((turn) => turn.error && turn.text === text);
  if (failed >= 0) for (const part of drawn.get(turns.splice(failed, 1)[0])) part.remove();
  if (box.value.trim() === text) draft.write((box.value = ""));
  if (document.activeElement === document.body) box.focus();
  turns.push({ speaker, text, options: requestOptions(), ratings: {} });
  keep();
  draw(turns.at(-1));
  answerWaiting();
}

$("#say").onsubmit = (event) => {
  event.preventDefault();
  if (box.value.trim()) say($("#say").elements.speaker.value, box.value.trim());
};
box.onkeydown = (event) => {
  if (event.key === "Enter" && composing(event)) event.preventDefault();
};
box.oninput = () => draft.write(box.value);
$("#restart").onclick = () => {
  turns.length = 0;
  keep();
  drawAll();
};

box.value = draft.read() ?? "";
drawAll();
watchOverview(answerWaiting); // after a reload, once it is known which models there are
// A log that is hidden cannot be scrolled.
new IntersectionObserver(() => (log.scrollTop = log.scrollHeight)).observe(log);
