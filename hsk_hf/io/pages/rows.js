// What the page of answers and the report share: rows with labels, their filters and their download.
ROWS.forEach((row, at) => {
  row.at = at;
  row.labels = row.given ?? row.labels;
  row.names = row.labels.length ? row.labels : [""];
  if (row.given) delete row.unsure;
});
const IS_RATING = ROWS.some(row => row.value !== undefined);
const SIZES = countLabels(ROWS);
const LABELS = [...SIZES.keys()].sort((a, b) => (a === "") - (b === "") || (IS_RATING ? a - b : SIZES.get(b) - SIZES.get(a)));
const VALUES = LABELS.filter(Boolean).map(Number);
const colour = IS_RATING ? ratingPalette(ABOUT.range ?? [VALUES[0], VALUES.at(-1)]) : palette(ABOUT.labels);
let matches = [];

function countLabels(rows) {
  const counts = new Map();
  for (const row of rows) for (const name of row.names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}

function labelFilter() {
  const options = LABELS.map(label => [label, `${label || say("noLabel")} (${number(SIZES.get(label))})`]);
  return selectFilter("label", say(IS_RATING ? "rating" : "label"), options);
}

function hasChosenLabel() {
  const label = chosen("label", LABELS);
  return row => label === null || row.names.includes(label);
}

// The rows that the search and "unsure only" leave.
function searchedRows() {
  const isFound = matchesSearch(row => [row.text, ...Object.values(row.cells ?? {})]), all = address.get("unsure") !== "1";
  return ROWS.filter(row => (all || row.unsure) && isFound(row));
}

function rowView(row, marks = []) {
  return answerView(row, colour, [...marks, ...searchMarks(row.text)], cellsView(row.at + 1, row.cells));
}

function rowsKey(hasPhrases) {
  return keyBox([...answerKey(IS_RATING, hasPhrases), [make("mark", {}, say("example")), say("keyMark")]]);
}

function downloadButton() {
  return button("download", say("download"), () => {
    const ours = ["row", "text", "label", IS_RATING ? "value" : "score", "unsure", "evidence"];
    const columns = [...new Set(matches.flatMap(row => Object.keys(row.cells ?? {})))];
    const lines = matches.map(row => {
      const letters = [...row.text], evidence = (row.evidence ?? []).map(span => letters.slice(...span).join(""));
      const figure = row.given ? "" : row.value ?? row.scores?.[row.labels[0]];
      return [...columns.map(name => row.cells?.[name]), row.at + 1, row.text, row.labels.join("|"), figure, Boolean(row.unsure), evidence.join(" … ")];
    });
    downloadCsv([[...columns.map(name => ours.includes(name) ? `input_${name}` : name), ...ours], ...lines]);
  });
}
