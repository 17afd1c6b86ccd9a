// Controls that write to the address and are set from it, and the list of the rows that they leave.
const FILTERS = new Map();  // By name: what sets the control from the address.
const FOLDED = new Map();  // By row: the text that a search looks in.

// A filter's value, or null. One that the page does not offer, as in an old link, filters nothing.
function chosen(name, values) {
  return values.includes(address.get(name)) ? address.get(name) : null;
}

const filterBy = (changes, replace) => address.set({ ...changes, n: null }, replace);

// `options` are pairs of a value and its text.
function selectFilter(name, title, options, usual = say("all")) {
  const values = options.map(([value]) => value);
  const onchange = () => filterBy({ [name]: values[select.selectedIndex - 1] ?? null });
  const select = make("select", { id: `filter-${name}`, autocomplete: "off", onchange },
    [usual, ...options.map(([, text]) => text)].map(text => make("option", {}, text)));
  FILTERS.set(name, () => select.selectedIndex = values.indexOf(address.get(name)) + 1);
  return make("div", {}, make("label", { for: select.id }, title), select);
}

function searchFilter() {
  // One search is one step back, however many letters it has.
  const oninput = () => filterBy({ q: input.value || null }, address.get("q") !== null && input.value !== "");
  const input = make("input", { id: "search", type: "search", autocomplete: "off", oninput });
  FILTERS.set("q", () => {
    if (input.value !== (address.get("q") ?? "")) input.value = address.get("q") ?? "";
  });
  return make("label", {}, say("search"), input);
}

function switchFilter(name, title) {
  const onchange = () => filterBy({ [name]: input.checked ? "1" : null });
  const input = make("input", { id: `filter-${name}`, type: "checkbox", autocomplete: "off", onchange });
  FILTERS.set(name, () => input.checked = address.get(name) === "1");
  return make("label", {}, input, title);
}

function filterBar(controls, ...actions) {
  return make("section", { "aria-label": say("filters") },
    make("div", { class: "filters" }, controls),
    make("div", { class: "line" }, button("clear", say("clear"), address.clear), actions,
      make("span", { id: "count", class: "note", role: "status" })));
}

const searched = () => fold((address.get("q") ?? "").trim());

// `describe` gives the texts of a row that a search looks in.
function matchesSearch(describe) {
  const wanted = searched();
  return row => !wanted || (FOLDED.get(row) ?? FOLDED.set(row, fold(describe(row).join("\n"))).get(row)).includes(wanted);
}

const listSection = title => make("section", {}, make("h2", { id: "rows-title", tabindex: -1 }, title), make("div", { id: "rows" }));

// `draw` makes the elements of the first rows. The first one that "more" adds takes the focus.
function showRows(rows, page, draw, counted = "count") {
  const shown = Math.max(Number(address.get("n")) || 0, page);
  const showMore = () => {
    address.set({ n: shown + page }, true);
    const next = $("rows").querySelectorAll("article, tbody tr")[shown];
    next.tabIndex = -1;
    next.focus();
  };
  for (const setControl of FILTERS.values()) setControl();
  $("count").textContent = say(counted, number(rows.length), number(ROWS.length));
  fill($("rows"), rows.length ? draw(rows.slice(0, shown)) : note(say("nothing")),
    shown < rows.length && button("more", say("more"), showMore, { class: "more" }));
}

function downloadCsv(lines) {
  // A spreadsheet would run a cell that begins so, unless it is only a number.
  const inert = cell => /^(?![-+]?[\d.]+$)(\s*[-=+@＝＋－＠]|[\t\r])/.test(cell) ? `'${cell}` : cell;
  const line = cells => cells.map(cell => `"${inert(printable(cell ?? "")).replaceAll('"', '""')}"`).join(",") + "\r\n";
  const file = new Blob(["\ufeff", ...lines.map(line)], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: "rows.csv" }).click();
}
