// A text with its phrases and its evidence, and the answer beside it. Offsets count code points.
const LONG_TEXT = 300, CONTEXT = 30, DECIDING = 3;
// In a short text whose phrases all matter little, none should look decisive.
const FEW_PHRASES = 20, MIN_FULL_SHADE = 1;

// Where the words of the search occur in a text, whether it has whole syllables or their letters.
function searchMarks(text) {
  const wanted = searched();
  if (!wanted) return [];
  const forms = [wanted, wanted.normalize("NFD")].map(form => form.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  let units = 0, points = 0;
  const place = unit => points += [...text.slice(units, units = unit)].length;
  return [...text.matchAll(new RegExp(forms.join("|"), "giu"))].map(found => [place(found.index), place(found.index + found[0].length)]);
}

// The nodes of letters[from:to]. `evidence` and `marks` are lists of a start and an end.
function markedText(letters, evidence, marks, from = 0, to = letters.length) {
  const touching = spans => spans.filter(([start, end]) => start < to && end > from);
  const [bold, found] = [touching(evidence), touching(marks)];
  const edges = [...new Set([from, to, ...bold.flat(), ...found.flat()])].filter(at => from <= at && at <= to).sort((a, b) => a - b);
  return edges.slice(1).map((end, at) => {
    const covers = ([start, stop]) => start <= edges[at] && end <= stop;
    const part = letters.slice(edges[at], end).join("");
    const shown = bold.some(covers) ? make("b", { class: "evidence" }, part) : part;
    return found.some(covers) ? make("mark", {}, shown) : shown;
  });
}

const withSearchMarks = text => markedText([...text], [], searchMarks(text));
const phraseBox = (weight, full, content) => make("span", { class: weight < 0 ? "phrase against" : "phrase", style: `--shade: ${(Math.abs(weight) / full).toFixed(2)}` }, content);

// Each span with the whole words around it. Excerpts that would touch become one.
function excerpts(letters, spans, context = CONTEXT) {
  const isEdge = at => at <= 0 || at >= letters.length || /\s/.test(letters[at - 1] + letters[at]);
  const ranges = [];
  for (const [start, end] of [...spans].sort((a, b) => a[0] - b[0])) {
    let from = Math.max(start - context, 0), to = Math.min(end + context, letters.length);
    while (!isEdge(from) && from > start - 2 * context) from--;
    while (!isEdge(to) && to < end + 2 * context) to++;
    const last = ranges.at(-1);
    if (last && from <= last[1] + 1) last[1] = Math.max(last[1], to);
    else ranges.push([from, to]);
  }
  return ranges;
}

function textView(row, marks = []) {
  const letters = [...row.text], evidence = row.evidence ?? [], phrases = row.phrases ?? [];
  const part = (from, to) => markedText(letters, evidence, marks, from, to);
  const floor = phrases.length <= FEW_PHRASES && row.value === undefined ? MIN_FULL_SHADE : 1e-9;
  const full = phrases.reduce((most, [, , weight]) => Math.max(most, Math.abs(weight)), floor);
  const box = ([start, end, weight]) => {
    // Evidence speaks for a label, so a phrase that holds some speaks both ways, and stays white.
    const isMixed = weight < 0 && row.value === undefined && evidence.some(([from, to]) => from < end && to > start);
    // The square root keeps a long text's weaker phrases from all being white.
    return phraseBox(isMixed ? 0 : Math.sign(weight) * Math.abs(weight / full) ** (floor < 1 ? 0.5 : 1), 1, part(start, end));
  };
  const whole = () => make("p", { class: "text", lang: "ko" },
    phrases.map((phrase, at) => [part(at ? phrases[at - 1][1] : 0, phrase[0]), box(phrase)]), part(phrases.at(-1)?.[1] ?? 0, letters.length));
  if (letters.length <= LONG_TEXT) return whole();

  const around = spans => excerpts(letters, spans.slice(0, DECIDING)).map(range => part(...range));
  const longest = [...evidence].sort((a, b) => b[1] - b[0] - a[1] + a[0]);
  const parts = marks.length ? around(marks) : phrases.length ? deciding(row).map(box) : around(longest);
  const details = make("details", { ontoggle: () => details.children.length > 1 || details.append(whole()) },
    make("summary", {}, say("wholeText", number(letters.length))));
  const lead = (parts.length ? parts : around([[0, CONTEXT]])).map(one => [one, " … "]);
  return [make("p", { class: "lead" }, !marks.length && parts.length > 0 && make("small", {}, `${say("decidedBy")}: `), make("span", { lang: "ko" }, lead)), details];
}

// The phrases that spoke most for the label, or moved the value most.
function deciding(row, count = DECIDING) {
  const strength = ([, , weight]) => row.value === undefined ? weight : Math.abs(weight);
  return [...row.phrases].sort((a, b) => strength(b) - strength(a)).slice(0, count);
}

// A page may have Korean names for its model's labels.
function labelName(label) {
  const isTranslated = document.documentElement.lang === "ko" && Object.hasOwn(ABOUT.korean_labels ?? {}, label);
  return isTranslated ? ABOUT.korean_labels[label] : label || say("noLabel");
}

const labelView = (label, colour) => named(labelName(label), () => colour(label));

function verdict(row, colour) {
  const labels = row.labels.length ? row.labels : [""];
  const figure = label => row.given ? "" : row.value !== undefined ? `(${amount(row.value)})` : Object.hasOwn(row.scores ?? {}, label) && probability(row.scores[label]);
  return make("div", {},
    labels.map(label => make("div", {}, labelView(label, colour), " ", make("small", {}, figure(label)))),
    row.given ? make("small", {}, say("given")) : row.unsure && make("small", { class: "warning" }, `${say("unsure")}: ${say(row.unsure)}`));
}

function numbersView(row) {
  const letters = [...row.text], scores = Object.entries(row.scores ?? {}).sort((a, b) => b[1] - a[1]);
  const weights = deciding(row, FEW_PHRASES).map(([start, end, weight]) => [letters.slice(start, end).join(""), `${weight < 0 ? "" : "+"}${amount(weight)}`]);
  return [scores.length > 0 && definitions(scores.map(([label, score]) => [label, probability(score)])), definitions(weights), note(say("importance"))];
}

function answerView(row, colour, marks = [], footer = null) {
  const numbers = make("details", { ontoggle: () => numbers.children.length > 1 || numbers.append(...nodes(numbersView(row))) }, make("summary", {}, say("numbers")));
  return make("article", { class: "answer" }, verdict(row, colour), make("div", {}, textView(row, marks), footer, row.phrases && numbers));
}

function cellsView(place, cells = {}) {
  return note(`#${place}`, Object.entries(cells).filter(([, cell]) => cell).map(([name, cell]) => [` · ${name}: `, withSearchMarks(cell)]));
}

function answerKey(isRating, hasPhrases) {
  const sample = say("example");
  return [
    isRating ? ["(7.2)", say("keyValue")] : ["87%", say("keyScore")],
    [make("span", { class: "warning" }, say("unsure")), say("keyUnsure")],
    [make("b", { class: "evidence" }, sample), say("keyEvidence")],
    ...hasPhrases ? [
      [phraseBox(1, 1, sample), say(isRating ? "keyRaised" : "keyFor")],
      [phraseBox(-0.6, 1, sample), say(isRating ? "keyLowered" : "keyAgainst")],
    ] : [],
  ];
}
