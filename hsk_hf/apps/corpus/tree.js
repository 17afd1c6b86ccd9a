// A sentence's tree, with a line for each word. It grows downwards, so that it fits a phone and a page.
import { glossaryOf, meaningOf } from "../../io/pages/glossary.js";
import { definitions, make, note, percent, probability } from "../../io/pages/kit.js";
import { say } from "./wording.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @typedef {{text: string, lemma: string, forms: string[], tags: string[]}} Word
 * @typedef {{words: Word[], relations: string[]}} Lexicon
 * @typedef {{first: number, last: number, type: string}} Stretch Its words count from 0.
 * @typedef {object} Sentence What `Lexicon.sentence` in pages.py makes.
 * @property {number} row
 * @property {number[]} words Their places in the lexicon, as `relations` are.
 * @property {number[]} heads From 1, with 0 for the root.
 * @property {number[]} relations
 * @property {Record<string, string>} cells
 * @property {(number | null)[]} [confidences]
 * @property {(Stretch & {confidence: number})[]} [phrases]
 * @property {Stretch[]} [constituents]
 */

const DOUBTFUL_HEAD = 0.7;
const DOUBTFUL_PHRASE = 0.5;

/** @type {(sentence: Sentence, lexicon: Lexicon) => string[]} */
export const textsOf = (sentence, lexicon) => sentence.words.map((id) => lexicon.words[id].text);

/** @type {(word: Word) => string} */
const morphemesOf = ({ forms, tags }) => forms.map((form, at) => `${form}/${tags[at]}`).join(" + ");

/**
 * Returns all that a tree shows of a word, for a search to look in.
 * @param {Sentence} sentence
 * @param {Lexicon} lexicon
 * @param {number} at
 */
export function analysisOf(sentence, lexicon, at) {
  const word = lexicon.words[sentence.words[at]];
  const head = lexicon.words[sentence.words[sentence.heads[at] - 1]];
  const relation = lexicon.relations[sentence.relations[at]];
  return [word.lemma, morphemesOf(word), head ? `${relation} → ${head.text}` : relation].join("\n");
}

/**
 * Returns the lowest confidence of some words' heads, or 1 if none has one.
 * @param {Sentence} sentence
 * @param {number[]} words
 */
export function leastConfidence(sentence, words = [...sentence.words.keys()]) {
  return words.reduce((least, at) => Math.min(least, sentence.confidences?.[at] ?? 1), 1);
}

/**
 * Returns the arcs. Each lies one level further out than the outermost that it spans.
 * @param {number[]} heads
 */
function arcsOf(heads) {
  const levels = heads.map(() => 0);
  return heads
    .map((head, at) => ({ at, first: Math.min(at, head - 1), last: Math.max(at, head - 1) }))
    .filter(({ first }) => first >= 0)
    .sort((a, b) => a.last - a.first - (b.last - b.first))
    .map((arc) => {
      const level = levels.slice(arc.first, arc.last).reduce((a, b) => Math.max(a, b), 0) + 1;
      levels.fill(level, arc.first, arc.last);
      return { ...arc, level };
    });
}

/**
 * Returns a term whose meaning a touch opens in place. The keyboard finds it below the tree.
 * @param {string} name
 */
function term(name) {
  const meaning = make("small", { hidden: true }, ` (${meaningOf(name)})`);
  const onclick = () => meaning.toggleAttribute("hidden");
  return meaningOf(name) ? [make("span", { class: "term", onclick }, name), meaning] : name;
}

/** @type {(first: number, last: number) => string} */
const gridRows = (first, last) => `grid-row: ${2 * first + 1} / ${2 * last + 3}`;

/** @type {(confidence: number | null | undefined) => boolean} */
const isDoubtful = (confidence) => (confidence ?? 1) < DOUBTFUL_HEAD;

/**
 * Only a head that the user corrected is certain.
 * @type {(confidence: number) => string}
 */
export const headChance = (confidence) =>
  percent(confidence < 1 ? Math.min(confidence, 0.99) : 1, 0);

/** @type {(confidence: number) => HTMLElement} */
const chance = (confidence) =>
  make(
    "small",
    { class: isDoubtful(confidence) ? "chance doubtful" : "chance" },
    headChance(confidence),
  );

/**
 * @param {Sentence} sentence
 * @param {Lexicon} lexicon
 * @param {number[]} marked The words that stand out.
 */
export function treeView(sentence, lexicon, marked = []) {
  const { heads, confidences = [], phrases = [] } = sentence;
  const words = sentence.words.map((id) => lexicon.words[id]);
  const relations = sentence.relations.map((id) => lexicon.relations[id]);
  const arcs = arcsOf(heads);
  const levels = arcs.reduce((most, arc) => Math.max(most, arc.level), 0);
  const tree = make(
    "div",
    { class: "tree", style: `--levels: ${levels}` },
    arcs.map(({ at, first, last, level }) =>
      make("div", {
        class: `arc ${at === first ? "up" : "down"}${isDoubtful(confidences[at]) ? " doubtful" : ""}`,
        style: `grid-row: ${2 * first + 2} / ${2 * last + 2}; --level: ${level}`,
      }),
    ),
    words.map(({ text, forms, tags }, at) => {
      const [head, confidence] = [words[heads[at] - 1], confidences[at]];
      const kinds = ["word", !head && "root", marked.includes(at) && "marked"];
      return make(
        "div",
        { class: kinds.filter(Boolean).join(" "), style: gridRows(at, at) },
        make("b", { lang: "ko" }, text),
        make(
          "span",
          { class: "relation" },
          term(relations[at]),
          head && make("small", { lang: "ko" }, ` → ${head.text}`),
          typeof confidence === "number" && [" ", chance(confidence)],
        ),
        make(
          "small",
          { class: "morphemes" },
          forms.map((form, place) => [place > 0 && " + ", `${form}/`, term(tags[place])]),
        ),
      );
    }),
    phrases.map(({ first, last, type, confidence }) => {
      const kind = confidence < DOUBTFUL_PHRASE ? "span doubtful" : "span";
      return make("div", { class: kind, style: gridRows(first, last) }, type);
    }),
  );
  const terms = [
    ...relations,
    ...words.flatMap((word) => word.tags),
    ...phrases.map((x) => x.type),
  ];
  const details = make(
    "details",
    {},
    make("summary", {}, say(phrases.length ? "constituents" : "terms")),
    phrases.length > 0 && phraseNotes(sentence, textsOf(sentence, lexicon)),
    definitions(glossaryOf(terms)),
  );
  return [tree, details];
}

/**
 * @param {Sentence} sentence
 * @param {string[]} texts
 */
function phraseNotes({ phrases = [], constituents = [] }, texts) {
  const bracketed = texts.map((text, at) => {
    const opening = constituents.filter(({ first }) => first === at).map(({ type }) => `[${type} `);
    const closing = constituents.filter(({ last }) => last === at);
    return opening.join("") + text + "]".repeat(closing.length);
  });
  const chances = phrases.map(
    ({ first, last, confidence }) =>
      `${texts.slice(first, last + 1).join(" ")} ${probability(confidence)}`,
  );
  return [
    make("p", { lang: "ko" }, bracketed.join(" ")),
    note(say("phraseChance"), chances.join(" | ")),
  ];
}

/**
 * Returns a sentence's text, its least confident head, and its tree.
 * @param {Sentence} sentence
 * @param {Lexicon} lexicon
 * @param {Content} text
 * @param {Content} place Where the sentence stands.
 */
export function sentenceView(sentence, lexicon, text, place = null) {
  const least = say("leastSure", { percent: headChance(leastConfidence(sentence)) });
  return make(
    "article",
    {},
    make("p", { class: "text", lang: "ko" }, text),
    note(place, sentence.confidences && [place && " · ", least]),
    treeView(sentence, lexicon),
  );
}

/**
 * @param {boolean} hasPhrases
 * @returns {Content[][]}
 */
export function treeKey(hasPhrases) {
  const phrases = [
    [make("div", { class: "span" }, "NP"), say("keySpan")],
    [make("div", { class: "span doubtful" }, "VP"), say("keyDoubtful")],
  ];
  return [
    ["↳", say("keyArc")],
    [make("span", { class: "relation" }, "obj → 읽다 ", chance(0.96)), say("keyRelation")],
    [chance(0.41), say("keyDoubtfulHead", { percent: percent(DOUBTFUL_HEAD, 0) })],
    ["책/NNG + 을/JKO", say("keyMorphemes")],
    ...(hasPhrases ? phrases : []),
  ];
}
