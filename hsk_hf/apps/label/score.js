// The view of the model's score, its learning curve, and saving it.
import {
  $,
  button,
  make,
  note,
  number,
  numberCell,
  numberHead,
  percent,
  table,
} from "../../io/pages/kit.js";
import { send, urlOf } from "./api.js";
import { draw, line, setText } from "./parts.js";
import { say } from "./wording.js";

/** @import { Share, View } from "./api.js" */

const CHART = { width: 360, height: 190, left: 40, right: 345, top: 10, bottom: 150 };
const MIN_CLASS_ROWS = 5; // A share of fewer says nothing.

/** @param {Share} share */
const figures = ({ share, low, high, rows }) => ({
  share: percent(share, 0),
  low: percent(low, 0),
  high: percent(high, 0),
  rows: number(rows),
});

/** @param {View} view */
export const scoreText = ({ score }) => (score ? say("score", figures(score.accuracy)) : "");

/** @param {View} view */
export function adviceText({ advice, next_advice, rare, model }) {
  if (advice === "noScore" && (model.error || (model.stage && model.stage !== "learning")))
    return "";
  const isLate = advice === "enough" || advice === "allDone";
  const caveat = isLate && rare.length ? ` ${say("rare", { names: rare.join(", ") })}` : "";
  return say(advice, { count: number(next_advice) }) + caveat;
}

/** @type {(tag: string, attributes: object, ...content: (Node | string)[]) => SVGElement} */
function svg(tag, attributes, ...content) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...content);
  return element;
}

/** @param {View["curve"]} curve */
function chart(curve) {
  const { width, height, left, right, top, bottom } = CHART;
  const most = curve[curve.length - 1].labels;
  const floor = Math.min(Math.floor(5 * Math.min(...curve.map(({ low }) => low))) / 5, 0.6);
  const x = (/** @type {number} */ labels) => left + ((right - left) * labels) / most;
  const y = (/** @type {number} */ share) =>
    bottom - ((bottom - top) * (share - floor)) / (1 - floor);
  const path = (/** @type {keyof Share} */ key) =>
    curve.map((at) => `${x(at.labels)},${y(at[key])}`);
  const levels = [0, 0.2, 0.4, 0.6, 0.8, 1].filter((level) => level >= floor - 0.01);
  const told = curve.map((at) => `${number(at.labels)}: ${percent(at.share, 0)}`);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": told.join(", ") },
    ...levels.flatMap((level) => [
      svg("line", { x1: left, x2: right, y1: y(level), y2: y(level) }),
      svg("text", { x: left - 5, y: y(level) + 4, "text-anchor": "end" }, percent(level, 0)),
    ]),
    svg("polygon", { points: [...path("low"), ...path("high").reverse()].join(" ") }),
    svg("polyline", { points: path("share").join(" ") }),
    ...curve.map((at, index) =>
      svg("circle", { cx: x(at.labels), cy: y(at.share), r: 3 }, svg("title", {}, told[index])),
    ),
    ...[0, Math.round(most / 2), most].map((labels) =>
      svg("text", { x: x(labels), y: bottom + 16, "text-anchor": "middle" }, number(labels)),
    ),
    svg("text", { x: x(most / 2), y: height - 5, "text-anchor": "middle" }, say("curveAxis")),
  );
}

/** @param {Share | null | undefined} share */
function shareCell(share) {
  if (!share || share.rows < MIN_CLASS_ROWS) return numberCell(make("small", {}, say("tooFew")));
  const { share: value, low, high } = figures(share);
  return numberCell(value, " ", make("small", {}, `${low.slice(0, -1)}–${high}`));
}

/** @param {View} view */
function classTable({ classes, score }) {
  const columns = /** @type {const} */ (["labelCount", "recall", "precision"]);
  const rows = classes.map(({ id, name, rows }) => [
    name,
    numberCell(number(rows)),
    shareCell(score?.classes[id]?.recall),
    shareCell(score?.classes[id]?.precision),
  ]);
  const head = [say("className"), ...columns.map((title) => numberHead(say(title)))];
  return table(say("byClass"), head, rows);
}

export function buildScore() {
  const sheet = { id: "sheet", class: "button", href: urlOf("sheet.xlsx"), download: "" };
  const report = { id: "report", class: "button", href: urlOf("report.html"), target: "_blank" };
  return [
    make("p", { id: "score", class: "large" }),
    make("p", { id: "advice" }),
    line(
      button("train", say("train"), () => send("train"), { class: "primary" }),
      make("a", sheet, say("sheet")),
      make("a", report, say("openReport")),
    ),
    make("p", { id: "job", role: "status" }),
    make("div", { id: "details" }),
  ];
}

/** @param {View} view */
export function updateScore(view) {
  const { score, curve, classes, job, drops_labels } = view;
  setText("score", scoreText(view));
  setText("advice", adviceText(view));
  $("advice").className = view.advice;
  setText("job", job.stage ? say(job.stage, { error: job.error, folder: job.folder }) : "");
  const isRunning = job.stage === "training" || job.stage === "reporting";
  $("job").className = isRunning || job.stage === "trained" ? "" : "warning";
  $("train").toggleAttribute("disabled", isRunning);
  $("report").hidden = !job.has_report;
  draw($("details"), [score, curve, classes, drops_labels], () => {
    if (!score) return null;
    const plot = curve.length > 1 && [make("h2", {}, say("curve")), chart(curve)];
    const method = note(say("method", figures(score.accuracy)), drops_labels && say("firstLabel"));
    return [
      make("div", {}, make("h2", {}, say("byClass")), classTable(view), method),
      make("div", {}, plot),
    ];
  });
}
