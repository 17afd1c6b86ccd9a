// The report's tables. Each figure is a link to the rows that it counts.
import {
  amount,
  make,
  named,
  note,
  number,
  numberCell,
  numberHead,
  percent,
  table,
} from "../../io/pages/kit.js";
import { colour, countLabels, IS_RATING, LABELS } from "../../io/pages/rows.js";
import { labelView } from "../../io/pages/text.js";
import { ENOUGH_ROWS, sum, tallyAspects } from "./counts.js";
import {
  about,
  allRows,
  byGroup,
  DRAWN,
  figure,
  IS_MULTI_LABEL,
  PERIODS,
  POLARITIES,
  TIME,
  toLabel,
  toPeriods,
} from "./selection.js";
import { brief, groupName, say, shortPeriod } from "./wording.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @import { Changes, Row, Selection } from "./selection.js"
 */

export const POLARITY_COLOURS = { positive: "#2563eb", negative: "#dc2626", request: "#f59e0b" };
const RECENT_PERIODS = 6;
const SHADED_ROWS = 5; // A share of fewer rows gets no colour.
const SHARE_COLUMNS = 3; // With more labels, a table of groups shows one, and the others on request.
const PRINTED_LINES = 8;

/** The label whose share is followed over time: the complaining one, or the commonest. */
export function leadingLabel(/** @type {Selection} */ { filters }) {
  const others = LABELS.filter((label) => !filters.labels.includes(label));
  return (
    others.find((label) => /^(negative|neg|부정|불만)$/i.test(label)) ?? others[0] ?? LABELS[0]
  );
}

/** @param {Row[]} rows */
export function meanValue(rows) {
  const values = rows.flatMap((row) => row.value ?? []);
  return sum(values) / values.length;
}

/** @param {{colour: string, share: number}[]} parts */
function barCell(parts) {
  const spans = parts.map((x) =>
    make("span", { style: `--colour: ${x.colour}; width: ${percent(x.share)}` }),
  );
  return make("td", { class: "bar" }, make("span", { class: "track" }, spans));
}

/** A table whose later lines are left off the handout, which says so. @param {string} title @param {Content[]} head @param {Content[][]} lines */
function shortTable(title, head, lines, weights = lines.map(() => 0)) {
  const element = table(title, head, lines);
  const unprinted = [...element.querySelectorAll("tbody tr")]
    .map((line, at) => ({ line, weight: weights[at] }))
    .sort((a, b) => b.weight - a.weight)
    .slice(PRINTED_LINES);
  for (const { line } of unprinted) line.className = "screen";
  const more = say("notPrinted", { count: unprinted.length });
  return [element, unprinted.length > 0 && make("p", { class: "note paper" }, more)];
}

/** @param {number} count @param {number} of @param {Changes} changes */
export function shareFigure(count, of, changes) {
  const text = count && count < of / 200 ? "< 1%" : percent(count / of, 0);
  return of ? figure(text, changes, count, { class: of < ENOUGH_ROWS && "few" }) : "–";
}

/** @param {Selection} selection */
export function aspectsView(selection) {
  const tallies = [...tallyAspects(selection.rows, selection)];
  if (!tallies.length) return null;
  const lines = tallies.map(([aspect, tally]) => {
    const said = sum(POLARITIES.map((polarity) => tally[polarity]));
    return [
      figure(aspect, { aspect }, tally.rows),
      numberCell(figure(number(tally.rows), { aspect }, tally.rows)),
      barCell(POLARITIES.map((x) => ({ colour: POLARITY_COLOURS[x], share: tally[x] / said }))),
      ...POLARITIES.map((polarity) =>
        numberCell(shareFigure(tally[polarity], tally.rows, { aspect, polarity })),
      ),
    ];
  });
  const heads = POLARITIES.map((x) => numberHead(named(say(x), () => POLARITY_COLOURS[x])));
  const head = [say("aspect"), numberHead(say("rowCount")), make("td", {}), ...heads];
  return [
    make("h2", {}, say("aspects")),
    shortTable(say("aspects"), head, lines),
    note(say("aboutAspects")),
  ];
}

/** Each aspect's share of complaints in the latest periods. @param {Selection} selection */
export function aspectTrendsView(selection) {
  const { range, polarity, story } = selection.filters;
  const aspects = [...tallyAspects(selection.rows, selection).keys()];
  const periods = DRAWN.filter((at) => at <= (range?.last ?? at)).slice(-RECENT_PERIODS);
  if (!aspects.length || periods.length < 2 || polarity || story) return null;
  const members = byGroup(selection.ofAnyPeriod, TIME);
  const tallies = periods.map((period) => tallyAspects(members[period], selection));
  if (!tallies.some((x) => [...x.values()].some(({ rows }) => rows >= SHADED_ROWS))) return null;
  const lines = aspects.map((aspect) => [
    make("span", {}, aspect),
    ...periods.map((period, at) => {
      const { rows = 0, negative = 0 } = tallies[at].get(aspect) ?? {};
      const changes = { ...toPeriods(period), aspect, polarity: "negative" };
      const style = `--heat: ${rows < SHADED_ROWS ? 0 : negative / rows}`;
      return make("td", { class: "number heat", style }, shareFigure(negative, rows, changes));
    }),
  ]);
  const title = say("aspectsOverTime");
  const head = [
    say("aspect"),
    ...periods.map((period) =>
      numberHead(shortPeriod(period).replace(/^\d\d\.(?=\d\d\.\d\d$)/, "")),
    ),
  ];
  return [make("h2", {}, title), shortTable(title, head, lines)];
}

/** Returns a label's estimate from the checked rows, which stand for the whole file only. @param {Selection} selection @param {string} label */
export function estimateOf(selection, label) {
  const totals = selection.rows.length < allRows.length ? undefined : about.checked?.totals;
  return totals && Object.hasOwn(totals, label) ? totals[label] : null;
}

/** @param {Selection} selection */
export function totalsView(selection) {
  const { rows } = selection;
  const counts = countLabels(rows);
  const hasEstimates = about.checked && rows.length === allRows.length;
  const labels = LABELS.filter((label) => counts.has(label));
  const lines = labels.map((label) => {
    const count = counts.get(label) ?? 0;
    const estimate = estimateOf(selection, label);
    const estimated = [
      estimate && percent(estimate.share),
      estimate?.interval.map((x) => percent(x)).join(" ~ "),
    ];
    return [
      labelView(label, colour),
      numberCell(figure(number(count), toLabel(label), count)),
      barCell([{ colour: colour(label), share: count / rows.length }]),
      numberCell(figure(percent(count / rows.length), toLabel(label), count)),
      ...(hasEstimates ? estimated.map((text) => numberCell(text)) : []),
    ];
  });
  const heads = [say("share"), ...(hasEstimates ? [say("estimate"), say("interval")] : [])];
  const head = [
    say(IS_RATING ? "rating" : "label"),
    numberHead(say("rowCount")),
    make("td", {}),
    ...heads.map(numberHead),
  ];
  const source = !hasEstimates
    ? "checkedWhole"
    : about.checked?.is_learned
      ? "checkedAlone"
      : "checked";
  return [
    make("h2", {}, say("totals")),
    shortTable(
      say("totals"),
      head,
      lines,
      labels.map((label) => counts.get(label) ?? 0),
    ),
    note(
      about.checked && `${say(source, { count: number(about.checked.rows) })} `,
      IS_MULTI_LABEL && say("aboutSeveral"),
    ),
  ];
}

/** The labels' shares in each group of a column. @param {Selection} selection @param {number} column */
export function groupsView(selection, column) {
  const { name: heading, groups: names } = about.columns[column];
  const groups = byGroup(selection.rows, column)
    .map((rows, at) => ({
      at,
      rows,
      counts: countLabels(rows),
      changes:
        column === TIME && at < PERIODS.length ? toPeriods(at) : { [`by${column}`]: names[at] },
      // The other values and the blank ones are no group that could be the highest.
      canLead: rows.length >= ENOUGH_ROWS && !["…", "-"].includes(names[at]),
    }))
    .filter(({ rows }) => rows.length);

  /** Returns a cell for each group: a label's share, or for null the mean. @param {string | null} label */
  const cells = (label) => {
    const values = groups.map((x) =>
      label === null ? meanValue(x.rows) : (x.counts.get(label) ?? 0) / x.rows.length,
    );
    const rivals = values.filter((value, at) => groups[at].canLead && Number.isFinite(value));
    const highest = new Set(rivals).size > 1 ? Math.max(...rivals) : null;
    return groups.map(({ rows, counts, changes, canLead }, at) => {
      const link =
        label === null
          ? Number.isFinite(values[at]) && figure(amount(values[at]), changes, rows.length)
          : shareFigure(counts.get(label) ?? 0, rows.length, { ...changes, ...toLabel(label) });
      return numberCell(canLead && values[at] === highest ? make("b", {}, "▲ ", link) : link);
    });
  };
  /** @param {(string | null)[]} labels @param {string[]} stacked */
  const tableOf = (labels, stacked) => {
    const columns = labels.map(cells);
    const lines = groups.map(({ at: group, rows, counts, changes }, at) => [
      figure(groupName(column, group), changes, rows.length),
      numberCell(figure(number(rows.length), changes, rows.length)),
      barCell(
        stacked.map((label) => ({
          colour: colour(label),
          share: (counts.get(label) ?? 0) / rows.length,
        })),
      ),
      ...columns.map((cells) => cells[at]),
    ]);
    const heads = labels.map((x) => numberHead(x === null ? say("mean") : labelView(x, colour)));
    const head = [heading, numberHead(say("rowCount")), make("td", {}), ...heads];
    const title = `${say("by", { column: heading })} (${labels.length})`;
    return shortTable(
      title,
      head,
      lines,
      groups.map(({ rows }) => rows.length),
    );
  };

  const first = leadingLabel(selection);
  const ordered = IS_RATING ? LABELS : [first, ...LABELS.filter((label) => label !== first)];
  const columns = ordered.filter((label) => label || IS_MULTI_LABEL);
  const isFew = columns.length <= SHARE_COLUMNS && !IS_RATING;
  const stacked = IS_MULTI_LABEL ? [first] : ordered;
  const ontoggle = () =>
    details.children.length > 1 || details.append(make("div", {}, tableOf(LABELS, stacked)));
  const details = make(
    "details",
    { class: "screen", ontoggle },
    make("summary", {}, say("allLabels")),
  );
  return [
    make("h2", {}, say("by", { column: brief(heading) })),
    tableOf(isFew ? columns : [IS_RATING ? null : first], stacked),
    !isFew && details,
  ];
}
