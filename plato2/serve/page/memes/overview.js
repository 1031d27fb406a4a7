// What the library holds, and the menus that are filled from it.

import { call, library } from "../frame/api.js";
import { t } from "../frame/language.js";
import { valueName } from "./names.js";

const RETRY_MS = 3000;
const SORTED_BY_NAME_FROM = 20; // a long menu is searched by eye or by typing, and a short one by importance

const watchers = [];
let retry;
let loading = new AbortController();

/** The answer of /v1/library and the number of `chats`, once they have come. */
export let overview = null;

export const watchOverview = (react) => watchers.push(react);

export async function loadOverview() {
  clearTimeout(retry);
  loading.abort();
  const { signal } = (loading = new AbortController());
  try {
    const [held, chats] = await Promise.all([
      call("GET", "v1/library", { signal }),
      call("GET", "v1/chats", { query: { k: 1 }, signal }),
    ]);
    overview = { ...held, chats: chats.total };
  } catch (error) {
    if (signal.aborted) return;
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
    const choices = [...counts].map(([value, count]) => ({ value, count, name: valueName(select.name, value) }));
    const { compare } = new Intl.Collator(document.documentElement.lang);
    if (choices.length >= SORTED_BY_NAME_FROM) choices.sort((one, other) => compare(one.name, other.name));
    for (const choice of choices) select.add(new Option(t("{name} ({count})", choice), choice.value));
  }
  select.value = chosen;
  select.hidden = !counts.size && select !== document.activeElement;
}

library.addEventListener("change", loadOverview);
