// A sentence's tree, with a line for each word. It grows downwards, so that it fits a phone and a page.

// Each arc lies one level further out than the outermost that it spans.
function arcsOf(words) {
  const levels = words.map(() => 0);
  const links = words.flatMap(({ head }, at) => head ? [{ at, first: Math.min(at, head - 1), last: Math.max(at, head - 1) }] : []);
  return links.sort((a, b) => a.last - a.first - b.last + b.first).map(link => {
    const level = levels.slice(link.first, link.last).reduce((most, one) => Math.max(most, one)) + 1;
    levels.fill(level, link.first, link.last);
    return { ...link, level };
  });
}

const confidenceOf = ({ phrases }) => phrases.reduce((sum, phrase) => sum + phrase.confidence, 0) / phrases.length;

function bracketed({ words, constituents }) {
  return words.map(({ text, start, end }) => {
    const opening = constituents.filter(one => one.start === start).map(one => `[${one.type} `);
    return opening.join("") + text + "]".repeat(constituents.filter(one => one.end === end).length);
  }).join(" ");
}

function treeView(sentence) {
  const { words, phrases } = sentence, arcs = arcsOf(words), terms = [];
  const lines = (first, last) => `grid-row: ${2 * first + 1} / ${2 * last + 3}`;
  // A touch opens the meaning in place. The keyboard reaches them all in the list below the tree.
  const term = name => {
    const meaning = make("small", { hidden: true }, ` (${meaningOf(name)})`);
    terms.push(name);
    return meaningOf(name) ? [make("span", { class: "term", onclick: () => meaning.hidden = !meaning.hidden }, name), meaning] : name;
  };
  const tree = make("div", { class: "tree", style: `--levels: ${arcs.reduce((most, arc) => Math.max(most, arc.level), 0)}` },
    arcs.map(({ at, first, last, level }) =>
      make("div", { class: `arc ${at === first ? "up" : "down"}`, style: `grid-row: ${2 * first + 2} / ${2 * last + 2}; --level: ${level}` })),
    words.map(({ text, head, relation, morphemes }, at) => make("div", { class: head ? "word" : "word root", style: lines(at, at) },
      make("b", { lang: "ko" }, text),
      make("span", { class: "relation" }, term(relation), head > 0 && make("small", { lang: "ko" }, ` → ${words[head - 1].text}`)),
      make("small", { class: "morphemes" }, morphemes.map(({ form, sejong }, place) => [place > 0 && " + ", `${form}/`, term(sejong)])))),
    phrases.map(({ start, end, type, confidence }) => {
      const edges = [words.findIndex(word => word.start === start), words.findIndex(word => word.end === end)];
      terms.push(type);
      return make("div", { class: confidence < 0.5 ? "span doubtful" : "span", style: lines(...edges) }, `${type} ${percent(confidence, 0)}`);
    }));
  return [tree, make("details", {}, make("summary", {}, say("constituents")), make("p", { lang: "ko" }, bracketed(sentence)), definitions(glossaryOf(terms)))];
}

function sentenceView(sentence, text, footer = null) {
  const confidence = make("small", {}, say("confidence", percent(confidenceOf(sentence), 0)));
  return make("article", {}, make("p", { class: "text", lang: "ko" }, text), note(confidence), footer, treeView(sentence));
}

function treeKey() {
  return [
    ["↳", say("keyArc")],
    [make("span", { class: "relation" }, "obj → 읽다"), say("keyRelation")],
    ["책/NNG + 을/JKO", say("keyMorphemes")],
    [make("div", { class: "span" }, "NP 93%"), say("keySpan")],
    [make("div", { class: "span doubtful" }, "VP 41%"), say("keyDoubtful")],
  ];
}
