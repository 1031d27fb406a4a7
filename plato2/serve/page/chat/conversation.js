// The conversation, as a list of turns from which every request and all that is shown are derived. A turn has:
//   speaker, text   "user", "assistant" or "intent", and what was typed
//   options         the settings at that time
//   path, response  the route and its answer, once there is one; or else an `error`, or neither while it waits
//   picked          the id of the runner-up that the person chose
//   ratings         by id: the `rating` that the server holds, and the `messages` that it was given with

import { call } from "../frame/api.js";
import { keptInTab } from "../frame/storage.js";
import { overview } from "../memes/overview.js";

const MOST_MESSAGES = 500; // the server's limit
const MOST_TURNS = 300;

const kept = keptInTab("conversation");

export const turns = kept.read() ?? [];

export function keep() {
  kept.write(turns.slice(-MOST_TURNS));
}

/** The meme that goes with a turn, if any. */
export const chosenIn = ({ response: { results, send }, picked }) =>
  results.find(({ id }) => id === picked) ?? (send ? results[0] : undefined);

const intentOf = ({ speaker, text }) => (speaker === "intent" ? text : undefined);
const said = ({ speaker, text }) => (speaker === "intent" ? [] : [{ role: speaker, content: text }]);
const replied = ({ response }) => (response.reply ? [{ role: "assistant", content: response.reply }] : []);

function messagesOf(turn) {
  const [messages, meme] = [[...said(turn), ...replied(turn)], chosenIn(turn)];
  if (!meme) return messages;
  // The meme goes with the bot's own words, or else in a message by itself.
  const carrier = messages.at(-1)?.role === "assistant" ? messages.pop() : { role: "assistant", content: "" };
  return [...messages, { ...carrier, meme: meme.id, emotion: turn.response.emotion ?? undefined }];
}

function messagesUpTo(turn, ...more) {
  const earlier = turns.slice(0, turns.indexOf(turn)).filter(({ response }) => response);
  return [...earlier.flatMap(messagesOf), ...said(turn), ...more].slice(-MOST_MESSAGES);
}

export const requestOf = (turn) => ({ messages: messagesUpTo(turn), intent: intentOf(turn), ...turn.options });

export async function ask(turn) {
  turn.path = turn.speaker === "user" && overview?.models.includes("responder") ? "v1/chat" : "v1/suggest";
  try {
    turn.response = await call("POST", turn.path, { json: requestOf(turn) });
  } catch (error) {
    turn.error = error.message;
  }
  keep();
}

export const ratingOf = (turn, id) => turn.ratings[id]?.rating ?? 0;

/** A rating of 0 withdraws the former one. */
export async function rate(turn, id, rating) {
  if (rating === ratingOf(turn, id)) return;
  // The server knows a rating by its messages, and an earlier turn's meme may have been changed since.
  const messages = turn.ratings[id]?.messages ?? messagesUpTo(turn, ...replied(turn));
  await call("POST", "v1/feedback", { json: { messages, intent: intentOf(turn), meme: id, rating } });
  if (rating) turn.ratings[id] = { rating, messages };
  else delete turn.ratings[id];
  keep();
}

/** Makes a runner-up the turn's meme, or with no `id` the server's own choice. Only that one keeps a thumb up. */
export async function pick(turn, id) {
  for (const other of Object.keys(turn.ratings))
    if (other !== id && ratingOf(turn, other) > 0) await rate(turn, other, 0);
  if (id) await rate(turn, id, 1);
  turn.picked = id;
  keep();
}
