// The report's data, and the part of it that the filters in the address leave.
import { chosen, filterBy, matchesSearch, searched } from "../../io/pages/filters.js";
import { $, ABOUT, address, fold, make, ROWS } from "../../io/pages/kit.js";
import { LABELS } from "../../io/pages/rows.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @typedef {"negative" | "request" | "positive"} Polarity
 * @typedef {{story: string | null, polarity: Polarity, aspect: string | null}} Statement
 *   What an opinion says, in any wording.
 * @typedef {Statement & {start: number, end: number, rank: number}} Opinion
 *   Of a story's opinions, that of the lowest rank is the best to quote.
 * @typedef {{phrase: string, start: number, end: number}} Mention
 * @typedef {object} Row
 * @property {string} text
 * @property {string[]} labels
 * @property {string[]} names Its labels, or "" for none.
 * @property {number} [value]
 * @property {string} [unsure]
 * @property {boolean} [given] A person gave it its labels.
 * @property {number} at Its place in the file, from 0.
 * @property {number} [original] The place of the first row with the same text.
 * @property {boolean} [repeated] An earlier row of its period has the same text.
 * @property {Record<string, string>} [cells]
 * @property {number[]} groups Its group in each of `columns`.
 * @property {{phrases: number[][], opinions: number[][]}} [analysis] `mentions` and `opinions`,
 *   packed. In a large file, only a sample of the rows has it.
 * @property {Mention[]} mentions
 * @property {Opinion[]} opinions
 * @typedef {{name: string, groups: string[], period: string | null, times: number[]}} Column
 *   Its first groups are periods, which begin at `times`, in years.
 * @typedef {{share: number, interval: number[]}} Estimate
 * @typedef {object} About
 * @property {string} model
 * @property {string} task
 * @property {Record<string, number>} validation
 * @property {Column[]} columns
 * @property {string[]} phrases
 * @property {Statement[]} statements
 * @property {{name: string, polarity: Polarity}[]} stories The largest first.
 * @property {string[]} aspects
 * @property {boolean} aspects_are_named By the user, whose order they then keep.
 * @property {{recent: string[], earlier: string[], left_out: string[], level: number} | null} compared
 * @property {{rows: number, is_learned: boolean, totals: Record<string, Estimate>} | null} checked
 * @typedef {Record<string, string | null>} Changes New values for the filters in the address.
 */

export const about = /** @type {About} */ (ABOUT);
export const allRows = /** @type {Row[]} */ (ROWS);
for (const row of allRows) {
  const { phrases = [], opinions = [] } = row.analysis ?? {};
  row.mentions = phrases.map(([at, start, end]) => ({ phrase: about.phrases[at], start, end }));
  row.opinions = opinions.map(([at, start, end, rank]) => {
    const { story, polarity, aspect } = about.statements[at];
    return { story, polarity, aspect, start, end, rank };
  });
}

/** @type {Polarity[]} */
export const POLARITIES = ["positive", "negative", "request"];
export const IS_MULTI_LABEL = about.task === "multi_label_classification";
/** The number of the column that is the report's time, or -1. */
export const TIME = about.columns.findIndex((column) => column.times.length > 0);
export const PERIODS = about.columns[TIME]?.groups.slice(0, about.columns[TIME].times.length) ?? [];

/** The numbers of the periods, without those of stray dates at the end. */
export const DRAWN = [...PERIODS.keys()].slice(
  0,
  PERIODS.length - (about.compared?.left_out.length ?? 0),
);

/** A search may write 배송–늦다 with a hyphen or a space. @param {string} name */
const searchKey = (name) => fold(name).replace(/[-–\s]+/g, " ");
const PHRASES_BY_KEY = Map.groupBy(about.phrases, searchKey);
const STORIES_BY_KEY = Map.groupBy(about.stories, ({ name }) => searchKey(name));

/** Returns where a row has the phrase or story of this name, or null if there is none so named. */
function finderOf(/** @type {string} */ name) {
  const phrases = PHRASES_BY_KEY.get(searchKey(name));
  const story = STORIES_BY_KEY.get(searchKey(name))?.[0];
  if (!phrases && !story) return null;
  return (/** @type {Row} */ row) =>
    phrases
      ? row.mentions.filter(({ phrase }) => phrases.includes(phrase))
      : row.opinions.filter((x) => x.story === story?.name && x.polarity === story?.polarity);
}

/** Returns the values of a filter that can have several. @param {string} name */
const valuesOf = (name) => address.get(name)?.split("\n") ?? [];

/** Returns the filters in the address. One that this page does not offer filters nothing. */
function readFilters() {
  /** @param {string} name */
  const period = (name) => PERIODS.indexOf(address.get(name) ?? "");
  const ends = [Math.max(period("from"), 0), period("to") < 0 ? PERIODS.length - 1 : period("to")];
  const hasRange = period("from") >= 0 || period("to") >= 0;
  return {
    search: searched(),
    labels: [address.get("label"), ...valuesOf("also")].flatMap((label) =>
      label !== null && LABELS.includes(label) ? [label] : [],
    ),
    range: hasRange ? { first: Math.min(...ends), last: Math.max(...ends) } : null,
    groups: about.columns.map((column, at) => chosen(`by${at}`, column.groups)),
    unsure: address.get("unsure") === "1",
    phrases: valuesOf("phrase").filter((phrase) => about.phrases.includes(phrase)),
    aspect: chosen("aspect", about.aspects),
    polarity: /** @type {Polarity | null} */ (chosen("polarity", POLARITIES)),
    story: about.stories.find(({ name }) => name === address.get("story"))?.name ?? null,
  };
}

/** @typedef {ReturnType<typeof select>} Selection */

/** Returns the filters, and the rows and opinions that they leave. */
export function select() {
  const filters = readFilters();
  const { labels, range, groups, unsure, phrases, search } = filters;
  const wanted = /** @type {const} */ (["aspect", "polarity", "story"]).filter(
    (field) => filters[field] !== null,
  );
  /** @param {Row} row */
  const opinionsOf = (row) =>
    row.opinions.filter((opinion) => wanted.every((field) => opinion[field] === filters[field]));
  const findNamed = finderOf(search);
  const hasLetters = matchesSearch((/** @type {Row} */ row) => [row.text, ...cellsOf(row)]);
  /** @param {Row} row @param {string} phrase */
  const holds = (row, phrase) => row.mentions.some((mention) => mention.phrase === phrase);
  // A search for a phrase's name finds the rows that the phrase counts, in all its wordings.
  /** @param {Row} row */
  const isFound = (row) =>
    findNamed && row.analysis
      ? findNamed(row).length > 0 || cellsOf(row).some((cell) => fold(cell).includes(search))
      : hasLetters(row);

  const inGroups = allRows.filter((row) =>
    groups.every((name, at) => name === null || about.columns[at].groups[row.groups[at]] === name),
  );
  const ofAnyPeriod = inGroups.filter(
    (row) =>
      (!unsure || row.unsure) &&
      labels.every((label) => row.names.includes(label)) &&
      phrases.every((phrase) => holds(row, phrase)) &&
      (!wanted.length || opinionsOf(row).length) &&
      isFound(row),
  );
  const rows = range ? inPeriods(ofAnyPeriod, range.first, range.last) : ofAnyPeriod;
  /** @param {Row} row */
  const marksOf = (row) =>
    [
      ...row.mentions.filter((mention) => phrases.includes(mention.phrase)),
      ...(findNamed?.(row) ?? []),
      ...(wanted.length ? opinionsOf(row) : []),
    ].map(({ start, end }) => [start, end]);
  const needsAnalysis = phrases.length + wanted.length > 0;
  return { filters, rows, ofAnyPeriod, inGroups, needsAnalysis, opinionsOf, marksOf };
}

/** @param {Row} row */
const cellsOf = (row) => Object.values(row.cells ?? {});

/** @param {Row[]} rows @param {number} first @param {number} last */
export function inPeriods(rows, first, last = first) {
  return rows.filter((row) => first <= row.groups[TIME] && row.groups[TIME] <= last);
}

/** Returns the rows of each of a column's groups. @param {Row[]} rows @param {number} column */
export function byGroup(rows, column) {
  const members = Map.groupBy(rows, (row) => row.groups[column]);
  return about.columns[column].groups.map((_, at) => members.get(at) ?? []);
}

/** @param {number} first @param {number} last @returns {Changes} */
export const toPeriods = (first, last = first) => ({ from: PERIODS[first], to: PERIODS[last] });

/** @param {string} name @param {string} value */
const adding = (name, value) => ({ [name]: [...new Set([...valuesOf(name), value])].join("\n") });

/** @param {string} phrase @returns {Changes} */
export const toPhrase = (phrase) => adding("phrase", phrase);

/** @param {string} label @returns {Changes} */
export function toLabel(label) {
  return [null, label].includes(chosen("label", LABELS)) ? { label } : adding("also", label);
}

/**
 * Returns a link that adds filters, and so leads from a figure to exactly the rows that it counts.
 * @param {Content} content @param {Changes} changes @param {number} count Of those rows.
 */
export function figure(content, changes, count, attributes = {}) {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries({ ...changes, n: null })) {
    if (value === null) state.delete(name);
    else state.set(name, value);
  }
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    filterBy(changes);
    $("rows-title").focus();
    $("rows-title").scrollIntoView();
  };
  const link = count > 0 && { href: `#${state}`, "data-rows": count, onclick };
  return make("a", { ...link, ...attributes }, content);
}
