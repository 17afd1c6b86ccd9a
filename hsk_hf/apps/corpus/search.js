// The page of `hsk search`.
import { meaningOf } from "../../io/pages/glossary.js";
import { ABOUT, address, make, note, number, ROWS, start } from "../../io/pages/kit.js";
import { panes, showMatches, showTables } from "./concordance.js";
import { say } from "./wording.js";

/**
 * @import { CountTable } from "./concordance.js"
 * @import { Sentence } from "./tree.js"
 * @typedef {{id: number, by: string, group: string, matches: number, words: number, per_million: number}} Group
 * @typedef {{id: number, relation: string, collocate: string, matches: number, log_dice: number}} Collocate
 * @typedef {object} About
 * @property {string} query
 * @property {string} source
 * @property {string | null} order
 * @property {boolean} sketchFirst Whether the matches wait until a count is chosen.
 * @property {{matches: number, sentences: number, words: number}} totals
 * @property {Group[]} counts
 * @property {Collocate[]} sketch
 * @typedef {Sentence & Record<"marked" | "groups" | "collocates", number[][]>} Row Each has a list for each match.
 */

const SHOWN_GROUPS = 15;
const SHOWN_COLLOCATES = 6;
const about = /** @type {About} */ (ABOUT);
const groups = new Map(about.counts.map((group) => [group.id, group]));
const collocates = new Map(about.sketch.map((collocate) => [collocate.id, collocate]));
const matches = /** @type {Row[]} */ (ROWS).flatMap((sentence) =>
  sentence.marked.map((words, at) => ({
    sentence,
    words,
    groups: sentence.groups[at].map((id) => groups.get(id)?.group ?? ""),
    groupIds: sentence.groups[at],
    collocateIds: sentence.collocates[at],
  })),
);

/** @type {CountTable[]} */
let tables = [];

/** @type {(relation: string) => string} */
const titleOf = (relation) =>
  say(relation.endsWith("_of") ? "heads" : "dependents", {
    relation: relation.replace(/_of$/, ""),
  });

function countTables() {
  const byGroup = [...Map.groupBy(about.counts, ({ by }) => by)].map(([title, counts]) => ({
    title,
    columns: [say("matches"), say("words"), say("perMillion")],
    shown: SHOWN_GROUPS,
    rows: counts.map(({ id, group, matches, words, per_million }) => ({
      name: group,
      cells: [
        { count: matches, state: { group: id, collocate: null } },
        number(words),
        number(Math.round(per_million)),
      ],
    })),
  }));
  const sketch = [...Map.groupBy(about.sketch, ({ relation }) => relation)].map(
    ([relation, ranked], at) => ({
      lead: at === 0 && [make("h2", {}, say("sketch")), note(say("aboutSketch"))],
      title: titleOf(relation),
      meaning: meaningOf(relation.replace(/_of$/, "")),
      columns: [say("matches"), "logDice"],
      shown: SHOWN_COLLOCATES,
      rows: ranked.map(({ id, collocate, matches, log_dice }) => ({
        name: collocate,
        cells: [{ count: matches, state: { group: null, collocate: id } }, log_dice.toFixed(1)],
      })),
    }),
  );
  return [...byGroup, ...sketch];
}

function build() {
  tables = countTables();
  const totals = Object.entries(about.totals).map(([name, total]) => [name, number(total)]);
  return [
    make("p", {}, `${say("query")}: `, make("code", { id: "query", lang: "ko" }, about.query)),
    note(say("totals", Object.fromEntries(totals))),
    panes(null),
  ];
}

function update() {
  const group = groups.get(Number(address.get("group") ?? -1));
  const collocate = collocates.get(Number(address.get("collocate") ?? -1));
  showTables(tables);
  if (group) {
    const counted = matches.filter((match) => match.groupIds.includes(group.id));
    showMatches(counted, make("p", {}, `${group.by}: `, make("b", {}, group.group)));
  } else if (collocate) {
    const counted = matches.filter((match) => match.collocateIds.includes(collocate.id));
    const heading = make(
      "p",
      {},
      `${titleOf(collocate.relation)}: `,
      make("b", {}, collocate.collocate),
    );
    showMatches(counted, heading, collocate.collocate);
  } else {
    showMatches(about.sketchFirst ? null : matches, null);
  }
}

start(() => say("searchTitle", { source: about.source }), build, update);
if (about.order && !location.hash) address.set({ order: about.order }, true);
