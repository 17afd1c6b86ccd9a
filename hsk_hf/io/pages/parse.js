// The page of `hsk parse`.
const PAGE = 50;
const RELATIONS = [...new Set(ROWS.flatMap(row => row.words.map(word => word.relation)))].sort();
const tagged = row => row.words.flatMap(word => word.morphemes.map(({ form, sejong }) => `${form}/${sejong}`));

function build() {
  const orders = [["least", say("leastFirst")], ["most", say("mostFirst")]];
  const tags = ROWS.flatMap(row => row.words.flatMap(word => word.morphemes.map(one => one.sejong)));
  return [
    filterBar([
      searchFilter(),
      selectFilter("relation", say("relation"), RELATIONS.map(name => [name, `${name} ${meaningOf(name)}`])),
      selectFilter("order", say("order"), orders, say("inFile")),
    ]),
    keyBox(treeKey()),
    keyBox(glossaryOf([...RELATIONS, ...tags]), "glossary"),
    listSection(say("sentences")),
  ];
}

function update() {
  const relation = chosen("relation", RELATIONS), sign = { least: 1, most: -1 }[chosen("order", ["least", "most"])];
  const rows = ROWS.filter(matchesSearch(row => [row.text, ...tagged(row), ...Object.values(row.cells)]))
    .filter(row => relation === null || row.words.some(word => word.relation === relation));
  if (sign) rows.sort((a, b) => sign * (confidenceOf(a) - confidenceOf(b)));
  showRows(rows, PAGE, shown => shown.map(row => sentenceView(row, withSearchMarks(row.text), cellsView(row.row, row.cells))), "sentenceCount");
}

start(() => say("parseTitle"), build, update);
