// The conversation. It lives in this page alone: each request carries the latest messages.

import { call } from "../frame/api.js";
import { answerTo } from "./answer.js";
import { requestOptions } from "./settings.js";
import { $, composing, make, showState } from "../frame/dom.js";
import { percent, t } from "../frame/language.js";
import { overview } from "../memes/overview.js";

const HISTORY = 40;

const log = $("#log");
let conversation;

function restart() {
  conversation = { messages: [], asked: 0, sent: 0 };
  log.replaceChildren(make("div", { className: "state" }));
  showState(
    log.firstChild,
    t("Try a conversation"),
    t("Each message gets the meme that fits, or the reason for none."),
  );
  showRateReached();
}

function showRateReached() {
  const { asked, sent } = conversation;
  $("#rate-reached").textContent = asked
    ? t("Sent {sent} of {asked} ({rate})", { sent, asked, rate: percent(sent / asked) })
    : "";
}

/** Asks the server, and adds the turn to the conversation. `speaker` is "user", "assistant" or "intent". */
async function takeTurn(within, speaker, text) {
  const intent = speaker === "intent" ? text : undefined;
  const said = intent ? [] : [{ role: speaker, content: text }];
  const path = speaker === "user" && overview?.models.includes("responder") ? "v1/chat" : "v1/suggest";
  const request = structuredClone({
    messages: [...within.messages, ...said].slice(-HISTORY),
    intent,
    ...requestOptions(),
  });
  const response = await call("POST", path, { json: request });

  const reply = response.reply ? [{ role: "assistant", content: response.reply }] : [];
  // The meme goes with the bot's own words, or else in a message by itself.
  const carrier = reply[0] ?? (speaker === "assistant" ? said[0] : { role: "assistant", content: "" });
  const attach = (meme) => Object.assign(carrier, { meme: meme.id, emotion: response.emotion ?? undefined });
  const suited = structuredClone([...request.messages, ...(intent ? [{ role: "assistant", content: intent }] : reply)]);
  within.messages.push(...new Set([...said, ...reply, ...(response.send ? [attach(response.results[0])] : [])]));
  if (!intent) {
    within.asked += 1;
    within.sent += Number(response.send);
  }
  return { path, request, response, suited, attach };
}

async function say(speaker, text) {
  const caption = speaker === "intent" && make("small", {}, t("Intent"));
  const said = make("p", { className: `bubble ${speaker}` }, caption, text);
  const answer = make(
    "div",
    { className: "answer", ariaBusy: "true" },
    make("p", { className: "hint" }, t("Thinking…")),
  );
  for (const stale of log.querySelectorAll(".state, .unsent")) stale.remove();
  log.append(said, answer);
  log.scrollTop = log.scrollHeight;
  try {
    answer.replaceChildren(...answerTo(await takeTurn(conversation, speaker, text)));
    showRateReached();
  } catch (error) {
    answer.replaceChildren(make("p", { className: "error", role: "alert" }, error.message));
    for (const part of [said, answer]) part.classList.add("unsent");
    $("#message").value ||= text;
  }
  answer.ariaBusy = "false";
  log.scrollTop = log.scrollHeight;
}

$("#say").onsubmit = (event) => {
  event.preventDefault();
  const text = $("#message").value.trim();
  if (!text || log.lastChild.ariaBusy === "true") return;
  $("#message").value = "";
  say($("#say").elements.speaker.value, text);
};
$("#message").onkeydown = (event) => {
  if (event.key === "Enter" && composing(event)) event.preventDefault();
};
$("#restart").onclick = restart;
restart();
