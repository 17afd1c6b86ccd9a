// The report's key phrases and opinions. A row's `terms` are a number, a start and an end, and so on.
const SHOWN_PHRASES = 10, DASH = "–";
const TERM_NUMBERS = new Map(ABOUT.terms.map((text, at) => [text, at]));
const WHOLE = countTerms(ROWS);

// Copies of a text count once in `distinct`, by which phrases are ranked.
function countTerms(rows) {
  const all = new Uint32Array(ABOUT.terms.length), distinct = all.slice();
  let size = 0;
  for (const { terms, copy } of rows) {
    for (let at = 0; at < terms.length; at += 3) {
      all[terms[at]]++;
      if (!copy) distinct[terms[at]]++;
    }
    if (!copy) size += terms.length / 3;
  }
  return { all, distinct, size };
}

// As `log_odds_z` in apps/contrast.py.
function logOddsZ(count, size, total, whole) {
  const prior = Math.max(0.1 * total, 0.5), against = prior * (whole - total + 1) / (total + 1);
  const cells = [count + prior, size - count + against, total - count + prior, whole - size - total + count + against];
  return Math.log(cells[0] / cells[1] / (cells[2] / cells[3])) / Math.sqrt(cells.reduce((sum, cell) => sum + 1 / cell, 0));
}

function typical({ distinct, size }) {
  const least = distinct.some(count => count > 1) ? 2 : 1, scored = [];
  distinct.forEach((count, term) => {
    const score = count < least ? 0 : size < WHOLE.size ? logOddsZ(count, size, WHOLE.distinct[term], WHOLE.size) : count;
    if (score > 0) scored.push([term, score]);
  });
  return scored.sort((a, b) => b[1] - a[1]).map(([term]) => term);
}

// Where a row holds the chosen phrase: a list with that span, or an empty one.
function termMarks(row, term) {
  for (let at = 0; at < row.terms.length; at += 3) if (row.terms[at] === term) return [row.terms.slice(at + 1, at + 3)];
  return [];
}

function chip(id, term, count, filters) {
  const text = ABOUT.terms[term], sign = ["－ ", "", "＋ "][ABOUT.polarity[term] + 1];
  const choose = () => {
    filterBy({ ...filters, phrase: text });
    $("rows-title").focus();
    $("rows-title").scrollIntoView();
  };
  const isSet = Object.entries({ ...filters, phrase: text }).every(([name, value]) => address.get(name) === value);
  return button(id, [sign, make("span", { lang: "ko" }, text), " ", make("small", {}, number(count))], choose, { class: "chip", "aria-pressed": `${isSet}` });
}

// `rows` are those that all filters leave, but for the phrase's own.
function phrasesView(rows) {
  const focus = chosen("label", LABELS), members = new Map((focus === null ? LABELS : [focus]).map(label => [label, []]));
  for (const row of rows) for (const name of row.names) members.get(name)?.push(row);
  const cards = [...members].map(([label, own], at) => {
    const counts = countTerms(own), ranked = typical(counts);
    const [phrases, opinions] = [false, true].map(wanted => ranked.filter(term => ABOUT.terms[term].includes(DASH) === wanted)
      .slice(0, SHOWN_PHRASES).map(term => chip(`chip-${at}-${term}`, term, counts.all[term], { label })));
    return ranked.length > 0 && make("div", { class: "card" }, make("h3", {}, named(label, colour)), make("div", {}, phrases),
      opinions.length > 0 && [note(say("opinions")), make("div", {}, opinions)]);
  });
  return cards.some(Boolean) ? make("div", { class: "cards" }, cards) : note(say("noPhrases"));
}
