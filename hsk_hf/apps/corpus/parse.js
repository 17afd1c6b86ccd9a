// The page of `hsk parse`.
import {
  chosen,
  filterBar,
  listSection,
  matchesSearch,
  searchFilter,
  selectFilter,
} from "../../io/pages/filters.js";
import { glossaryOf, meaningOf } from "../../io/pages/glossary.js";
import { ABOUT, keyBox, number, ROWS, start } from "../../io/pages/kit.js";
import { withSearchMarks } from "../../io/pages/text.js";
import { placeOf, showList } from "./listing.js";
import { analysisOf, leastConfidence, sentenceView, textsOf, treeKey } from "./tree.js";
import { say } from "./wording.js";

/** @import { Lexicon, Sentence } from "./tree.js" */

const PAGE = 50;
const sentences = /** @type {Sentence[]} */ (ROWS);
const { lexicon } = /** @type {{lexicon: Lexicon}} */ (ABOUT);

function build() {
  const relations = lexicon.relations
    .toSorted()
    .map((name) => [name, `${name} ${meaningOf(name)}`]);
  const orders = [
    ["least", say("leastFirst")],
    ["most", say("mostFirst")],
  ];
  const terms = [...lexicon.relations, ...lexicon.words.flatMap((word) => word.tags)];
  return [
    filterBar([
      searchFilter(),
      selectFilter("relation", say("relation"), relations),
      selectFilter("order", say("order"), orders, say("inFile")),
    ]),
    keyBox(treeKey(true)),
    keyBox(glossaryOf(terms), "glossary"),
    listSection(say("sentences")),
  ];
}

/** @type {(sentence: Sentence) => string} */
const textOf = (sentence) => textsOf(sentence, lexicon).join(" ");

/** @type {(sentence: Sentence) => string[]} */
const described = (sentence) => [
  textOf(sentence),
  ...sentence.words.map((_, at) => analysisOf(sentence, lexicon, at)),
  ...(sentence.phrases ?? []).map((phrase) => phrase.type),
  ...Object.values(sentence.cells),
];

/**
 * Returns what `hsk parse --least-confident` sorts by.
 * @param {Sentence} sentence
 */
function confidenceOf(sentence) {
  if (sentence.confidences) return leastConfidence(sentence);
  const { phrases = [] } = sentence;
  return phrases.reduce((sum, phrase) => sum + phrase.confidence, 0) / phrases.length;
}

function update() {
  const relation = lexicon.relations.indexOf(chosen("relation", lexicon.relations) ?? "");
  let listed = sentences
    .filter((sentence) => relation < 0 || sentence.relations.includes(relation))
    .filter(matchesSearch(described));
  const order = chosen("order", ["least", "most"]);
  if (order) {
    const sign = order === "least" ? 1 : -1;
    listed = listed
      .map((sentence) => ({ sentence, key: sign * confidenceOf(sentence) }))
      .sort((a, b) => a.key - b.key)
      .map(({ sentence }) => sentence);
  }
  showList(
    listed,
    PAGE,
    (sentence) =>
      sentenceView(sentence, lexicon, withSearchMarks(textOf(sentence)), placeOf(sentence)),
    say("sentenceCount", { count: number(listed.length), all: number(sentences.length) }),
  );
}

start(() => say("parseTitle"), build, update);
