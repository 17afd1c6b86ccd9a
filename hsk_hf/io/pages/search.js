// The page of `hsk search`.
const PAGE = 200;
const OURS = ["row", "sentence", "left", "match", "right", "start", "end", "lemma", "tag", "relation", "head_word"];
let matches = [];

function countsView() {
  return [...Map.groupBy(ABOUT.counts, one => one.by)].map(([by, groups]) => [
    make("h2", {}, by),
    table(by, [by, ...["matches", "words", "perMillion"].map(name => numberHead(say(name)))],
      groups.slice(0, PAGE).map(one => [one.group, ...[one.matches, one.words, Math.round(one.per_million)].map(value => numberCell(number(value)))])),
  ]);
}

function build() {
  const terms = ROWS.flatMap(row => `${row.tag} ${row.relation}`.split(/[+ ]/));
  const download = () => downloadCsv([Object.keys(ROWS[0] ?? {}), ...matches.map(row => Object.keys(ROWS[0]).map(name => row[name]))]);
  return [
    filterBar([searchFilter()], button("download", say("download"), download)),
    keyBox([[make("b", {}, say("example")), say("keyMatch")], [make("mark", {}, say("example")), say("keyMark")]]),
    keyBox(glossaryOf(terms), "glossary"),
    countsView(),
    listSection(say("matches")),
  ];
}

function line(row) {
  const others = Object.entries(row).filter(([name, cell]) => cell && !OURS.includes(name));
  const analysis = [row.lemma, row.tag, `${row.relation} → ${row.head_word}`, ...others.map(([name, cell]) => `${name}: ${cell}`)];
  return [row.row, withSearchMarks(row.left), make("b", {}, withSearchMarks(row.match)), withSearchMarks(row.right), make("small", {}, withSearchMarks(analysis.join(" · ")))];
}

start(() => say("searchTitle"), build, () => {
  const head = ["row", "left", "matches", "right", "details"].map(name => say(name));
  matches = ROWS.filter(matchesSearch(Object.values));
  showRows(matches, PAGE, rows => table(say("matches"), head, rows.map(line), "concordance"));
});
