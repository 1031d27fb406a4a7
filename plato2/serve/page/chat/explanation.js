// Why the chat answered as it did, and the request that gives that answer.

import { copyText } from "../memes/clipboard.js";
import { urlOf } from "../frame/connection.js";
import { make } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { nameOf } from "../memes/names.js";
import { thumbnail } from "../memes/pictures.js";
import { requestOf } from "./conversation.js";

// A ranker may bring others, which go by their own names.
const SIGNALS = {
  base: t("Starting point"),
  acts: t("Does what is called for"),
  topic: t("Same topic"),
  language: t("Other language"),
  caption: t("Caption length"),
  variety: t("Variety"),
  popularity: t("Often chosen"),
  context: t("Chosen in such talk"),
  feedback: t("Ratings"),
  intent: t("Fits the intent"),
  ranker: t("The ranker"),
};

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

/** For a POSIX shell. A server that has no token ignores the header. */
const curlOf = (turn) =>
  [
    `curl ${quoted(urlOf(turn.path))}`,
    `-H "Authorization: Bearer $PLATO2_TOKEN"`,
    "-H 'Content-Type: application/json'",
    `-d ${quoted(JSON.stringify(requestOf(turn)))}`,
  ].join(" \\\n  ");

/** A row for each signal, and a column for each meme. */
function signalTable(memes) {
  const names = [...new Set(memes.flatMap((meme) => Object.keys(meme.signals)))];
  const cell = (value = 0) =>
    make("td", { className: value < -0.005 ? "against" : "" }, value.toFixed(2).replace("-0.00", "0.00"));
  const row = (name, valueOf) =>
    make("tr", {}, make("th", { scope: "row" }, name), ...memes.map((meme) => cell(valueOf(meme))));
  const heads = memes.map((meme) => make("th", { scope: "col", title: nameOf(meme) }, thumbnail(meme, nameOf(meme))));
  return make(
    "table",
    {},
    make("thead", {}, make("tr", {}, make("td"), ...heads)),
    make(
      "tbody",
      {},
      ...names.map((name) => row(SIGNALS[name] ?? name.replaceAll("_", " "), (meme) => meme.signals[name])),
    ),
    make(
      "tfoot",
      {},
      row(t("Score, in log odds"), (meme) => meme.score),
    ),
  );
}

export function explanation(turn) {
  const { results, send, serious } = turn.response;
  const curl = curlOf(turn);
  return make(
    "details",
    { ontoggle: ({ target }) => target.open && target.scrollIntoView({ block: "nearest" }) },
    make("summary", {}, send ? t("Why this one?") : t("Why not?")),
    serious && make("p", { className: "hint" }, t("The conversation seems serious.")),
    results.length && signalTable(results),
    make("pre", { tabIndex: 0 }, curl),
    make("button", { onclick: () => copyText(curl, t("Select the command and copy it.")) }, t("Copy as curl")),
  );
}
