// The list of all rows, to search, filter and correct. A row that is corrected stays where it is.
import { $, address, button, make, note, number } from "../../io/pages/kit.js";
import { markedText } from "../../io/pages/text.js";
import { classesOf, get, namesOf, page, send, sendInTurn } from "./api.js";
import {
  classOptions,
  draw,
  input,
  isSeveral,
  line,
  select,
  setText,
  updateMenu,
} from "./parts.js";
import { say } from "./wording.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @import { Class, Row, View } from "./api.js"
 * @typedef {{total: number, page: number, first: number, unguessed: number, rows: Row[]}} Listing
 */

const FILTERS = /** @type {const} */ ([
  "all",
  "labelled",
  "unlabelled",
  "doubted",
  "skipped",
  "sure",
]);
const EXCERPT = 200;
const CONTEXT = 40;

/** @type {Listing | null} */
let listing = null;
/** The query of the list that is shown or on its way, and the state of the job at that time. */
let asked = { query: "", acts: 0, counts: "" };
let isLoading = false;
/** @type {Map<number, number[]>} What the user has changed in a screenful before confirming it. */
const changed = new Map();
/** @type {Set<number>} The doubted rows that have had their second look on this screen. */
const settled = new Set();

const shown = () => FILTERS.find((name) => name === address.get("show")) ?? "all";

/** @type {(changes: Record<string, string>, replace?: boolean) => void} */
const filter = (changes, replace) => address.set({ ...changes, page: null }, replace);

/** Makes the list be fetched anew when it is next shown. */
export const forgetList = () => {
  asked = { ...asked, query: "" };
};

/** @param {View} view */
async function refresh(view) {
  const wanted = ["class", "search", "page"].flatMap((name) => {
    const value = address.get(name);
    return value ? [[name, value]] : [];
  });
  const query = [["show", shown()], ...wanted];
  const counts = JSON.stringify([view.labelled, view.waiting, view.model.stage]);
  const now = { query: JSON.stringify(query), acts: page.acts, counts };
  if (JSON.stringify(now) === JSON.stringify(asked)) return;
  const isNewScreen = now.acts !== asked.acts && page.done !== "correct";
  const isWhole = now.query !== asked.query || isNewScreen || !listing?.rows.length || isLoading;
  // The model must not change a screenful while the user reads it.
  if (!isWhole && shown() === "sure") return;
  asked = now;
  isLoading = isWhole;
  const rows = listing?.rows.map((row) => ["row", `${row.number}`]) ?? [];
  const answer = /** @type {Listing | null} */ (await get("rows", isWhole ? query : rows));
  if (asked !== now) return;
  isLoading = false;
  if (!answer) return forgetList();
  if (isWhole) for (const choices of [changed, settled]) choices.clear();
  listing = { ...listing, ...answer };
  page.redraw();
}

/** @type {(row: Row) => number[]} */
const chosenFor = (row) =>
  shown() === "sure" ? (changed.get(row.number) ?? row.guess) : row.classes;

/** @type {(row: Row, classes: number[]) => Promise<void>} */
async function choose(row, classes) {
  if (shown() === "sure") changed.set(row.number, classes);
  else if (await sendInTurn("correct", { labels: { [row.number]: classes } })) {
    Object.assign(row, { classes, is_skipped: !classes.length });
    settled.add(row.number);
  } else draw($(`controls-${row.number}`), null, () => null); // The menu must show what is saved.
  page.redraw();
}

async function confirmAll() {
  const labels = (listing?.rows ?? []).map((row) => [row.number, chosenFor(row)]);
  if (!isLoading && (await send("confirm", { labels: Object.fromEntries(labels) }))) scrollTo(0, 0);
}

/** @type {(text: string) => number[][]} Where the searched words are, in code points. */
function marksIn(text) {
  const words = (address.get("search") ?? "").normalize("NFC").split(/\s+/).filter(Boolean);
  const spaced = (/** @type {string} */ word) =>
    [...word].map((letter) => `\\u{${letter.codePointAt(0)?.toString(16)}}`).join("\\s*");
  const matches = words.length ? text.matchAll(new RegExp(words.map(spaced).join("|"), "giu")) : [];
  return [...matches].slice(0, 50).map((match) => {
    const start = [...text.slice(0, match.index)].length;
    return [start, start + [...match[0]].length];
  });
}

/** @param {string} text */
function textView(text) {
  const [letters, marks] = [[...text.normalize("NFC")], marksIn(text.normalize("NFC"))];
  const whole = make("p", { class: "text", lang: "ko" }, markedText(letters, [], marks));
  if (letters.length <= EXCERPT) return whole;
  const from = Math.max((marks[0]?.[0] ?? 0) - CONTEXT, 0);
  const excerpt = markedText(letters, [], marks, from, Math.min(from + EXCERPT, letters.length));
  return [
    make("p", { lang: "ko" }, from > 0 && "… ", excerpt, " …"),
    make("details", {}, make("summary", {}, say("wholeText")), whole),
  ];
}

/** @type {(row: Row, classes: Class[]) => Content} A menu for each label, and one for a further. */
function controls(row, classes) {
  const chosen = classesOf(chosenFor(row)).map(({ id }) => id);
  const menus = isSeveral() || !chosen.length ? [...chosen, undefined] : chosen;
  const blank = shown() === "sure" || row.is_skipped ? "isSkipped" : "noLabel";
  const differs = namesOf(row.guess) && `${row.guess}` !== `${chosen.toSorted((a, b) => a - b)}`;
  const isDoubted = shown() === "doubted" && !settled.has(row.number);
  const offersGuess = differs && shown() !== "sure" && (isDoubted || !chosen.length);
  const guess = say("takeGuess", { name: namesOf(row.guess) });
  return [
    menus.map((id, at) => {
      const onchange = () => {
        const all = chosen.toSpliced(at, 1, Number(menu.value));
        choose(row, [...new Set(all.filter(Boolean))]);
      };
      const label = say("labelOf", { row: row.number });
      const menu = make(
        "select",
        { id: `label-${row.number}-${at}`, "aria-label": label, class: id && "given", onchange },
        classOptions(say(at && !id ? "further" : blank), classes, id),
      );
      return menu;
    }),
    offersGuess && button(`take-${row.number}`, guess, () => choose(row, row.guess)),
    isDoubted && button(`keep-${row.number}`, say("keep"), () => choose(row, chosen)),
  ];
}

/** @param {Row} row */
function rowView({ number: row, copies, text }) {
  const more = copies > 1 && ` · ${say("copies", { copies: number(copies) })}`;
  return make(
    "article",
    { tabindex: -1, "data-row": row },
    make("div", {}, make("small", {}, say("row", { row: number(row) }), more), textView(text)),
    make("div", { id: `controls-${row}`, class: "line" }),
  );
}

export function buildList() {
  forgetList();
  /** @type {(title: "search" | "show" | "className", control: HTMLElement) => Content} */
  const field = (title, control) => make("label", {}, say(title), control);
  const oninput = () => filter({ search: input("search").value }, true);
  const [show, only] = ["show", "class"].map((id) =>
    make("select", { id, onchange: () => filter({ [id]: select(id).value }) }),
  );
  draw(show, "", () => FILTERS.map((name) => make("option", { value: name }, say(name))));
  const turn = (/** @type {number} */ step) => () => {
    address.set({ page: (listing?.page ?? 0) + step });
    scrollTo(0, 0);
  };
  return [
    make(
      "div",
      { class: "filters" },
      field("search", make("input", { id: "search", type: "search", maxlength: 200, oninput })),
      field("show", show),
      field("className", only),
    ),
    make("p", { id: "list-hint" }),
    make("p", { id: "list-count", class: "note", role: "status" }),
    make("div", { id: "rows" }),
    line(
      button("confirm-all", "", confirmAll, { class: "primary" }),
      button("previous", say("previous"), turn(-1)),
      button("next", say("next"), turn(1)),
    ),
  ];
}

/** @param {View} view */
export function updateList(view) {
  // Setting a field's value would end the syllable that is being composed in it.
  const search = address.get("search") ?? "";
  if (input("search").value !== search) input("search").value = search;
  select("show").value = shown();
  updateMenu(select("class"), say("anyClass"), view.classes);
  select("class").value = address.get("class") ?? "";
  if (select("class").selectedIndex < 0) return filter({ class: "" }, true);
  refresh(view);
  $("rows").ariaBusy = `${isLoading}`;
  $("rows").inert = isLoading;
  if (!listing || isLoading) return;

  const { rows, total, first, unguessed } = listing;
  const last = first + rows.length - 1;
  const count = say("listed", { first: number(first), last: number(last), total: number(total) });
  const usesGuesses = shown() === "sure" || address.get("class");
  const partial = usesGuesses && unguessed ? say("unguessed", { count: number(unguessed) }) : "";
  setText("list-hint", say(`${shown()}Hint`));
  setText("list-count", `${total ? count : ""} ${partial}`);
  const texts = [search, rows.map((row) => row.number)];
  draw($("rows"), texts, () => (rows.length ? rows.map(rowView) : note(say("noRows"))));
  const names = view.classes.map(({ id, name }) => [id, name]);
  for (const row of rows) {
    const state = [chosenFor(row), row.is_skipped, row.guess, settled.has(row.number)];
    const data = [state, names, shown(), isSeveral()];
    draw($(`controls-${row.number}`), data, () => controls(row, view.classes));
  }
  setText("confirm-all", say("confirmAll", { count: rows.length }));
  $("confirm-all").hidden = shown() !== "sure" || !rows.length;
  $("previous").hidden = first === 1;
  $("next").hidden = last >= total;
}
