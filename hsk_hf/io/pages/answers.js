// The page of `hsk predict`.
const PAGE = 1000;

start(
  () => say("answersTitle"),
  () => [
    filterBar([searchFilter(), labelFilter(), switchFilter("unsure", say("onlyUnsure"))], downloadButton()),
    rowsKey(true),
    listSection(say("rows")),
  ],
  () => showRows(matches = searchedRows().filter(hasChosenLabel()), PAGE, rows => rows.map(row => rowView(row))),
);
