// Adding images and packs: chosen, dropped or pasted. An upload never changes what is on view.

import { address, enter, go } from "../frame/address.js";
import { call, changed } from "../frame/api.js";
import { $, inField } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { examples } from "../gallery/listings.js";
import { notify } from "../frame/notices.js";
import { EVERYTHING, searchByImage } from "../gallery/search.js";

const FAILURES_LISTED = 5;

const waiting = [];

async function upload(files) {
  const running = waiting.length > 0;
  waiting.push(...files);
  if (running || !waiting.length) return;
  const [kept, failures] = [[], []];
  for (const [index, file] of waiting.entries()) {
    notify(t("Reading {number} of {count}…", { number: index + 1, count: waiting.length }), {
      topic: "upload",
      lasting: true,
    });
    try {
      const { results, skipped } = await call("POST", "v1/memes", { file });
      kept.push(...results);
      failures.push(...skipped.map(({ file_name, detail }) => `${file_name}: ${detail}`));
    } catch (error) {
      failures.push(`${file.name}: ${error.message.replace(/^file: /, "")}`);
    }
  }
  waiting.length = 0;
  report(kept, failures);
  if (kept.length) changed();
}

function report(kept, failures) {
  const counted = (outcome) => ({ count: kept.filter((meme) => meme.outcome === outcome).length });
  const [added, restored, known] = ["new", "restored", "known"].map(counted);
  const summary = [
    added.count && t("Added {count} image(s)", added),
    restored.count && t("Restored {count} image(s)", restored),
    known.count && t("{count} image(s) already in the library", known),
    failures.length && t("{count} file(s) could not be added", { count: failures.length }),
  ];
  const lines = [summary.filter(Boolean).join(" · "), ...failures.slice(0, FAILURES_LISTED)];
  if (failures.length > FAILURES_LISTED) lines.push("…");
  let run;
  if (kept.length === 1) run = () => enter("open", kept[0].id);
  else if (added.count) run = () => go({ ...EVERYTHING, view: "gallery", open: "", edit: "" });
  notify(lines.join("\n"), { topic: "upload", failed: failures.length > 0, action: run && { name: t("Show"), run } });
}

$("#add").onclick = () => $("#add-files").click();
$("#add-files").onchange = ({ target }) => {
  upload([...target.files]);
  target.value = "";
};
$("#add-example").onclick = () => upload([examples.get(address.example)]);

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
document.ondragover = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("#drop").hidden = false;
};
document.ondragleave = (event) => {
  if (!event.relatedTarget) $("#drop").hidden = true;
};
document.ondrop = (event) => {
  $("#drop").hidden = true;
  if (!hasFiles(event)) return;
  event.preventDefault();
  upload([...event.dataTransfer.files]);
};
document.onpaste = (event) => {
  const { files, types } = event.clipboardData;
  // Word processors copy a picture of the text along with it.
  const isText = inField(event) && types.includes("text/plain") && types.includes("text/html");
  if (!files.length || isText) return;
  event.preventDefault();
  if (event.target === $("#query") && files.length === 1) searchByImage(files[0]);
  else upload([...files]);
};
