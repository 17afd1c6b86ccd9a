// The view that offers one row at a time. Nothing in it moves when the text's length changes.
import { $, address, button, make, named, number, palette } from "../../io/pages/kit.js";
import { markedText } from "../../io/pages/text.js";
import { classesOf, namesOf, page, send } from "./api.js";
import { draw, isSeveral, keyed, line, openList, setText } from "./parts.js";
import { adviceText, scoreText } from "./score.js";
import { say } from "./wording.js";

/** @import { View } from "./api.js" */

/** @type {Set<number>} The classes chosen so far, where a row may have several. */
const picked = new Set();
let pickedFor = 0;

/** @param {number[]} classes */
function save(classes) {
  const row = page.view?.row;
  if (row) send("label", { labels: { [row.number]: classes } });
}

/** @param {number} id */
function pick(id) {
  if (!isSeveral()) return save([id]);
  if (!picked.delete(id)) picked.add(id);
  page.redraw();
}

const toAccept = () => classesOf(picked.size ? [...picked] : (page.view?.row?.guess ?? []));
const accept = () => toAccept().length && save(toAccept().map(({ id }) => id));

/**
 * Does what a key stands for in this view, and returns whether it stands for anything.
 * @param {string} key
 * @param {HTMLElement} target
 */
export function onRowKey(key, target) {
  const chosen = page.view?.classes.find((entry) => entry.key === key);
  const focused = Number(target.dataset.class);
  if (chosen) pick(chosen.id);
  else if (key === "s") save([]);
  else if (key === "enter" && focused) save([...picked, focused]);
  else if (key === "enter" && !target.matches("button, a, summary")) accept();
  else return false;
  return true;
}

export const buildRow = () => [
  make("h2", { id: "row-title" }),
  make("p", { id: "text", class: "text large", lang: "ko", tabindex: 0, "aria-live": "polite" }),
  make("p", { id: "guess", class: "note" }),
  line(
    button("accept", "", accept, { class: "primary" }),
    button("skip", keyed("S", say("skip")), () => save([])),
  ),
  make("div", { id: "picks" }),
  make("p", { id: "progress" }),
  make("p", { id: "row-advice" }),
  make("div", { id: "waiting", class: "line" }),
];

/** @param {View} view */
export function updateRow(view) {
  const { row, classes, waiting } = view;
  if (row?.number !== pickedFor || !isSeveral()) picked.clear();
  pickedFor = row?.number ?? 0;
  setText("row-title", row ? say("row", { row: number(row.number) }) : say("noRowLeft"));
  draw($("text"), row && [row.text, row.evidence], () => {
    $("text").scrollTop = 0;
    return row ? markedText([...row.text], row.evidence ?? [], []) : say("allDone");
  });
  const guess = namesOf(row?.guess ?? []);
  const hint = classes.length < 2 ? "addFirst" : guess ? "guess" : "noGuess";
  setText("guess", row ? say(hint, { name: guess }) : "");
  const acceptance = say(picked.size ? "confirm" : "accept");
  draw($("accept"), acceptance, () => keyed("Enter", acceptance));
  $("accept").toggleAttribute("disabled", !row || !toAccept().length);
  $("skip").toggleAttribute("disabled", !row);

  const colour = palette(classes.map(({ name }) => name));
  draw($("picks"), [classes.map(({ id, name }) => [id, name]), isSeveral(), !row], () => [
    classes.map(({ id, name, key }) =>
      button(`class-${id}`, keyed(key.toUpperCase(), named(name, colour)), () => pick(id), {
        class: "pick",
        "data-class": id,
        disabled: !row,
      }),
    ),
    button("edit-classes", say("editClasses"), () => address.set({ view: "classes" })),
  ]);
  for (const { id } of classes) {
    $(`class-${id}`).ariaPressed = isSeveral() ? `${picked.has(id)}` : null;
    $(`class-${id}`).classList.toggle("guessed", !!row?.guess.includes(id));
  }
  const progress = say("progress", { labelled: number(view.labelled), rows: number(view.rows) });
  setText("progress", `${progress} ${scoreText(view)}`);
  setText("row-advice", row ? adviceText(view) : "");
  $("row-advice").className = view.advice;
  const isOver = !row || view.advice === "enough";
  draw($("waiting"), [waiting, isOver], () => [
    isOver && button("to-score", say("toFinish"), () => address.set({ view: "score" })),
    /** @type {const} */ (["doubted", "skipped", "sure"])
      .filter((show) => waiting[show])
      .map((show) => button(show, `${say(show)} (${number(waiting[show])})`, () => openList(show))),
  ]);
}
