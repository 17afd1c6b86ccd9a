// The page of `hsk report`.
const PAGE = 50;
const TIME = ABOUT.by.findIndex(([column]) => column === ABOUT.compared?.column);
const periodRange = periods => periods.length > 1 ? `${periods[0]} ~ ${periods.at(-1)}` : periods[0];

function inPeriods(periods) {
  const wanted = new Set(periods);
  return row => wanted.has(ABOUT.by[TIME][1][row.groups[TIME]]);
}

function trendsView() {
  if (!ABOUT.compared) return null;
  const { recent, earlier, left_out: leftOut } = ABOUT.compared;
  const described = periods => [periodRange(periods), number(ROWS.filter(inPeriods(periods)).length)];
  // A count is of all the recent rows, so a choice clears the other filters.
  const filters = { label: null, q: null, unsure: null, recent: "1", ...Object.fromEntries(ABOUT.by.map((_, at) => [`by${at}`, null])) };
  const items = ABOUT.rising.map(({ text, count, before, related }, place) => make("li", {},
    chip(`rising-${place}`, TERM_NUMBERS.get(text), count, filters), " ",
    before ? make("small", {}, say("before", number(before))) : make("b", { class: "warning" }, say("isNew")),
    related.length > 0 && make("small", {}, ` · ${say("together", related.slice(0, 5).join(", "))}`)));
  return [
    make("h2", {}, say("rising", periodRange(recent))),
    note(say("compared", ...described(recent), ...described(earlier)), leftOut.length > 0 && ` ${say("leftOut", ...described(leftOut))}`),
    items.length ? [note(say("aboutRising")), make("ol", {}, items)] : note(say("nothingRising")),
  ];
}

function overview() {
  const { rows, ...scores } = ABOUT.validation, given = ROWS.filter(row => row.given).length;
  const figures = Object.entries(scores).map(([name, value]) => `${say(name)} ${["pearson", "mae"].includes(name) ? amount(value) : percent(value, 0)}`);
  return note([
    say("overview", number(ROWS.length), ABOUT.model, number(ROWS.filter(row => row.unsure).length)),
    given && say("givenRows", number(given)),
    rows ? say("validated", number(rows), figures.join(", ")) : say("unvalidated"),
  ].filter(Boolean).join(" "));
}

function build() {
  const groups = ABOUT.by.map(([column, names], at) => selectFilter(`by${at}`, column, names.map(name => [name, name])));
  return [
    overview(),
    filterBar([searchFilter(), labelFilter(), groups, switchFilter("unsure", say("onlyUnsure"))],
      downloadButton(), button("to-rows", say("toRows"), () => $("rows-title").focus()), make("span", { id: "chosen" })),
    make("h2", {}, say("totals")), make("div", { id: "totals" }),
    make("div", { id: "rising" }),
    ABOUT.by.map(([column], at) => [make("h2", {}, say("by", column)), make("div", { id: `groups-${at}` })]),
    make("h2", {}, say("phrases")), note(say("aboutPhrases")), make("div", { id: "phrases" }),
    listSection(say("rows")),
  ];
}

function update() {
  const term = TERM_NUMBERS.get(address.get("phrase"));
  const recent = term !== undefined && address.get("recent") === "1" && ABOUT.compared?.recent;
  const found = recent ? searchedRows().filter(inPeriods(recent)) : searchedRows();
  const groups = ABOUT.by.map(([, names], at) => names.indexOf(address.get(`by${at}`)));
  const inGroups = ignored => row => groups.every((group, at) => group < 0 || at === ignored || row.groups[at] === group);
  const holding = term === undefined ? found : found.filter(row => termMarks(row, term).length);
  const drop = id => term !== undefined && button(id, `${ABOUT.terms[term]}${recent ? ` (${periodRange(recent)})` : ""} ×`, () => filterBy({ phrase: null, recent: null }), { "aria-pressed": "true" });
  matches = holding.filter(inGroups()).filter(hasChosenLabel());
  fill($("totals"), totalsView());
  fill($("rising"), trendsView());
  ABOUT.by.forEach((column, at) => fill($(`groups-${at}`), groupsView(holding.filter(inGroups(at)), column, at)));
  fill($("phrases"), phrasesView(found.filter(inGroups())));
  fill($("chosen"), drop("drop"));
  showRows(matches, PAGE, rows => rows.map(row => rowView(row, termMarks(row, term))));
  // The filters are far above, so what they leave is said again here.
  const active = [chosen("label", LABELS), ...groups.map((group, at) => ABOUT.by[at][1][group]), address.get("q")].filter(Boolean);
  $("rows").prepend(make("div", { class: "line" }, make("span", { class: "note" }, [$("count").textContent, ...active].join(" · ")), drop("drop-here")), key);
}

let key;
start(() => TITLE, () => (key = rowsKey(false), build()), update);
