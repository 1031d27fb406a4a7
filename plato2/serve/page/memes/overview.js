// What the library holds, and the menus that are filled from it.

import { call, library } from "../frame/api.js";
import { server } from "../frame/connection.js";
import { t } from "../frame/language.js";
import { labelName } from "./pictures.js";

const RETRY_MS = 3000;
const SORTED_BY_NAME_FROM = 20; // a long menu is searched by eye or by typing, and a short one by importance

const watchers = [];
let retry;

/** The answer of /v1/library, once there is one. */
export let overview = null;

export const watchOverview = (react) => watchers.push(react);

export async function loadOverview() {
  clearTimeout(retry);
  try {
    overview = await call("GET", "v1/library");
  } catch (error) {
    clearTimeout(retry);
    if (error.status !== 401) retry = setTimeout(loadOverview, RETRY_MS); // each 401 asks for the password again
    return;
  }
  for (const react of watchers) react();
}

/** Fills a filter's menu with every value in use. Its first option, which means "any", stays. */
export function offer(select, chosen = "") {
  const counts = new Map(Object.entries(overview?.facets[select.name] ?? {}).filter(([value]) => value));
  if (chosen && !counts.has(chosen)) counts.set(chosen, 0);
  const listed = JSON.stringify([...counts]);
  if (select.listed !== listed) {
    select.listed = listed;
    select.length = 1;
    const values = [...counts.keys()];
    if (values.length >= SORTED_BY_NAME_FROM) values.sort(new Intl.Collator(document.documentElement.lang).compare);
    for (const value of values) {
      const name = select.name === "label" ? labelName(value) : value;
      select.add(new Option(t("{name} ({count})", { name, count: counts.get(value) }), value));
    }
  }
  select.value = chosen;
  select.hidden = !counts.size && select !== document.activeElement;
}

/** The options of a menu that gives a label. */
export const labelOptions = (...others) =>
  [...new Set(["", "meme", "sticker", "non-meme", ...others])].map(
    (label) => new Option(label ? labelName(label) : t("No label"), label),
  );

library.addEventListener("change", loadOverview);
server.addEventListener("return", loadOverview);
