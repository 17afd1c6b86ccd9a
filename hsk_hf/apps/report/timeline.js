// The chart over time: a column for each period, with its count above and its shares below.
import { amount, make, named, note, number, percent } from "../../io/pages/kit.js";
import { colour, IS_RATING, LABELS } from "../../io/pages/rows.js";
import { labelName } from "../../io/pages/text.js";
import { ENOUGH_ROWS, sum } from "./counts.js";
import { about, byGroup, DRAWN, figure, IS_MULTI_LABEL, TIME, toPeriods } from "./selection.js";
import { leadingLabel, meanValue, POLARITY_COLOURS } from "./tables.js";
import { brief, groupName, rowCount, say, shortPeriod } from "./wording.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @import { Row, Selection } from "./selection.js"
 * @typedef {{name: string, colour: string, holds: (row: Row) => boolean}} Series
 */

const GREY = "#cbd5e1";
const MAX_SERIES = 7;
const MAX_TICKS = 5;
const MAX_CAPTIONS = 8; // With more columns, only the latest and the highest have their figures.
const MAX_GAP = 6; // In empty periods. A longer gap in time is drawn as this one.

/** Returns the parts of a period's bar, of which the first is the one to follow. @param {Selection} selection @returns {Series[]} */
function seriesOf(selection) {
  const { filters, opinionsOf } = selection;
  if (filters.aspect || filters.polarity || filters.story) {
    // A row that also complains counts as a complaint, as it does in the table of aspects.
    return /** @type {const} */ (["negative", "request", "positive"]).map((polarity) => ({
      name: say(polarity),
      colour: POLARITY_COLOURS[polarity],
      holds: (row) => opinionsOf(row).some((opinion) => opinion.polarity === polarity),
    }));
  }
  const first = leadingLabel(selection);
  const labels = IS_RATING ? LABELS : [first, ...LABELS.filter((label) => label !== first)];
  return labels.slice(0, IS_MULTI_LABEL ? 1 : IS_RATING ? undefined : MAX_SERIES).map((label) => ({
    name: brief(labelName(label)),
    colour: colour(label),
    holds: (row) => row.names.includes(label),
  }));
}

/** Two rows of bars: the rows of each period, and their shares. @param {Selection} selection */
export function timeView(selection) {
  if (DRAWN.length < 2 || !selection.rows.length) return null;
  const { filters, ofAnyPeriod, inGroups, needsAnalysis } = selection;
  const series = seriesOf(selection);
  const members = byGroup(ofAnyPeriod, TIME);
  // Among complaints, the share of complaints says nothing. Their share of all rows does.
  const isOfAll = Boolean(
    filters.labels.length ||
      filters.polarity ||
      filters.story ||
      filters.phrases.length ||
      filters.search,
  );
  const wholes = isOfAll
    ? byGroup(
        inGroups.filter((row) => row.analysis || !needsAnalysis),
        TIME,
      )
    : members;
  const bars = DRAWN.map((period) => {
    const parts = Map.groupBy(members[period], (row) => series.findIndex((x) => x.holds(row)));
    const counts = [...series.keys(), -1].map((at) => parts.get(at)?.length ?? 0);
    const [rows, whole] = [members[period].length, wholes[period].length];
    return { period, counts, rows, whole, share: (isOfAll ? rows : counts[0]) / (whole || 1) };
  });
  const mostRows = Math.max(...bars.map((bar) => bar.rows), 1);
  const highest = bars.findLast((bar) => bar.rows === mostRows)?.period;
  const sound = bars.filter((bar) => bar.whole >= ENOUGH_ROWS);
  const mostShare = isOfAll
    ? Math.max(...(sound.length ? sound : bars).map((bar) => bar.share), 0.01)
    : 1;
  const colours = [...series.map((x) => x.colour), GREY];
  const { times } = about.columns[TIME];
  const step = Math.min(
    ...DRAWN.slice(1)
      .map((at) => times[at] - times[at - 1])
      .filter(Boolean),
  );
  const gaps = DRAWN.map((at) =>
    at ? Math.min(Math.round((times[at] - times[at - 1]) / step) - 1, MAX_GAP) : 0,
  );
  const width = DRAWN.length + sum(gaps);
  const shown = filters.range?.last ?? DRAWN.length - 1;

  /** @param {number[]} counts @param {number} height @param {Content} caption */
  const stack = (counts, height, caption, kind = "") => {
    const parts = counts.map(
      (count, at) =>
        count > 0 && make("span", { style: `--colour: ${colours[at]}; flex: ${count}` }),
    );
    const style = `height: ${percent(Math.min(height, 1))}`;
    return make(
      "span",
      { class: `plot ${kind}` },
      make("span", { class: "stack", style }, parts, caption),
    );
  };
  let sinceTick = width;
  const columns = bars.toReversed().map(({ period, counts, rows, whole, share }) => {
    const hasTick = width <= MAX_TICKS + 1 || sinceTick >= width / MAX_TICKS;
    sinceTick = (hasTick ? 0 : sinceTick) + 1 + gaps[period];
    const isOutside =
      filters.range && (period < filters.range.first || period > filters.range.last);
    /** @param {string} text */
    const caption = (text, isKey = period === shown) =>
      rows > 0 && (isKey || width <= MAX_CAPTIONS) && make("span", { class: "value" }, text);
    const said =
      IS_RATING && !isOfAll && !filters.aspect
        ? amount(meanValue(members[period]))
        : percent(share, share < 0.1 ? 1 : 0);
    const title = `${groupName(TIME, period)}: ${rowCount(rows)}${rows ? `, ${said}` : ""}`;
    const content = [
      stack(
        counts,
        rows / mostRows,
        caption(
          number(rows),
          period === shown || (period === highest && Math.abs(period - shown) > width / 12),
        ),
      ),
      stack(
        counts,
        rows / (whole || 1) / mostShare,
        caption(said),
        whole < ENOUGH_ROWS ? "few" : "",
      ),
      make("span", { class: "tick" }, hasTick && make("span", {}, shortPeriod(period))),
    ];
    const attributes = { title, "aria-label": rows > 0 && title, class: isOutside && "outside" };
    return [
      gaps[period] > 0 && make("span", { style: `flex: ${gaps[period]}` }),
      figure(content, toPeriods(period), rows, attributes),
    ];
  });

  const legend = [...series, { name: say("otherLabels"), colour: GREY }].filter((_, at) =>
    bars.some((bar) => bar.counts[at]),
  );
  const shareTitle = isOfAll
    ? say("shareOfAll")
    : IS_RATING && !filters.aspect
      ? say("mean")
      : say("shareOf", { label: series[0].name });
  const undated = ofAnyPeriod.length - sum(bars.map((bar) => bar.rows));
  return [
    make("h2", {}, say("overTime")),
    make(
      "p",
      { class: "legend note" },
      legend.map((x) => named(x.name, () => x.colour)),
    ),
    make(
      "div",
      { class: width > 60 ? "chart dense" : "chart" },
      make("small", {}, say("rowCount")),
      make("small", {}, shareTitle),
      columns.reverse(),
    ),
    note(
      filters.range && `${say("outside")} `,
      bars.some((bar) => bar.rows && bar.whole < ENOUGH_ROWS) &&
        `${say("paleShares", { count: ENOUGH_ROWS })} `,
      undated > 0 && say("undated", { rows: rowCount(undated) }),
    ),
  ];
}
