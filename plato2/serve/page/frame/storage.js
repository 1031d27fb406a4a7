// What the browser keeps for the page. Where storage is full or turned off, a value lasts until the next reload.

function slot(storage, name) {
  const key = `plato2 ${name} ${location.pathname}`; // one host may serve several libraries
  return {
    read() {
      try {
        return JSON.parse(window[storage].getItem(key));
      } catch {
        return null;
      }
    },
    write(value) {
      try {
        window[storage].removeItem(key); // or a full storage would bring back an older value
        window[storage].setItem(key, JSON.stringify(value));
      } catch {
        // The caller still has it.
      }
    },
  };
}

export const keptInBrowser = (name) => slot("localStorage", name);

/** It outlasts a reload, and goes with the tab. */
export const keptInTab = (name) => slot("sessionStorage", name);

/** The browser asks before a reload or a closed tab drops work, for as long as `unfinished` gives true. */
export const askBeforeUnload = (unfinished) =>
  window.addEventListener("beforeunload", (event) => unfinished() && event.preventDefault());
