// The page of `hsk report`. On paper it is a handout: all that stands above the key phrases.
import {
  filterBar,
  filterBy,
  listSection,
  searchFilter,
  selectFilter,
  showRows,
  switchFilter,
} from "../../io/pages/filters.js";
import {
  $,
  address,
  amount,
  button,
  fill,
  make,
  note,
  number,
  percent,
  start,
  TITLE,
} from "../../io/pages/kit.js";
import { downloadButton, LABELS, labelFilter, rowsKey, rowView } from "../../io/pages/rows.js";
import { labelName } from "../../io/pages/text.js";
import { ENOUGH_ROWS, largestStories, recentPeriods, risingPhrases } from "./counts.js";
import { findingsView, phrasesView, risingView, storiesView } from "./overview.js";
import { about, allRows, DRAWN, figure, PERIODS, POLARITIES, select, TIME } from "./selection.js";
import { aspectsView, aspectTrendsView, groupsView, totalsView } from "./tables.js";
import { timeView } from "./timeline.js";
import { groupName, joined, periodNames, rowCount, say, sentence } from "./wording.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @import { Changes, Selection } from "./selection.js"
 * @import { Message } from "./wording.js"
 */

const PAGE = 50;
const PRINTED_COLUMNS = 3; // Of --by, beside the time.
const ANALYSED = allRows.filter((row) => row.analysis).length;

/** Returns each filter that is set, in words, with the changes that remove it. @param {Selection} selection */
function activeFilters({ filters }) {
  /** @type {{name: string, without: Changes}[]} */
  const active = [];
  /** @param {string} title @param {string | false | null} value @param {string[]} keys */
  const add = (title, value, ...keys) => {
    const without = Object.fromEntries(keys.map((key) => [key, null]));
    if (value) active.push({ name: title ? `${title}: ${value}` : value, without });
  };
  const { range, groups, labels, polarity, phrases } = filters;
  add("", range && periodNames(range.first, range.last), "from", "to");
  about.columns.forEach((column, at) => {
    const group = groups[at];
    add(column.name, group !== null && groupName(at, column.groups.indexOf(group)), `by${at}`);
  });
  add(say("label"), labels.map(labelName).join(" + "), "label", "also");
  add(say("aspect"), filters.aspect, "aspect");
  add(
    "",
    [polarity && say(polarity), filters.story].filter(Boolean).join(": "),
    "polarity",
    "story",
  );
  add(say("phrase"), phrases.join(" + "), "phrase");
  add(say("search"), filters.search && address.get("q"), "q");
  add("", filters.unsure && say("onlyUnsure"), "unsure");
  return active;
}

/** Says what is counted: the periods, the rows and the filters. @param {Selection} selection @param {string} id */
function scopeView(selection, id) {
  const { rows, filters } = selection;
  const periods = [...new Set(rows.map((row) => row.groups[TIME]))].filter(
    (at) => at < DRAWN.length,
  );
  const counted = rowCount(rows.length);
  const chips = activeFilters(selection).map(({ name, without }, at) =>
    button(`${id}-${at}`, name, () => filterBy(without), {
      class: "chip",
      "aria-label": say("remove", { filter: name }),
    }),
  );
  return [
    periods.length > 0 &&
      !filters.range &&
      `${periodNames(Math.min(...periods), Math.max(...periods))} · `,
    chips.length
      ? [
          say("ofAll", { rows: counted, all: number(allRows.length) }),
          ` · ${say("filtered")} `,
          chips,
        ]
      : counted,
  ];
}

/** Where the figures come from, and the key to their marks. @param {Selection} selection */
function methodView({ rows }) {
  const { rows: validated, ...figures } = about.validation;
  const scores = Object.entries(figures).map(([name, value]) => {
    const score = ["pearson", "mae"].includes(name) ? amount(value) : percent(value, 0);
    return `${say(/** @type {Message} */ (name))} ${score}`;
  });
  const [unsure, given] = [rows.filter((row) => row.unsure), rows.filter((row) => row.given)];
  const sentences = [
    sentence("method", {
      model: about.model,
      unsure: figure(rowCount(unsure.length), { unsure: "1" }, unsure.length),
    }),
    given.length > 0 && say("givenRows", { rows: rowCount(given.length) }),
    validated && say("validated", { count: number(validated), scores: scores.join(", ") }),
    about.stories.length > 0 && say("aboutStories"),
    say("fewRows", { count: ENOUGH_ROWS }),
    about.columns.length > +(TIME >= 0) && say("highest", { count: ENOUGH_ROWS }),
  ];
  return note(joined(sentences.filter(Boolean), " "));
}

function controls() {
  const periods = PERIODS.map((name, at) => [name, groupName(TIME, at)]);
  const groups = about.columns.map(({ name, groups }, column) =>
    column === TIME
      ? [selectFilter("from", say("from"), periods), selectFilter("to", say("to"), periods)]
      : selectFilter(
          `by${column}`,
          name,
          groups.map((group, at) => [group, groupName(column, at)]),
        ),
  );
  const opinions = about.aspects.length > 0 && [
    selectFilter(
      "aspect",
      say("aspect"),
      about.aspects.map((aspect) => [aspect, aspect]),
    ),
    selectFilter(
      "polarity",
      say("polarity"),
      POLARITIES.map((polarity) => [polarity, say(polarity)]),
    ),
  ];
  const bar = filterBar(
    [searchFilter(), groups, labelFilter(false), opinions],
    downloadButton(() => select().rows),
    button("to-rows", say("toRows"), () => $("rows-title").focus()),
    button("print", say("print"), () => print()),
    switchFilter("unsure", say("onlyUnsure")),
  );
  // On a phone the controls would fill the first screen. Elsewhere they need no heading.
  const open = matchMedia("(min-width: 48rem)").matches;
  return make(
    "details",
    { id: "controls", class: open ? "screen fixed" : "screen", open },
    make("summary", {}, say("filters")),
    bar,
  );
}

/** @type {HTMLElement} It stays open or closed while the rows change. */
let key;

function build() {
  key = rowsKey(false);
  const sample = { count: number(ANALYSED), all: number(allRows.length) };
  return [
    make("p", { id: "scope" }),
    controls(),
    ANALYSED < allRows.length && note(say("sampled", sample)),
    make("div", { id: "figures" }),
    make("div", { class: "screen" }, listSection(say("texts"))),
  ];
}

/** @param {string} id @param {Content} content */
const section = (id, content, kind = "") =>
  content && make("section", { id, class: kind }, content);

/** @param {Selection} selection */
function figuresView(selection) {
  const [positive, negative, request] = POLARITIES.map((x) => largestStories(selection, x));
  const stories = { negative, request, positive };
  const recent = recentPeriods(selection);
  const rising = recent ? risingPhrases(selection, recent) : [];
  const others = [...about.columns.keys()].filter((column) => column !== TIME);
  const unprinted = others.slice(PRINTED_COLUMNS).map((column) => about.columns[column].name);
  const lists = /** @type {const} */ (["negative", "request", "positive"]).map(
    (polarity) =>
      [null, polarity].includes(selection.filters.polarity) &&
      section(polarity, storiesView(polarity, stories[polarity])),
  );
  const aspects = section("aspects", aspectsView(selection));
  const aspectTrends = section("aspect-trends", aspectTrendsView(selection));
  const totals = section("totals", totalsView(selection), about.checked ? "wide" : "");
  const time = section("time", timeView(selection));
  // The first finding has said all that two labels have to say.
  const labelsLead = !aspects || LABELS.filter(Boolean).length > 2;
  return [
    section("findings", findingsView(selection, stories, recent, rising)),
    make(
      "div",
      { class: "halves" },
      labelsLead ? [totals, time, aspects, aspectTrends] : [aspects, time],
    ),
    Object.values(stories).some((list) => list.length) && make("div", { class: "thirds" }, lists),
    make(
      "div",
      { class: "halves" },
      section("rising", recent && risingView(selection, recent, rising)),
      !labelsLead && [aspectTrends, totals],
      others.map((column, at) =>
        section(
          `groups-${column}`,
          groupsView(selection, column),
          at < PRINTED_COLUMNS ? "" : "screen",
        ),
      ),
    ),
    unprinted.length > 0 &&
      make(
        "p",
        { class: "note paper" },
        `${say("notPrinted", { count: unprinted.length })} (${unprinted.join(", ")})`,
      ),
    section("method", methodView(selection)),
    section("phrases", phrasesView(selection), "screen"),
    TIME >= 0 &&
      section(
        `groups-${TIME}`,
        [groupsView(selection, TIME), note(say("highest", { count: ENOUGH_ROWS }))],
        "screen",
      ),
  ];
}

function update() {
  const selection = select();
  fill($("scope"), scopeView(selection, "drop"));
  fill(
    $("figures"),
    selection.rows.length ? figuresView(selection) : make("p", {}, say("nothing")),
  );
  showRows(selection.rows, PAGE, (rows) => rows.map((row) => rowView(row, selection.marksOf(row))));
  // The filters are far above, so what they leave is said again here.
  $("rows").prepend(make("div", { class: "scope" }, scopeView(selection, "drop-here")), key);
}

start(() => TITLE, build, update);
