// The places of the repository's source that rewritten code names by number.
"use strict";
const { RECORDER, isLoadersThread } = require("./origins.cjs");

/**
 * @typedef {object} Site
 * @property {string} file
 * @property {number} line
 * @property {number} mark
 * @property {string} name
 * @property {string} [package] The one that the source names there.
 * @property {string} [path] The names that the source has there, such as `axios.get`.
 * @property {"method" | "argument" | "test" | "hook" | "async" | "generator"} [role]
 * @property {boolean} [hasReceiver]
 * @property {boolean} [isDropped] Whether its call is a whole statement.
 * @property {number[]} [inline] The positions of the objects and lists that are written in its call.
 * @property {boolean} [namesTheManifest] Of a test. Its data then differs by the upgrade's own edit.
 * @property {boolean} [isCallback] Whether a package has been seen to call it.
 * @property {number} [runs] In this process, while it was recorded.
 * @property {string} [source] The package that the loop's items come from now.
 * @property {Map<string, string>} [places]
 */

/** @typedef {{ code: string, sites: Site[], named: Site[], testFile: string }} Rewritten `named` are the calls that name a package. */
/** @typedef {Rewritten & { first: number }} Placed */

/** @type {Site[]} */
const sites = [];
/** The thread of loaders numbers its own apart from those of the thread that runs them. */
let next = isLoadersThread ? 1 << 17 : 0;

/** Fetches the sites that a loader's thread has made. */
let fetchSites = () => {};

/** @type {(fetch: () => void) => void} */
const onUnknownSite = (fetch) => void (fetchSites = fetch);

/** @type {(number: number) => Site | undefined} */
function siteAt(number) {
  if (sites[number] === undefined) fetchSites();
  return sites[number];
}

/** A module counts its own sites from 0, so that its rewritten text serves any process. @type {(index: number) => string} */
const siteName = (index) => `${RECORDER}site${index}`;

/** Gives a module's sites their numbers in this thread. @type {(made: Rewritten) => Placed} */
function place({ code, ...made }) {
  const first = next;
  for (const site of made.sites) sites[next++] = site;
  return { ...made, first, code: code.replace(new RegExp(`${RECORDER}site(\\d+)`, "g"), (_, index) => String(first + Number(index))) };
}

/** @type {(site: Site, kind: string, origin: string, callee?: string, name?: string) => string} */
function placeOf(site, kind, origin, callee = site.path ?? site.name, name = site.name) {
  const key = `${kind} ${origin} ${callee} ${name}`;
  const places = (site.places = site.places ?? new Map());
  const { file, line, mark, hasReceiver } = site;
  if (!places.has(key)) places.set(key, JSON.stringify({ kind, file, line, mark, name, package: origin, callee, has_receiver: hasReceiver }));
  return places.get(key) ?? "";
}

module.exports = { onUnknownSite, place, placeOf, siteAt, siteName, sites };
