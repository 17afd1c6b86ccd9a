// What the page of answers and the report share: rows with labels, their filters and their download.
ROWS.forEach((row, at) => {
  row.at = at;
  row.names = row.labels.length ? row.labels : [""];
});
const IS_RATING = ROWS.some(row => row.value !== undefined);
const SIZES = countLabels(ROWS);
const LABELS = [...SIZES.keys()].sort((a, b) => (a === "") - (b === "") || (IS_RATING ? a - b : SIZES.get(b) - SIZES.get(a)));
const VALUES = LABELS.filter(Boolean).map(Number);
const colour = IS_RATING ? ratingPalette(ABOUT.range ?? [VALUES[0], VALUES.at(-1)]) : palette(ABOUT.labels);

function countLabels(rows) {
  const counts = new Map();
  for (const row of rows) for (const name of row.names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}

function labelFilter(withCounts) {
  const options = LABELS.map(label => [label, `${labelName(label)}${withCounts ? ` (${number(SIZES.get(label))})` : ""}`]);
  return selectFilter("label", say(IS_RATING ? "rating" : "label"), options);
}

function rowView(row, marks = []) {
  return answerView(row, colour, [...marks, ...searchMarks(row.text)], cellsView(row.at + 1, row.cells));
}

function rowsKey(hasPhrases) {
  return keyBox([...answerKey(IS_RATING, hasPhrases), [make("mark", {}, say("example")), say("keyMark")]]);
}

// Where a row can have several labels, its evidence is written as "LABEL: words | LABEL: words".
function evidenceCell({ text, evidence = [], evidence_labels: owners }) {
  const letters = [...text];
  const joined = spans => spans.map(span => letters.slice(...span).join("")).join(" … ");
  if (!owners) return joined(evidence);
  return [...new Set(owners)].map(label => `${label}: ${joined(evidence.filter((_, at) => owners[at] === label))}`).join(" | ");
}

function downloadButton(matchingRows) {
  return button("download", say("download"), () => {
    const matches = matchingRows();
    const ours = ["row", "text", "label", IS_RATING ? "value" : "score", "unsure", "evidence"];
    const columns = [...new Set(matches.flatMap(row => Object.keys(row.cells ?? {})))];
    const lines = matches.map(row => {
      const figure = row.given ? "" : row.value ?? row.scores?.[row.labels[0]];
      return [...columns.map(name => row.cells?.[name]), row.at + 1, row.text, row.labels.join("|"), figure, Boolean(row.unsure), evidenceCell(row)];
    });
    downloadCsv([[...columns.map(name => ours.includes(name) ? `input_${name}` : name), ...ours], ...lines]);
  });
}
