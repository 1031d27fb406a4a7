// The page's state lives in its address, as in #gallery?q=cat&tag=pets&at=120&open=ID, so that reload, Back and
// bookmarks work. Controls change the address, and views follow it.

const VIEWS = ["gallery", "label", "chat"];

const watchers = [];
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

/** A step that Back undoes. */
export function go(changes, dialogs = []) {
  if (linkTo(changes) === linkTo({})) return;
  history.pushState({ dialogs }, "", linkTo(changes));
  follow();
}

/** A change that adds no step to the history. */
export function amend(changes) {
  if (goingBack) return;
  history.replaceState(history.state, "", linkTo(changes));
  follow();
}

/** Opens a dialog, or a part of one, as a step of its own: Back then closes it. */
export const enter = (key, value) => go({ [key]: value }, [...(history.state?.dialogs ?? []), key]);

/** Closes what `enter` opened, along with the `inner` keys. After a bookmark there is no step to go back to. */
export function leave(key, ...inner) {
  if (goingBack || !address[key]) return;
  const dialogs = history.state?.dialogs ?? [];
  if (!dialogs.includes(key)) return amend(Object.fromEntries([key, ...inner].map((each) => [each, ""])));
  goingBack = true;
  history.go(dialogs.indexOf(key) - dialogs.length);
}

window.addEventListener("popstate", follow);
