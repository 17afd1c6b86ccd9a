// The page of `hsk structures`.
import { filterBy, selectFilter } from "../../io/pages/filters.js";
import { $, ABOUT, address, fill, make, note, number, ROWS, start } from "../../io/pages/kit.js";
import { panes, showMatches, showTables } from "./concordance.js";
import { say } from "./wording.js";

/**
 * @import { CountTable, Match } from "./concordance.js"
 * @import { Sentence } from "./tree.js"
 * @typedef {object} Structure
 * @property {number} id
 * @property {"phrase" | "frame" | "endings"} kind
 * @property {string} pattern
 * @property {string} query
 * @property {string[]} examples
 * @property {number} count
 * @property {number} [in_label]
 * @property {number} [z]
 * @property {number} [weight]
 * @typedef {{id: number, rows: number, structures: Structure[], group: string[] | null, label: string | null}} List
 * @typedef {{source: string, top: number, sentences: number, lists: List[]}} About
 * @typedef {object} Places
 * @property {number[][]} marked The words of each structure in the sentence.
 * @property {number[]} patterns The id of each.
 * @property {number[]} lists Those that count the sentence.
 * @property {number[]} weights Of each word, if a model labelled the text.
 */

const SHOWN = 10;
const SHOWN_LISTS = 5;
const about = /** @type {About} */ (ABOUT);
const sentences = /** @type {(Sentence & Places)[]} */ (ROWS);
const [whole, ...others] = about.lists;

/** @type {Map<List, CountTable[]>} In the page's language. */
const tables = new Map();
/** @type {{key: string, matches: Match[]}} The latest, of which a search keeps the texts. */
let latest = { key: "", matches: [] };

/** @param {List} list */
function titleOf({ group, label, rows }) {
  const typical = group ? say("typical", { by: group[0], name: group[1] }) : say("commonest");
  const title = label === null ? typical : say("deciding", { label });
  return `${title} (${say("rows", { count: number(rows) })})`;
}

/**
 * @param {List} list
 * @returns {CountTable[]}
 */
function tablesOf(list) {
  const columns = list.group ? [say("matches"), "z"] : [say("matches")];
  return [...Map.groupBy(list.structures, ({ kind }) => kind)].map(([kind, structures]) => ({
    title: say(kind),
    columns: list.label === null ? columns : [say("inLabel"), say("inAll"), say("weight")],
    shown: SHOWN,
    rows: structures.map(({ id, pattern, examples, count, in_label, z, weight }) => ({
      name: pattern,
      example: examples[0],
      cells: [
        { count: in_label ?? count, state: { pattern: id, all: null } },
        ...(in_label ? [{ count, state: { pattern: id, all: 1 } }] : []),
        ...[z, weight].flatMap((score) => score?.toFixed(1) ?? []),
      ],
    })),
  }));
}

/**
 * @param {Structure} structure
 * @param {List} list
 */
function matchesOf({ id }, list) {
  const key = `${id} ${list.id}`;
  if (latest.key !== key) {
    const counted = sentences.filter((x) => x.patterns.includes(id) && x.lists.includes(list.id));
    const matches = counted.flatMap((sentence) =>
      sentence.marked
        .filter((_, at) => sentence.patterns[at] === id)
        .map((words) => {
          const weight = words.reduce((sum, at) => sum + sentence.weights[at], 0);
          return { sentence, words, weight: list.label === null ? undefined : weight };
        }),
    );
    latest = { key, matches };
  }
  return latest.matches;
}

function build() {
  tables.clear();
  const options = others.map((list) => [`${list.id}`, titleOf(list)]);
  const chooser = selectFilter("list", say("list"), options, titleOf(whole));
  // A structure that was chosen in one list may be missing from the next.
  const select = /** @type {HTMLSelectElement} */ (chooser.querySelector("select"));
  select.onchange = () => {
    const list = others[select.selectedIndex - 1];
    const order = list?.label == null ? null : "weight";
    filterBy({ list: list ? `${list.id}` : null, pattern: null, all: null, order });
  };
  select.size = Math.min(about.lists.length, SHOWN_LISTS);
  chooser.append(make("p", { id: "about-list", class: "note" }));
  chooser.hidden = !others.length;
  return [
    note(say("aboutStructures", { sentences: number(about.sentences), top: about.top })),
    panes(
      chooser,
      others.some((list) => list.label !== null),
    ),
  ];
}

function update() {
  const list = others.find(({ id }) => `${id}` === address.get("list")) ?? whole;
  const structure = list.structures.find(({ id }) => `${id}` === address.get("pattern"));
  const counted = list.label !== null && address.get("all") ? whole : list;
  tables.set(list, tables.get(list) ?? tablesOf(list));
  fill($("about-list"), list !== whole && say(list.group ? "aboutTypical" : "aboutDeciding"));
  showTables(tables.get(list) ?? []);
  const heading = structure && [
    make("p", {}, `${say("query")}: `, make("code", { id: "query", lang: "ko" }, structure.query)),
    counted.label !== null && note(say("onlyLabel", { label: counted.label })),
  ];
  showMatches(structure ? matchesOf(structure, counted) : null, heading);
}

start(() => say("structuresTitle", { source: about.source }), build, update);
