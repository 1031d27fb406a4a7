// The page's state lives in its address, as in #gallery?q=cat&tag=pets&at=120&open=ID, so that reload, Back and
// bookmarks work. Controls change the address, and views follow it.

const VIEWS = ["gallery", "label", "approve", "chat", "chats"];

const watchers = [];
const guards = [];
let goingBack = false;

export let address = read();

function read() {
  const [view, ...query] = location.hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query.join("?"))), view: VIEWS.includes(view) ? view : "gallery" };
}

function follow() {
  goingBack = false;
  address = read();
  for (const watcher of watchers) watcher();
}

/** The address with some changes. An empty value drops its key. */
export function linkTo(changes) {
  const { view, ...rest } = { ...address, ...changes };
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  return `#${view}${query && "?"}${query}`;
}

/** Calls `react` now, and whenever one of the keys changes. */
export function watch(keys, react) {
  let seen;
  const watcher = () => {
    const values = JSON.stringify(keys.map((key) => address[key]));
    if (values === seen) return;
    seen = values;
    react();
  };
  watchers.push(watcher);
  watcher();
}

/** `allow` is asked before any of the keys changes, and can refuse. */
export const guard = (keys, allow) => guards.push({ keys, allow });

const allowed = (next) =>
  guards.every(({ keys, allow }) => keys.every((key) => (next[key] || "") === (address[key] || "")) || allow());

/** A step that Back undoes. */
export function go(changes, dialogs = []) {
  if (linkTo(changes) === linkTo({}) || !allowed({ ...address, ...changes })) return;
  history.pushState({ dialogs }, "", linkTo(changes));
  follow();
}

/** A change that adds no step to the history. */
export function amend(changes) {
  if (goingBack || !allowed({ ...address, ...changes })) return;
  history.replaceState(history.state, "", linkTo(changes));
  follow();
}

/** Opens a dialog, or a part of one, as a step of its own: Back then closes it. */
export const enter = (key, value) => go({ [key]: value }, [...(history.state?.dialogs ?? []), key]);

/** Closes what `enter` opened, along with the `inner` keys. After a bookmark there is no step to go back to. */
export function leave(key, ...inner) {
  if (goingBack || !address[key]) return;
  const dialogs = history.state?.dialogs ?? [];
  const closed = Object.fromEntries([key, ...inner].map((each) => [each, ""]));
  if (!dialogs.includes(key)) return amend(closed);
  if (!allowed({ ...address, ...closed })) return;
  goingBack = true;
  history.go(dialogs.indexOf(key) - dialogs.length);
}

// The browser's own Back cannot be refused, only made good.
window.addEventListener("popstate", () =>
  goingBack || allowed(read()) ? follow() : history.pushState(null, "", linkTo({})),
);
