// Tables of counts, and beside them the matches of the chosen count, each of which opens its tree.
import {
  chosen,
  downloadCsv,
  filterBar,
  listSection,
  matchesSearch,
  searchFilter,
  selectFilter,
} from "../../io/pages/filters.js";
import {
  $,
  ABOUT,
  address,
  button,
  fill,
  fold,
  keyBox,
  make,
  note,
  number,
  numberCell,
  numberHead,
  ROWS,
  table,
} from "../../io/pages/kit.js";
import { withSearchMarks } from "../../io/pages/text.js";
import { placeOf, showList } from "./listing.js";
import { analysisOf, headChance, leastConfidence, textsOf, treeKey, treeView } from "./tree.js";
import { say } from "./wording.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @import { Lexicon, Sentence } from "./tree.js"
 * @typedef {object} Match
 * @property {Sentence} sentence
 * @property {number[]} words Only a case frame has gaps.
 * @property {string[]} [groups] The names under which it is counted.
 * @property {number} [weight]
 * @typedef {{count: number, state: Record<string, number | null>}} Count `state` goes in the address.
 * @typedef {{name: string, example?: string, cells: (Count | string)[]}} CountRow
 * @typedef {object} CountTable
 * @property {string} title
 * @property {string} [meaning]
 * @property {Content} [lead] What stands above it.
 * @property {string[]} columns
 * @property {CountRow[]} rows
 * @property {number} shown How many rows it has at first.
 */

const PAGE = 200;
const MORE_COUNTS = 500;
const CONTEXT_WORDS = 40;
const { lexicon } = /** @type {{lexicon: Lexicon}} */ (ABOUT);
const sentences = /** @type {Sentence[]} */ (ROWS);
const hasConfidences = sentences.some((sentence) => sentence.confidences);
const sortable = lexicon.words.map(({ text }) =>
  fold(text.replace(/^\p{P}+|\p{P}+$/gu, "") || text),
);

/** @type {(words: number[]) => string} */
const sortKey = (words) => words.map((id) => sortable[id]).join(" ");
/** @type {(match: Match) => number} */
const stopOf = ({ words }) => words[words.length - 1] + 1;

/**
 * A context is compared word by word, outwards from the match.
 * @type {Record<string, (match: Match) => string | number>}
 */
const ORDERS = {
  left: ({ sentence, words }) => sortKey(sentence.words.slice(0, words[0]).reverse()),
  right: (match) => sortKey(match.sentence.words.slice(stopOf(match))),
  match: ({ sentence, words }) => sortKey(words.map((at) => sentence.words[at])),
  confidence: ({ sentence, words }) => leastConfidence(sentence, words),
  weight: ({ weight }) => -(weight ?? 0),
};

/** @type {Match[]} */
let listed = [];
/** @type {CountTable[]} */
let tables = [];

/**
 * Returns the page's two panes.
 * @param {Content} controls What stands above the tables.
 * @param {boolean} hasWeights
 */
export function panes(controls, hasWeights = false) {
  const orders = [
    ["left", say("byLeft")],
    ["right", say("byRight")],
    ["match", say("byMatch")],
    ...(hasConfidences ? [["confidence", say("leastFirst")]] : []),
    ...(hasWeights ? [["weight", say("byWeight")]] : []),
  ];
  const finder = make("input", {
    id: "find",
    type: "search",
    autocomplete: "off",
    oninput: drawTables,
  });
  const list = listSection(say("matches"));
  list.hidden = !sentences.length;
  list.firstElementChild?.after(
    make("div", { id: "chosen" }),
    filterBar(
      [searchFilter(), selectFilter("order", say("order"), orders, say("inFile"))],
      button("download", say("download"), download),
    ),
    keyBox(treeKey(false)),
  );
  return make(
    "div",
    { class: "panes" },
    make(
      "section",
      { id: "counts", "aria-label": say("counts") },
      make("div", { class: "filters" }, controls, make("label", {}, say("findCount"), finder)),
      make("div", { id: "tables" }),
    ),
    list,
  );
}

/**
 * Shows these tables, unless they are shown already.
 * @param {CountTable[]} wanted
 */
export function showTables(wanted) {
  if (wanted !== tables || !$("tables").hasChildNodes()) {
    tables = wanted;
    drawTables();
  }
  markChosen();
}

function drawTables() {
  const typed = fold(/** @type {HTMLInputElement} */ ($("find")).value.trim());
  const views = tables.map((counts) => {
    const rows = counts.rows.filter((row) => fold(row.name).includes(typed));
    return [counts.lead, rows.length > 0 && drawTable(make("div", {}), { ...counts, rows })];
  });
  fill($("tables"), views, !views.some(([, view]) => view) && note(say("noCounts")));
  markChosen();
}

/**
 * @param {HTMLElement} view
 * @param {CountTable} counts
 * @returns {HTMLElement}
 */
function drawTable(view, counts) {
  const { title, meaning, columns, rows, shown } = counts;
  const showMore = () => {
    drawTable(view, { ...counts, shown: shown + MORE_COUNTS });
    markChosen();
    view.querySelectorAll("tbody tr")[shown].querySelector("button")?.focus();
  };
  const heading = make(
    "th",
    { scope: "col" },
    make("b", {}, title),
    meaning && make("small", {}, meaning),
  );
  return fill(
    view,
    table(title, [heading, ...columns.map(numberHead)], rows.slice(0, shown).map(countRow)),
    shown < rows.length &&
      note(
        say("someCounts", { count: number(shown), all: number(rows.length) }),
        " ",
        make("button", { type: "button", class: "more", onclick: showMore }, say("more")),
      ),
  );
}

/** @param {CountRow} row */
function countRow({ name, example, cells }) {
  const views = cells.map((cell) => (typeof cell === "string" ? cell : countButton(name, cell)));
  const onclick = () => views.find((view) => typeof view !== "string")?.click();
  const heading = make(
    "th",
    { scope: "row", lang: "ko", onclick },
    name,
    example && make("small", {}, example),
  );
  return [heading, ...views.map((view) => numberCell(view))];
}

/**
 * @param {string} name
 * @param {Count} count
 */
function countButton(name, { count, state }) {
  if (!sentences.length) return number(count);
  const onclick = () => {
    address.set({ ...state, q: null, n: null }); // A search would hide some of its rows.
    $("rows-title").focus({ preventScroll: true });
    $("rows-title").scrollIntoView({ block: "nearest" });
  };
  const label = say("listCount", { name, count: number(count) });
  const attributes = {
    type: "button",
    "aria-label": label,
    "data-state": JSON.stringify(state),
    onclick,
  };
  return make("button", attributes, number(count));
}

function markChosen() {
  for (const control of $("tables").querySelectorAll("[data-state]")) {
    const state = Object.entries(JSON.parse(control.getAttribute("data-state") ?? ""));
    control.ariaPressed = `${state.every(([name, id]) => address.get(name) === (id?.toString() ?? null))}`;
  }
}

/** @type {(match: Match) => string[]} */
const described = ({ sentence, words, groups = [] }) => [
  textsOf(sentence, lexicon).join(" "),
  ...words.map((at) => analysisOf(sentence, lexicon, at)),
  ...groups,
  ...Object.values(sentence.cells),
];

/**
 * Lists the matches that the search leaves, in the chosen order.
 * @param {Match[] | null} matches Null until a count is chosen.
 * @param {Content} heading What they are.
 * @param {string | null} collocate The dictionary form of a word that stands out beside each match.
 */
export function showMatches(matches, heading, collocate = null) {
  listed = (matches ?? []).filter(matchesSearch(described));
  const order = chosen("order", Object.keys(ORDERS));
  if (order) {
    listed = listed
      .map((match) => ({ match, key: ORDERS[order](match) }))
      .sort((a, b) => +(a.key > b.key) - +(a.key < b.key))
      .map(({ match }) => match);
  }
  const sizes = { count: number(listed.length), all: number(matches?.length ?? 0) };
  const counted = say(sizes.count === sizes.all ? "matchCount" : "someMatches", sizes);
  fill($("chosen"), heading);
  showList(listed, PAGE, (match) => line(match, collocate, order), matches ? counted : "");
  if (!matches) fill($("rows"), note(say("chooseCount")));
  else if (listed.length) $("rows").prepend(note(say("openTree")));
  $("download").hidden = !listed.length;
}

/**
 * @param {Match} match
 * @param {string | null} collocate
 * @param {string | null} order
 */
function line(match, collocate, order) {
  const { sentence, words, weight } = match;
  const texts = textsOf(sentence, lexicon);
  const linked = words.map((at) => sentence.heads[at] - 1);
  /** @type {(at: number) => boolean} */
  const isCollocate = (at) =>
    lexicon.words[sentence.words[at]].lemma === collocate &&
    (linked.includes(at) || words.includes(sentence.heads[at] - 1));
  /** @type {(from: number, to: number) => Content} */
  const part = (from, to) => {
    const places = [...texts.keys()].slice(Math.max(from, 0), to);
    const tagOf = (/** @type {number} */ at) =>
      words.includes(at) ? "b" : isCollocate(at) ? "u" : "span";
    /** @type {number[][]} Neighbours that look alike share an element, so a search can mark them. */
    const runs = [];
    for (const at of places) {
      if (runs.length && tagOf(at) === tagOf(at - 1)) runs[runs.length - 1].push(at);
      else runs.push([at]);
    }
    return runs.map((run) => [
      make(tagOf(run[0]), {}, withSearchMarks(run.map((at) => texts[at]).join(" "))),
      " ",
    ]);
  };
  const figure =
    order === "confidence" ? headChance(leastConfidence(sentence, words)) : weight?.toFixed(2);
  const details = make(
    "details",
    {},
    make(
      "summary",
      {},
      make("small", { class: "row" }, sentence.row, " "),
      make(
        "span",
        { class: "left" },
        make("bdi", { dir: "ltr", lang: "ko" }, part(words[0] - CONTEXT_WORDS, words[0])),
      ),
      make("span", { class: "match", lang: "ko" }, part(words[0], stopOf(match))),
      make(
        "span",
        { class: "right", lang: "ko" },
        part(stopOf(match), stopOf(match) + CONTEXT_WORDS),
      ),
      make("small", { class: "figure" }, figure),
    ),
  );
  const open = () => {
    const text = make("p", { class: "text", lang: "ko" }, part(0, texts.length));
    details.append(
      make("div", {}, text, note(placeOf(sentence)), treeView(sentence, lexicon, words)),
    );
  };
  details.addEventListener("toggle", open, { once: true });
  return make("article", { class: "kwic" }, details);
}

function download() {
  const columns = [...new Set(listed.flatMap((match) => Object.keys(match.sentence.cells)))];
  const lines = listed.map((match) => {
    const { row, words, heads, relations, cells } = match.sentence;
    const [first, stop] = [match.words[0], stopOf(match)];
    const texts = textsOf(match.sentence, lexicon);
    const matched = words.slice(first, stop).map((id) => lexicon.words[id]);
    const parts = [
      texts.slice(0, first),
      texts.slice(first, stop),
      texts.slice(stop),
      matched.map((word) => word.forms.join("+") || word.lemma),
      matched.map((word) => word.tags.join("+")),
      relations.slice(first, stop).map((id) => lexicon.relations[id]),
      heads.slice(first, stop).map((head) => texts[head - 1] ?? "-"),
    ];
    return [row, ...parts.map((part) => part.join(" ")), ...columns.map((name) => cells[name])];
  });
  const ours = ["row", "left", "match", "right", "lemma", "tag", "relation", "head_word"];
  downloadCsv([
    [...ours, ...columns.map((name) => (ours.includes(name) ? `input_${name}` : name))],
    ...lines,
  ]);
}
