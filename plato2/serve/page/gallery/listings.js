// The memes that the address asks for. A listing has:
//   sections   [{ heading, count }], in the order of `memes`
//   memes      an array, with holes where they have not been loaded
//   load       fills the holes between two places
//   ids        gives every id, in order
//   wanted     gives the ids that "Select all" takes
//   summary    a line about it
//   nothing    a heading and a hint, if nothing was found

import { address } from "../frame/address.js";
import { call, memePath } from "../frame/api.js";
import { t } from "../frame/language.js";

const PAGE = 120;
const MOST_RESULTS = 500;
const MOST_FILLER = 36;

export const FILTERS = ["collection", "label", "tag", "account"];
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

export function listingOf(memes, rest) {
  const ids = async () => memes.map((meme) => meme.id);
  return { memes, sections: [{ count: memes.length }], load: async () => {}, ids, wanted: ids, summary: "", ...rest };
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
    wanted: async () => matches.map((meme) => meme.id),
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
    wanted: async () => groups.flatMap((group) => group.slice(1).map((meme) => meme.id)),
    summary: t("{count} group(s) of duplicates", { count: groups.length }),
    nothing: !groups.length && [t("No duplicates"), t("No two images show and say the same.")],
  });
}

async function browsed(filters, signal) {
  const query = { ...filters, order: address.order === "oldest" ? "oldest" : "newest" };
  const memes = [];
  const pages = new Map();
  let ids;

  async function fetchPage(offset) {
    try {
      const { results, total } = await call("GET", "v1/memes", { query: { ...query, offset, k: PAGE }, signal });
      if (!offset) memes.length = total;
      results.slice(0, Math.max(memes.length - offset, 0)).forEach((meme, place) => (memes[offset + place] = meme));
    } catch (error) {
      pages.delete(offset);
      throw error;
    }
  }

  function load(first, last) {
    const needed = [];
    for (let offset = first - (first % PAGE); offset <= last; offset += PAGE) {
      if (!pages.has(offset)) pages.set(offset, fetchPage(offset));
      needed.push(pages.get(offset));
    }
    return Promise.all(needed);
  }

  const allIds = async () => (ids ??= (await call("GET", "v1/memes/ids", { query })).ids);
  await load(0, 0);
  return listingOf(memes, {
    load,
    ids: allIds,
    wanted: allIds,
    summary: t("{count} image(s)", { count: memes.length }),
    nothing: !memes.length && whyEmpty(filters),
  });
}

function whyEmpty(filters) {
  if (FILTERS.some((name) => filters[name])) return [t("Nothing found"), t("Try fewer filters.")];
  if (filters.removed) return [t("Nothing has been removed"), t("Images that you remove wait here to be restored.")];
  if (filters.textless)
    return [t("Every image has some text"), t("Each has a title, a caption, a description or a tag.")];
  return [t("No images yet"), t("Drop images or a sticker pack here, or choose Add images.")];
}
