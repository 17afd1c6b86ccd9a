// The page of `hsk predict`.
const PAGE = 1000;

function matchingRows() {
  const isFound = matchesSearch(row => [row.text, ...Object.values(row.cells ?? {})]);
  const label = chosen("label", LABELS), all = address.get("unsure") !== "1";
  return ROWS.filter(row => (all || row.unsure) && (label === null || row.names.includes(label)) && isFound(row));
}

start(
  () => say("answersTitle"),
  () => [
    filterBar([searchFilter(), labelFilter(true), switchFilter("unsure", say("onlyUnsure"))], downloadButton(matchingRows)),
    rowsKey(true),
    listSection(say("rows")),
  ],
  () => showRows(matchingRows(), PAGE, rows => rows.map(row => rowView(row))),
);
