// The wording of the report.
import { number } from "../../io/pages/kit.js";
import { translator } from "../../io/pages/wording.js";
import { about, TIME } from "./selection.js";

/** @import { Content } from "../../io/pages/kit.js" */

const WORDING = {
  rows: { ko: "{count}건", en: "{count} rows" },
  oneRow: { ko: "1건", en: "1 row" },
  ofAll: { ko: "전체 {all}건 중 {rows}", en: "{rows} of {all}" },
  filtered: { ko: "조건:", en: "Filters:" },
  remove: { ko: "{filter} 조건 빼기", en: "Remove the filter {filter}" },
  from: { ko: "시작", en: "From" },
  to: { ko: "끝", en: "To" },
  print: { ko: "인쇄", en: "Print" },
  filters: { ko: "조건 고르기", en: "Filters" },
  search: { ko: "검색", en: "Search" },
  label: { ko: "분류", en: "Label" },
  rating: { ko: "예측값", en: "Predicted value" },
  onlyUnsure: { ko: "불확실한 것만", en: "Unsure only" },
  nothing: { ko: "조건에 맞는 글이 없습니다.", en: "No row matches these filters." },
  texts: { ko: "원문", en: "Rows" },
  toRows: { ko: "원문으로 가기", en: "Go to the rows" },
  rowCount: { ko: "건수", en: "Rows" },
  share: { ko: "비율", en: "Share" },
  phrase: { ko: "표현", en: "Phrase" },
  sampled: {
    ko: "항목, 의견, 표현은 전체 {all}건에서 무작위로 뽑은 {count}건으로 셉니다. 분류는 모든 글로 셉니다.",
    en: "Aspects, opinions and phrases count a random sample of {count} of the {all} rows. Labels count all rows.",
  },
  month: { ko: "{year}년 {part}월", en: "{year}-{digits}" },
  quarter: { ko: "{year}년 {part}분기", en: "{year} Q{part}" },
  year: { ko: "{year}년", en: "{year}" },
  week: { ko: "{name} 주", en: "week of {name}" },
  otherGroups: { ko: "그 밖", en: "Others" },
  blankGroup: { ko: "빈칸", en: "Blank" },

  findings: { ko: "요약", en: "In short" },
  shares: { ko: "{rows} 가운데 {shares}입니다.", en: "Of {rows}, {shares}." },
  labelShare: { ko: "{label} {share}", en: "{share} are {label}" },
  range: { ko: "(95% 구간 {low}~{high})", en: "(95% interval {low} to {high})" },
  meanValue: {
    ko: "{rows}의 평균 예측값은 {mean}입니다.",
    en: "The mean value of {rows} is {mean}.",
  },
  surge: {
    ko: "{period}에는 {rows}으로 직전 기간의 {times}배입니다.",
    en: "{period} has {rows}, {times} times as many as the period before.",
  },
  rose: {
    ko: "{label} 비율은 {earlier} {before}에서 {period} {now}로 올랐습니다.",
    en: "The share of {label} rose from {before} in {earlier} to {now} in {period}.",
  },
  fell: {
    ko: "{label} 비율은 {earlier} {before}에서 {period} {now}로 내렸습니다.",
    en: "The share of {label} fell from {before} in {earlier} to {now} in {period}.",
  },
  steady: {
    ko: "{period}의 {label} 비율은 {now}로, {earlier}({before})에 견주어 뚜렷한 변화가 없습니다.",
    en: "The share of {label} is {now} in {period}, with no clear change from {earlier} ({before}).",
  },
  topComplaints: { ko: "가장 많은 불만은 {list}입니다.", en: "Most complaints: {list}." },
  topPraise: { ko: "가장 많은 칭찬은 {list}입니다.", en: "Most praise: {list}." },
  topRequests: { ko: "가장 많은 요청은 {list}입니다.", en: "Most requests: {list}." },
  bestAspect: { ko: "평이 가장 좋은 항목은 {aspect}입니다.", en: "{aspect} is liked best." },
  worstAspect: { ko: "평이 가장 나쁜 항목은 {aspect}입니다.", en: "{aspect} is liked least." },
  topRising: { ko: "{period}에 부쩍 늘어난 말은 {list}입니다.", en: "Rising in {period}: {list}." },

  aspects: { ko: "항목별 평가", en: "Aspects" },
  aspect: { ko: "항목", en: "Aspect" },
  polarity: { ko: "의견", en: "Opinion" },
  positive: { ko: "칭찬", en: "Praise" },
  negative: { ko: "불만", en: "Complaints" },
  request: { ko: "요청", en: "Requests" },
  aspectsOverTime: { ko: "항목별 불만 비율의 추이", en: "Complaints by aspect, over time" },
  aboutAspects: {
    ko: "비율은 그 항목에 의견을 낸 글 가운데 차지하는 몫입니다. 한 글이 칭찬과 불만을 함께 담을 수 있습니다.",
    en: "Shares are of the rows with an opinion on the aspect. A row can both praise and complain.",
  },
  noOpinions: { ko: "해당하는 의견이 없습니다.", en: "None." },
  more: { ko: "{count}개 더 보기", en: "Show {count} more" },
  notPrinted: {
    ko: "나머지 {count}개는 화면에서 볼 수 있습니다.",
    en: "{count} more are on the screen.",
  },

  overTime: { ko: "기간별 추이", en: "Over time" },
  shareOf: { ko: "{label} 비율", en: "Share of {label}" },
  shareOfAll: { ko: "그 기간의 글에서 차지하는 비율", en: "Share of the period's rows" },
  mixed: { ko: "칭찬과 불만", en: "Both" },
  otherLabels: { ko: "그 밖", en: "Others" },
  outside: {
    ko: "흐린 막대는 고른 기간 밖입니다.",
    en: "Pale bars lie outside the chosen periods.",
  },
  paleShares: {
    ko: "{count}건 미만인 기간의 비율은 흐리게 그렸습니다.",
    en: "Shares of under {count} rows are pale.",
  },
  undated: {
    ko: "날짜가 없거나 동떨어진 {rows}은 그리지 않았습니다.",
    en: "Left out: {rows} with no date or a stray one.",
  },

  totals: { ko: "분류별 건수", en: "Rows by label" },
  estimate: { ko: "추정 비율", en: "Estimate" },
  interval: { ko: "95% 구간", en: "95% interval" },
  checked: {
    ko: "추정 비율과 구간은 무작위로 뽑아 사람이 확인한 {count}건으로 모델의 오류를 바로잡은 값입니다.",
    en: "The estimates correct the model's errors by {count} random rows that a person checked.",
  },
  checkedAlone: {
    ko: "추정 비율과 구간은 무작위로 뽑아 사람이 확인한 {count}건만으로 구한 값입니다.",
    en: "The estimates come from {count} random rows that a person checked.",
  },
  checkedWhole: {
    ko: "추정 비율과 구간은 조건이 없을 때만 나옵니다.",
    en: "Estimates and intervals are shown when no filter is set.",
  },
  aboutSeveral: {
    ko: "한 건에 분류가 여럿일 수 있어 합이 100%를 넘을 수 있습니다.",
    en: "A row can have several labels, so the shares may add up to more than 100%.",
  },
  by: { ko: "{column}별 비율", en: "By {column}" },
  mean: { ko: "평균", en: "Mean" },
  highest: {
    ko: "▲는 {count}건 이상인 묶음 가운데 가장 높은 값입니다.",
    en: "▲ marks the highest among groups of {count} rows or more.",
  },
  fewRows: {
    ko: "기울인 숫자는 {count}건 미만으로 구한 값입니다.",
    en: "Italic figures rest on under {count} rows.",
  },
  allLabels: { ko: "모든 분류의 비율", en: "The shares of all labels" },

  rising: { ko: "{period}에 새로 나오거나 늘어난 말", en: "New or rising in {period}" },
  compared: {
    ko: "{recent}({recentRows})의 비율이 {earlier}({earlierRows})의 두 배 이상이고, 우연으로 보기 어려운 말입니다. 같은 글은 기간마다 한 번만 셉니다.",
    en: "At least twice as common in {recent} ({recentRows}) as in {earlier} ({earlierRows}), and beyond chance. Copies of a text count once in each period.",
  },
  leftOut: {
    ko: "날짜가 동떨어진 {periods}({rows})은 비교에서 뺐습니다.",
    en: "This leaves out {periods} ({rows}), which lies far from the other dates.",
  },
  nothingRising: { ko: "뚜렷하게 늘어난 말이 없습니다.", en: "Nothing rose by more than chance." },
  isNew: { ko: "처음 나옴", en: "new" },
  before: { ko: "이전 {rows}", en: "{rows} before" },
  together: { ko: "함께: {list}", en: "with {list}" },

  phrases: { ko: "분류별 주요 표현", en: "Key phrases" },
  somePhrases: { ko: "분류 {count}개의 주요 표현", en: "Key phrases of the first {count} labels" },
  aboutPhrases: {
    ko: "다른 글보다 유난히 자주 나오는 순서이고, 숫자는 그 표현이 든 건수입니다.",
    en: "The most typical come first, each with the number of rows that hold it.",
  },
  noPhrases: {
    ko: "되풀이되는 표현을 찾기에는 글이 너무 적습니다.",
    en: "These rows are too few for any phrase to stand out.",
  },

  method: {
    ko: "분류는 모델({model})이 붙였고, 칭찬·불만·요청은 절마다 자동으로 판단했으므로 틀릴 수 있습니다. 모델이 확신하지 못한 글은 {unsure}입니다.",
    en: "The model {model} gave the labels, and praise, complaints and requests are read from each clause by machine, so some are wrong. The model is unsure of {unsure}.",
  },
  aboutStories: {
    ko: "같은 것에 대한 의견은 하나로 묶고, 가장 흔한 표현으로 부릅니다.",
    en: "Opinions on one thing count together, under their commonest wording.",
  },
  givenRows: { ko: "{rows}은 사람이 붙인 분류로 셉니다.", en: "A person labelled {rows}." },
  validated: {
    ko: "사람이 분류한 {count}건으로 검증한 모델의 성적: {scores}.",
    en: "The model's scores on {count} labelled rows: {scores}.",
  },
  accuracy: { ko: "정확도", en: "accuracy" },
  macro_f1: { ko: "분류별 평균 F1", en: "macro-F1" },
  micro_f1: { ko: "전체 F1", en: "micro-F1" },
  pearson: { ko: "상관계수", en: "correlation" },
  mae: { ko: "평균 오차", en: "mean error" },
};

/** @typedef {keyof typeof WORDING} Message */

export const say = translator(WORDING);

/** As `say`, with elements among the values. @param {Message} key @param {Record<string, Content>} values */
export function sentence(key, values) {
  const marks = Object.fromEntries(Object.keys(values).map((name) => [name, `\n${name}\n`]));
  return say(key, marks)
    .split("\n")
    .map((part, at) => (at % 2 ? values[part] : part));
}

/** @param {Content[]} items */
export const joined = (items, separator = ", ") => items.map((x, at) => [at > 0 && separator, x]);

const MAX_NAME = 30;

/** Shortens a name that would crowd a sentence. @param {string} name */
export function brief(name) {
  const letters = [...name];
  return letters.length > MAX_NAME ? `${letters.slice(0, MAX_NAME).join("")}…` : name;
}

/** @param {number} count */
export const rowCount = (count) => say(count === 1 ? "oneRow" : "rows", { count: number(count) });

/** Returns what the page calls a group. @param {number} column @param {number} group */
export function groupName(column, group) {
  const { groups, period, times } = about.columns[column];
  const name = groups[group];
  if (name === "…" || name === "-") return say(name === "…" ? "otherGroups" : "blankGroup");
  if (!period || period === "day" || group >= times.length) return name;
  const [year, digits = ""] = name.split(/-Q?/);
  return say(/** @type {Message} */ (period), { name, year, digits, part: Number(digits) });
}

/** @param {number} first @param {number} last */
export function periodNames(first, last = first) {
  const { groups, period } = about.columns[TIME];
  if (period === "week") {
    const sunday = new Date(Date.parse(groups[last]) + 6 * 24 * 3600 * 1000);
    return `${groups[first]} ~ ${sunday.toISOString().slice(0, 10)}`;
  }
  const [from, to] = [first, last].map((at) => groupName(TIME, at));
  const year = from.match(/^\d{4}년 /)?.[0] ?? "";
  return first === last ? from : `${from} ~ ${to.startsWith(year) ? to.slice(year.length) : to}`;
}

/** Returns a period's name for an axis, as 25.03 for 2025-03. @param {number} period */
export function shortPeriod(period) {
  const name = about.columns[TIME].groups[period];
  return about.columns[TIME].period
    ? name.replace(/^\d\d(?=\d\d-)/, "").replaceAll("-", ".")
    : name;
}
