// The report in words: its findings, the largest stories with their quotations, and its phrases.
import { amount, make, named, note, number, percent } from "../../io/pages/kit.js";
import { colour, countLabels, IS_RATING, LABELS } from "../../io/pages/rows.js";
import { excerpts, labelName, labelView } from "../../io/pages/text.js";
import { countPhrases, ENOUGH_ROWS, FALSE_ALARMS, tallyAspects, typicalPhrases } from "./counts.js";
import {
  about,
  figure,
  IS_MULTI_LABEL,
  inPeriods,
  PERIODS,
  toLabel,
  toPeriods,
  toPhrase,
} from "./selection.js";
import { estimateOf, leadingLabel, meanValue, POLARITY_COLOURS, shareFigure } from "./tables.js";
import { brief, joined, periodNames, rowCount, say, sentence } from "./wording.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @import { Recent, Rising, Story } from "./counts.js"
 * @import { Changes, Polarity, Row, Selection } from "./selection.js"
 */

const NAMED = 3; // Of the labels, complaints and rising phrases in a sentence.
const SHOWN = 5;
const MAX_STORIES = 15;
const SHOWN_PHRASES = 10;
const MAX_CARDS = 50;
const MAX_QUOTATION = 70;
const SURGE = 2; // Times the rows of the period before.

/** @param {Row[]} rows @param {Changes} changes */
const rowsFigure = (rows, changes = {}) => figure(rowCount(rows.length), changes, rows.length);

/** @param {string} name @param {number} count @param {Changes} changes */
function countedName(name, count, changes, kind = "") {
  const content = [
    make("b", { lang: "ko" }, brief(name)),
    " ",
    make("span", { class: "short" }, rowCount(count)),
  ];
  return figure(content, changes, count, { class: kind });
}

/** @param {Story} story */
const storyFigure = ({ name, rows, polarity }) =>
  countedName(name, rows, { story: name, polarity });

/** @param {Rising} rising @param {Recent} recent */
const risingFigure = ({ phrase, rows }, { first, last }) =>
  countedName(phrase, rows, { ...toPhrase(phrase), ...toPeriods(first, last) });

/** @param {Selection} selection */
function labelsFinding(selection) {
  const { rows } = selection;
  if (IS_RATING)
    return sentence("meanValue", { rows: rowsFigure(rows), mean: amount(meanValue(rows)) });
  const commonest = [...countLabels(rows)].filter(([label]) => label).sort((a, b) => b[1] - a[1]);
  const shares = commonest.slice(0, NAMED).map(([label, count]) => {
    const estimate = estimateOf(selection, label);
    const [low, high] = estimate?.interval.map((end) => percent(end, 0)) ?? [];
    const share = estimate
      ? percent(estimate.share, 0)
      : shareFigure(count, rows.length, toLabel(label));
    const said = sentence("labelShare", {
      label: brief(labelName(label)),
      share: make("b", {}, share),
    });
    return [said, low !== high && ` ${say("range", { low, high })}`];
  });
  return (
    shares.length > 0 && sentence("shares", { rows: rowsFigure(rows), shares: joined(shares) })
  );
}

/** @param {Selection} selection @param {Recent} recent */
function surgeFinding({ ofAnyPeriod }, { first, last }) {
  const start = 2 * first - last - 1;
  const [now, before] = [
    inPeriods(ofAnyPeriod, first, last),
    inPeriods(ofAnyPeriod, start, first - 1),
  ];
  const times = now.length / before.length;
  if (start < 0 || before.length < ENOUGH_ROWS || times < SURGE) return null;
  const rows = rowsFigure(now, toPeriods(first, last));
  return sentence("surge", { period: periodNames(first, last), rows, times: times.toFixed(1) });
}

/**
 * Tells the clearest change in a label's share: against the periods just before, or else all.
 * @param {Selection} selection @param {Recent} recent
 */
function changeFinding(selection, { first, last }) {
  const { ofAnyPeriod, filters } = selection;
  const now = inPeriods(ofAnyPeriod, first, last);
  let near = Math.max(2 * first - last - 1, 0);
  while (near > 0 && inPeriods(ofAnyPeriod, near, first - 1).length < ENOUGH_ROWS) near--;
  if (IS_RATING || filters.labels.length || now.length < ENOUGH_ROWS) return null;
  const known = LABELS.filter(Boolean);
  const labels = known.length > 2 || IS_MULTI_LABEL ? known : [leadingLabel(selection)];
  const counts = countLabels(now);
  const changes = [...new Set([near, 0])].flatMap((start) => {
    const before = inPeriods(ofAnyPeriod, start, first - 1);
    if (before.length < ENOUGH_ROWS || !labels.length) return [];
    const earlierCounts = countLabels(before);
    const ofLabels = labels.map((label) => {
      const [count, earlier] = [counts, earlierCounts].map((x) => x.get(label) ?? 0);
      const pooled = (count + earlier) / (now.length + before.length);
      const error = Math.sqrt(pooled * (1 - pooled) * (1 / now.length + 1 / before.length));
      const z = (count / now.length - earlier / before.length) / error || 0;
      return { label, start, count, earlier, earlierRows: before.length, z };
    });
    return ofLabels.sort((a, b) => Math.abs(b.z) - Math.abs(a.z));
  });
  // The normal distribution's two tails are at most this, and every comparison is a try.
  const tails = (/** @type {number} */ z) => (0.8 * Math.exp(-(z ** 2) / 2)) / Math.abs(z);
  const clear = changes.find(({ z }) => tails(z) * changes.length <= FALSE_ALARMS);
  const change = clear ?? changes.find(({ label }) => label === leadingLabel(selection));
  if (!change) return null;
  const { label, start, count, earlier, earlierRows, z } = change;
  const share = shareFigure(count, now.length, { ...toLabel(label), ...toPeriods(first, last) });
  return sentence(!clear ? "steady" : z > 0 ? "rose" : "fell", {
    label: brief(labelName(label)),
    period: periodNames(first, last),
    earlier: periodNames(start, first - 1),
    now: make("b", {}, share),
    before: shareFigure(earlier, earlierRows, {
      ...toLabel(label),
      ...toPeriods(start, first - 1),
    }),
  });
}

/** @param {Selection} selection */
function aspectsFinding(selection) {
  const tallies = [...tallyAspects(selection.rows, selection)].filter(
    ([, x]) => x.rows >= ENOUGH_ROWS,
  );
  if (tallies.length < 2 || selection.filters.polarity) return null;
  const [best, worst] = /** @type {const} */ (["positive", "negative"]).map((polarity) => {
    const [aspect, tally] = tallies.reduce((a, b) =>
      b[1][polarity] / b[1].rows > a[1][polarity] / a[1].rows ? b : a,
    );
    const share = shareFigure(tally[polarity], tally.rows, { aspect, polarity });
    const said = [make("b", {}, brief(aspect)), ` (${say(polarity).toLowerCase()} `, share, ")"];
    return { aspect, said, isLiked: tally.positive > tally.negative };
  });
  return [
    best.isLiked &&
      best.aspect !== worst.aspect && [sentence("bestAspect", { aspect: best.said }), " "],
    sentence("worstAspect", { aspect: worst.said }),
  ];
}

/** @param {Selection} selection @param {Record<Polarity, Story[]>} stories @param {Recent | null} recent @param {Rising[]} rising */
export function findingsView(selection, stories, recent, rising) {
  /** What one row says is no finding. @param {Polarity} polarity */
  const largest = (polarity, most = NAMED) =>
    stories[polarity].slice(0, most).filter((x) => x.rows > 1);
  const [complaints, praise, [request]] = [
    largest("negative"),
    largest("positive"),
    largest("request", 1),
  ];
  const changes = recent
    ? [surgeFinding, changeFinding].map((finding) => finding(selection, recent)).filter(Boolean)
    : [];
  const findings = [
    labelsFinding(selection),
    changes.length > 0 && joined(changes, " "),
    recent &&
      rising.length > 0 &&
      sentence("topRising", {
        period: periodNames(recent.first, recent.last),
        list: joined(rising.slice(0, NAMED).map((x) => risingFigure(x, recent))),
      }),
    complaints.length > 0 &&
      sentence("topComplaints", { list: joined(complaints.map(storyFigure)) }),
    praise[0]?.rows > (complaints[0]?.rows ?? 0) &&
      sentence("topPraise", { list: joined(praise.map(storyFigure)) }),
    aspectsFinding(selection),
    request && [
      sentence("topRequests", { list: storyFigure(request) }),
      " ",
      quotationView(request.quotation.row, request.quotation.opinion),
    ],
  ];
  return make(
    "ul",
    { "aria-label": say("findings") },
    findings.map((finding) => finding && make("li", {}, finding)),
  );
}

/** A row's words from `start` to `end`, with `context` characters around them. @param {Row} row @param {{start: number, end: number}} span */
function quotationView(row, { start, end }, context = 0) {
  const letters = [...row.text];
  const [[from, to]] = excerpts(letters, [[start, Math.min(end, start + MAX_QUOTATION)]], context);
  const isCut = context ? to < letters.length : to < end;
  const text = `${context && from ? "…" : ""}${letters.slice(from, to).join("").trim()}${isCut ? "…" : ""}`;
  return make("q", { lang: "ko" }, text);
}

/** A list of which the first few items are shown and printed. @param {HTMLElement[]} items */
function shortList(items) {
  const rest = items.slice(SHOWN);
  const summary = make("summary", {}, say("more", { count: rest.length }));
  return [
    make("ol", {}, items.slice(0, SHOWN)),
    rest.length > 0 &&
      make("details", { class: "screen" }, summary, make("ol", { start: SHOWN + 1 }, rest)),
  ];
}

/** @param {Polarity} polarity @param {Story[]} stories */
export function storiesView(polarity, stories) {
  const items = stories.slice(0, MAX_STORIES).map((story) => {
    const { row, opinion } = story.quotation;
    return make("li", {}, storyFigure(story), quotationView(row, opinion));
  });
  const title = named(say(polarity), () => POLARITY_COLOURS[polarity]);
  return [make("h2", {}, title), items.length ? shortList(items) : note(say("noOpinions"))];
}

/** @param {Selection} selection @param {Recent} recent @param {Rising[]} rising */
export function risingView({ ofAnyPeriod }, recent, rising) {
  const { first, last } = recent;
  const rows = inPeriods(ofAnyPeriod, first, last);
  const items = rising.map((item) => {
    const { phrase, before, related } = item;
    const earlier = figure(
      rowCount(before),
      { ...toPhrase(phrase), ...toPeriods(0, first - 1) },
      before,
    );
    const holders = rows.flatMap((row) =>
      row.mentions.filter((x) => x.phrase === phrase).map((mention) => ({ row, mention })),
    );
    /** The best text is short, and has the phrases that rose together. @param {Row} row */
    const misfit = (row) =>
      Math.abs(row.text.length / (MAX_QUOTATION / 2) - 1) -
      +row.mentions.some((x) => related.slice(0, NAMED).includes(x.phrase));
    const { row, mention } = holders.reduce((a, b) => (misfit(b.row) < misfit(a.row) ? b : a));
    return make(
      "li",
      {},
      risingFigure(item, recent),
      " ",
      make(
        "small",
        {},
        before
          ? sentence("before", { rows: earlier })
          : make("b", { class: "warning" }, say("isNew")),
        related.length > 0 &&
          ` · ${say("together", { list: related.slice(0, NAMED).map(brief).join(", ") })}`,
      ),
      quotationView(row, mention, MAX_QUOTATION / 2),
    );
  });
  /** @param {number} from @param {number} to */
  const rowsIn = (from, to) => rowsFigure(inPeriods(ofAnyPeriod, from, to), toPeriods(from, to));
  const [stray, end] = [PERIODS.indexOf(about.compared?.left_out[0] ?? ""), PERIODS.length - 1];
  return [
    make("h2", {}, say("rising", { period: periodNames(first, last) })),
    note(
      sentence("compared", {
        recent: periodNames(first, last),
        recentRows: rowsIn(first, last),
        earlier: periodNames(0, first - 1),
        earlierRows: rowsIn(0, first - 1),
      }),
      stray > last && [
        " ",
        sentence("leftOut", { periods: periodNames(stray, end), rows: rowsIn(stray, end) }),
      ],
    ),
    items.length ? shortList(items) : make("p", {}, say("nothingRising")),
  ];
}

/** Each label's typical phrases, and then its typical stories. @param {Selection} selection */
export function phrasesView({ rows }) {
  const analysed = rows.filter((row) => row.analysis);
  const sizes = countLabels(analysed);
  const labels = LABELS.filter((label) => sizes.has(label)).slice(0, MAX_CARDS);
  const cards = labels.flatMap((label) => {
    const members = analysed.filter((row) => row.names.includes(label));
    const counts = countPhrases(members);
    const lines = Map.groupBy(typicalPhrases(members), (phrase) => phrase.includes("–"));
    const chips = [false, true].map((isStory) =>
      (lines.get(isStory) ?? []).slice(0, isStory ? SHOWN : SHOWN_PHRASES).map((phrase) => {
        const count = counts.get(phrase) ?? 0;
        const content = [
          make("span", { lang: "ko" }, phrase),
          " ",
          make("small", {}, number(count)),
        ];
        return figure(content, { ...toLabel(label), ...toPhrase(phrase) }, count, {
          class: "chip button",
        });
      }),
    );
    const heading = make("h3", {}, labelView(label, colour));
    return lines.size
      ? make(
          "div",
          { class: "card" },
          heading,
          chips.map((line) => make("div", {}, line)),
        )
      : [];
  });
  const content = [note(say("aboutPhrases")), make("div", { class: "cards" }, cards)];
  const title = say(sizes.size > labels.length ? "somePhrases" : "phrases", { count: MAX_CARDS });
  return [make("h2", {}, title), cards.length ? content : note(say("noPhrases"))];
}
