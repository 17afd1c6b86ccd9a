// The list of a page's sentences or matches, which always says how much of it is shown.
import { showRows } from "../../io/pages/filters.js";
import { $, address, button, note, number } from "../../io/pages/kit.js";
import { withSearchMarks } from "../../io/pages/text.js";
import { say } from "./wording.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @import { Sentence } from "./tree.js"
 */

// So many pages' worth of rows can be shown at once, and are printed.
const MOST_PAGES = 20;

/** @type {() => void} */
let showAll = () => {};
addEventListener("beforeprint", () => showAll());

/**
 * @template Row
 * @param {Row[]} rows
 * @param {number} page How many are shown at first.
 * @param {(row: Row) => Content} draw
 * @param {string} counted What the page says of their number.
 */
export function showList(rows, page, draw, counted) {
  let shown = 0;
  showRows(rows, page, (first) => {
    shown = first.length;
    return first.map(draw);
  });
  const cut = shown < rows.length ? say("firstShown", { count: number(shown) }) : "";
  $("count").textContent = [counted, cut].filter(Boolean).join("; ");
  showAll = () => {};
  if (cut && rows.length <= MOST_PAGES * page) {
    showAll = () => address.set({ n: rows.length }, true);
    const text = say("showAll", { count: number(rows.length) });
    $("rows").append(" ", button("show-all", text, showAll, { class: "more" }));
  }
  if (cut) $("rows").append(note(`${counted}; ${cut}`));
}

/**
 * Returns a sentence's row and the user's cells.
 * @param {Sentence} sentence
 */
export function placeOf({ row, cells }) {
  const filled = Object.entries(cells).filter(([, cell]) => cell);
  return [`#${row}`, filled.map(([name, cell]) => [` · ${name}: `, withSearchMarks(cell)])];
}
