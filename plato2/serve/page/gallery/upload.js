// Adding images, packs and folders: chosen, dropped or pasted. An upload never changes what is on view.

import { address, enter, go } from "../frame/address.js";
import { call, changed } from "../frame/api.js";
import { $, inField } from "../frame/dom.js";
import { t } from "../frame/language.js";
import { notify, notifyFailure } from "../frame/notices.js";
import { askBeforeUnload } from "../frame/storage.js";
import { remember } from "../frame/undo.js";
import { change, patches, restoring } from "../memes/changes.js";
import { examples } from "./listings.js";
import { EVERYTHING, searchByImage } from "./search.js";

const waiting = [];

async function upload(files) {
  const running = waiting.length > 0;
  waiting.push(...files);
  if (running || !waiting.length) return;
  const [kept, failures, retriable] = [[], [], []];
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
      if (!error.status || error.status >= 500) retriable.push(file);
    }
  }
  waiting.length = 0;
  report(kept, failures, retriable);
  if (kept.length) changed();
}

function report(kept, failures, retriable) {
  const idsOf = (outcome) => kept.filter((meme) => meme.outcome === outcome).map((meme) => meme.id);
  const [added, removed, known] = ["new", "removed", "known"].map(idsOf);
  const text = added.length && t("Added {count} image(s)", { count: added.length });
  if (text) remember({ text, requests: patches(added, { removed: true }) });
  const summary = [
    text,
    known.length && t("{count} image(s) already in the library", { count: known.length }),
    removed.length && t("{count} image(s) that you had removed", { count: removed.length }),
    failures.length && t("{count} file(s) could not be added", { count: failures.length }),
  ];
  notify([summary.filter(Boolean).join(" · "), ...failures].join("\n"), {
    topic: "upload",
    failed: failures.length > 0,
    actions: [
      (kept.length === 1 || added.length) && { name: t("Show"), run: () => show(kept) },
      removed.length && { name: t("Restore"), run: () => change(() => restoring(removed)) },
      retriable.length && { name: t("Try again"), run: () => upload(retriable) },
    ],
  });
}

function show(kept) {
  if (kept.length > 1) go({ ...EVERYTHING, view: "gallery", open: "", edit: "", change: "" });
  else if (address.open || address.change) go({ open: kept[0].id, edit: "", change: "" });
  else enter("open", kept[0].id);
}

/** The files of a dropped file or folder, but for hidden ones. */
async function filesIn(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  for (let batch; batch?.length !== 0;) {
    batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    for (const inner of batch) if (!inner.name.startsWith(".")) files.push(...(await filesIn(inner)));
  }
  return files;
}

askBeforeUnload(() => waiting.length > 0);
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
  const entries = [...event.dataTransfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) return upload([...event.dataTransfer.files]);
  Promise.all(entries.map(filesIn)).then((files) => upload(files.flat()), notifyFailure);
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
