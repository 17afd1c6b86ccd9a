// What the selected rows say: aspects, the largest stories, typical phrases and rising ones.
import { about, allRows, inPeriods, PERIODS } from "./selection.js";

/**
 * @import { Opinion, Polarity, Row, Selection } from "./selection.js"
 * @typedef {Record<Polarity | "rows", number>} Tally Rows with each polarity, and with any.
 * @typedef {{row: Row, opinion: Opinion}} Quotation
 * @typedef {{first: number, last: number, level: number}} Recent The periods that may have news.
 * @typedef {{name: string, polarity: Polarity, rows: number, quotation: Quotation}} Story
 * @typedef {{phrase: string, rows: number, before: number, related: string[]}} Rising
 */

/** A share of fewer rows is shown, but nothing is concluded from it. */
export const ENOUGH_ROWS = 20;
// As in key_phrases.py, which gives `--json` the same lists for the whole file.
export const FALSE_ALARMS = 0.05;
const MIN_RATIO = 2;
const SHARED = 0.5;
const MAX_RISING = 10;

/** @param {Row[]} rows @param {Selection} selection @returns {Map<string, Tally>} */
export function tallyAspects(rows, { opinionsOf }) {
  const tallies = new Map();
  for (const row of rows) {
    for (const [aspect, opinions] of Map.groupBy(opinionsOf(row), (opinion) => opinion.aspect)) {
      if (aspect === null) continue;
      const tally = tallies.get(aspect) ?? { rows: 0, positive: 0, negative: 0, request: 0 };
      tallies.set(aspect, tally);
      tally.rows++;
      for (const polarity of new Set(opinions.map((x) => x.polarity))) tally[polarity]++;
    }
  }
  /** @param {string} aspect */
  const rank = (aspect) =>
    about.aspects_are_named ? about.aspects.indexOf(aspect) : -tallies.get(aspect).rows;
  return new Map([...tallies].sort(([a], [b]) => rank(a) - rank(b)));
}

const STORY_RANKS = new Map(about.stories.map((x, at) => [`${x.polarity} ${x.name}`, at]));

/**
 * Returns what most rows blame, praise or ask for. Copies of a text do not raise a story's rank.
 * @param {Selection} selection @param {Polarity} polarity
 * @returns {Story[]}
 */
export function largestStories({ rows, opinionsOf }, polarity) {
  /** @type {Map<number, Quotation[]>} */
  const told = new Map();
  for (const row of rows) {
    for (const opinion of opinionsOf(row)) {
      const at = opinion.polarity === polarity && STORY_RANKS.get(`${polarity} ${opinion.story}`);
      if (typeof at !== "number") continue;
      if (!told.has(at)) told.set(at, []);
      told.get(at)?.push({ row, opinion });
    }
  }
  return [...told]
    .map(([at, quotations]) => ({
      ...about.stories[at],
      at,
      rows: new Set(quotations.map(({ row }) => row)).size,
      weight: new Set(quotations.map(({ row }) => row.original ?? row.at)).size,
      quotation: quotations.reduce((a, b) => (b.opinion.rank < a.opinion.rank ? b : a)),
    }))
    .sort((a, b) => b.weight - a.weight || a.at - b.at);
}

/** Returns how many of the rows hold each phrase. @param {Row[]} rows */
export function countPhrases(rows) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { mentions } of rows) {
    for (const { phrase } of mentions) counts.set(phrase, (counts.get(phrase) ?? 0) + 1);
  }
  return counts;
}

/** @param {Iterable<number>} values */
export const sum = (values) => [...values].reduce((total, value) => total + value, 0);
const WHOLE = countPhrases(allRows.filter((row) => row.original === undefined));
const WHOLE_SIZE = sum(WHOLE.values());
const RANKS = new Map(about.phrases.map((phrase, at) => [phrase, at]));
/** @param {string} a @param {string} b */
const byRank = (a, b) => (RANKS.get(a) ?? 0) - (RANKS.get(b) ?? 0);

/**
 * As `log_odds_z` in apps/contrast.py.
 * @param {number} count @param {number} size @param {number} total
 */
function logOddsZ(count, size, total) {
  const prior = Math.max(0.1 * total, 0.5);
  const against = (prior * (WHOLE_SIZE - total + 1)) / (total + 1);
  const group = [count + prior, size - count + against];
  const rest = [total - count + prior, WHOLE_SIZE - size - total + count + against];
  const variance = sum([...group, ...rest].map((cell) => 1 / cell));
  return Math.log(group[0] / group[1] / (rest[0] / rest[1])) / Math.sqrt(variance);
}

/** Returns the phrases that are commoner in these rows than in the others. @param {Row[]} rows */
export function typicalPhrases(rows) {
  const counts = countPhrases(rows.filter((row) => row.original === undefined));
  const size = sum(counts.values());
  const least = size > counts.size ? 2 : 1;
  return [...counts]
    .filter(([, count]) => count >= least)
    .map(([phrase, count]) => ({
      phrase,
      score: size < WHOLE_SIZE ? logOddsZ(count, size, WHOLE.get(phrase) ?? 0) : count,
    }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score || byRank(a.phrase, b.phrase))
    .map(({ phrase }) => phrase);
}

/**
 * Returns the numbers of the first and the last period to compare with all before them.
 * @param {Selection} selection
 */
export function recentPeriods({ filters: { range } }) {
  if (!about.compared) return null;
  const { recent, level } = about.compared;
  const first = PERIODS.indexOf(recent[0]);
  const usual = { first, last: first + recent.length - 1, level };
  if (!range || (range.first === 0 && range.last >= usual.last)) return usual;
  const { last } = range;
  return last ? { first: range.first || last, last, level: FALSE_ALARMS } : null;
}

const LOG_FACTORIALS = [0];
for (let n = 1; n <= allRows.length; n++) LOG_FACTORIALS.push(LOG_FACTORIALS[n - 1] + Math.log(n));
/** @param {number} n @param {number} k */
const logChoose = (n, k) => LOG_FACTORIALS[n] - LOG_FACTORIALS[k] - LOG_FACTORIALS[n - k];

/**
 * Returns the phrases that rose, by Fisher's exact test with Tarone's correction.
 * @param {Selection} selection @param {Recent} periods
 * @returns {Rising[]}
 */
export function risingPhrases({ ofAnyPeriod }, { first, last, level }) {
  const analysed = ofAnyPeriod.filter((row) => row.analysis);
  const sides = [inPeriods(analysed, first, last), inPeriods(analysed, 0, first - 1)];
  const [recent, earlier] = sides.map((rows) => rows.filter((row) => !row.repeated));
  const [now, before] = [recent, earlier].map(countPhrases);
  const size = recent.length + earlier.length;
  /** The chance that `count` or more of `total` rows are recent. @param {number} count @param {number} total */
  const tail = (count, total) => {
    let chance = 0;
    for (let k = count; k <= Math.min(total, recent.length); k++) {
      const ways = logChoose(total, k) + logChoose(size - total, recent.length - k);
      chance += Math.exp(ways - logChoose(size, recent.length));
    }
    return chance;
  };
  const totals = countPhrases([...recent, ...earlier]);
  const least = [...totals.values()].map((total) => tail(Math.min(total, recent.length), total));
  least.sort((a, b) => a - b);
  let testable = 1;
  while (least[testable] <= level / testable) testable++;
  const passed = [...now]
    .filter(([x, n]) => n * earlier.length >= MIN_RATIO * (before.get(x) ?? 0) * recent.length)
    .map(([phrase, count]) => ({ phrase, chance: tail(count, totals.get(phrase) ?? 0) }))
    .filter(({ chance }) => chance <= level / testable)
    .sort((a, b) => a.chance - b.chance || byRank(a.phrase, b.phrase));

  const [counts, earlierCounts] = sides.map(countPhrases);
  const holders = new Map(passed.map(({ phrase }) => [phrase, new Set()]));
  for (const row of recent) for (const { phrase } of row.mentions) holders.get(phrase)?.add(row);
  /** @type {Rising[]} */
  const listed = [];
  for (const [phrase, rows] of holders) {
    const stronger = listed.find(
      (x) =>
        [...rows].filter((row) => holders.get(x.phrase)?.has(row)).length >= SHARED * rows.size,
    );
    if (stronger) stronger.related.push(phrase);
    else if (listed.length < MAX_RISING) {
      const [rows, before] = [counts.get(phrase) ?? 0, earlierCounts.get(phrase) ?? 0];
      listed.push({ phrase, rows, before, related: [] });
    }
  }
  return listed;
}
