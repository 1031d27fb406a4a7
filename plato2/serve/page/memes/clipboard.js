// Copying. Browsers give a page the clipboard only over HTTPS or from this machine.

import { t } from "../frame/language.js";
import { notify } from "../frame/notices.js";
import { mediaUrl } from "./pictures.js";

async function copy(write, done, otherWay) {
  try {
    await write();
    notify(done);
  } catch {
    notify(`${t("The browser could not copy that.")} ${otherWay}`, { failed: true });
  }
}

async function fetchPng(meme) {
  const response = await fetch(mediaUrl(meme, { format: "png", still: true }));
  if (!response.ok) throw new Error(response.statusText);
  return response.blob();
}

/** PNG is the only kind of image that every browser's clipboard takes. Safari needs the item made within the click. */
export const copyPicture = (meme) =>
  copy(
    () => navigator.clipboard.write([new ClipboardItem({ "image/png": fetchPng(meme) })]),
    meme.animated ? t("Copied as a still picture. Download keeps the animation.") : t("Copied"),
    t("Right-click the picture, or press and hold it."),
  );

export const copyText = (text, otherWay) => copy(() => navigator.clipboard.writeText(text), t("Copied"), otherWay);
