// The memes that the address asks for. A listing has:
//   ids        every id, in order. They are taken once, so that others' changes shift nothing between two pages
//   places     each id's index
//   memes      an array in the same order, with holes where they have not been loaded
//   load       fills the holes between two places
//   sections   [{ heading, count }]
//   groups     the ids of each group of duplicates, the best copy first
//   wanted     the ids that "Select all" takes
//   summary    a line about it
//   nothing    a heading and a hint, if nothing was found

import { address } from "../frame/address.js";
import { call, changed, memePath } from "../frame/api.js";
import { t } from "../frame/language.js";

const PAGE = 100;
const MOST_RESULTS = 500;
const MOST_FILLER = 36;

export const FILTERS = ["collection", "label", "tag", "act", "content_rating", "account"];
export const LISTING_KEYS = ["q", "like", "example", "show", "order", ...FILTERS];

/** Files to search by. An address cannot hold one, so it holds a key to this map. */
export const examples = new Map();

/** Whether the address asks for a ranking, and not for a part of the library in order. */
export const searching = () => Boolean(address.q?.trim() || address.like || examples.has(address.example));

export function fetchListing(signal) {
  const query = Object.fromEntries(FILTERS.map((name) => [name, address[name]]));
  query.textless = address.show === "textless";
  query.removed = address.show === "removed";
  if (searching()) return ranked({ ...query, k: MOST_RESULTS }, signal);
  return address.show === "duplicates" ? duplicates(query, signal) : browsed(query, signal);
}

const idsOf = (memes) => memes.map((meme) => meme.id);

export function listingOf(memes, { ids = idsOf(memes), ...rest } = {}) {
  const places = new Map(ids.map((id, place) => [id, place]));
  const sections = [{ count: ids.length }];
  return { ids, places, memes, load: async () => {}, sections, groups: [], wanted: ids, summary: "", ...rest };
}

async function ranked(query, signal) {
  const { q, like, example } = address;
  let asked;
  if (examples.has(example)) asked = call("POST", "v1/search/image", { query, file: examples.get(example), signal });
  else if (like) asked = call("GET", `${memePath(like)}/similar`, { query, signal });
  else asked = call("GET", "v1/search", { query: { ...query, q }, signal });
  const { results } = await asked;
  const matches = results.filter((meme) => meme.match);
  const filler = results.filter((meme) => !meme.match).slice(0, MOST_FILLER);
  const count = matches.length;
  return listingOf([...matches, ...filler], {
    sections: [{ count }, { heading: t("Not matches, but the nearest"), count: filler.length }],
    wanted: idsOf(matches),
    summary: count === MOST_RESULTS ? t("The best {count} results", { count }) : t("{count} result(s)", { count }),
    nothing: !count && [t("Nothing found"), t("Try other words, or fewer filters.")],
  });
}

async function duplicates(query, signal) {
  const groups = [];
  for (let page; !page || (page.groups.length && groups.length < page.total); groups.push(...page.groups)) {
    const range = { offset: groups.length, k: MOST_RESULTS };
    page = await call("GET", "v1/duplicates", { query: { ...query, ...range }, signal, lengthy: true });
  }
  return listingOf(groups.flat(), {
    sections: groups.map(({ length: count }) => ({ heading: t("{count} copies", { count }), count })),
    groups: groups.map(idsOf),
    wanted: groups.flatMap((group) => idsOf(group.slice(1))),
    summary: t("{count} group(s) of duplicates", { count: groups.length }),
    nothing: !groups.length && [t("No duplicates"), t("No two images show and say the same.")],
  });
}

async function browsed(filters, signal) {
  const order = address.order === "oldest" ? "oldest" : "newest";
  const { ids } = await call("GET", "v1/memes/ids", { query: { ...filters, order }, signal });
  const memes = [];
  const pages = new Map();

  async function fetchPage(offset) {
    const id = ids.slice(offset, offset + PAGE);
    try {
      const { results } = await call("GET", "v1/memes", { query: { ...filters, id, k: PAGE }, signal });
      for (const meme of results) memes[offset + id.indexOf(meme.id)] = meme;
      if (results.length < id.length) changed(); // someone else has removed or moved some
    } catch (error) {
      pages.delete(offset);
      throw error;
    }
  }

  function load(first, last) {
    const needed = [];
    for (let offset = Math.max(first - (first % PAGE), 0); offset <= last && offset < ids.length; offset += PAGE) {
      if (!pages.has(offset)) pages.set(offset, fetchPage(offset));
      needed.push(pages.get(offset));
    }
    return Promise.all(needed);
  }

  return listingOf(memes, {
    ids,
    load,
    summary: t("{count} image(s)", { count: ids.length }),
    nothing: !ids.length && whyEmpty(filters),
  });
}

function whyEmpty(filters) {
  if (FILTERS.some((name) => filters[name])) return [t("Nothing found"), t("Try fewer filters.")];
  if (filters.removed) return [t("Nothing has been removed"), t("Images that you remove wait here to be restored.")];
  if (filters.textless)
    return [t("Every image has some text"), t("Each has a title, a caption, a description or a tag.")];
  return [t("No images yet"), t("Drop images or a sticker pack here, or choose Add images.")];
}
