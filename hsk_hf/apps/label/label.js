// The page of `hsk label`: its four views, the line that says what was saved, and the keys.
import {
  $,
  address,
  button,
  keepingFocus,
  make,
  number,
  start,
  TITLE,
} from "../../io/pages/kit.js";
import { page, poll, send } from "./api.js";
import { buildClasses, updateClasses } from "./classes.js";
import { buildList, forgetList, updateList } from "./list.js";
import { input, isSeveral, keyed, setText } from "./parts.js";
import { buildRow, onRowKey, updateRow } from "./row.js";
import { buildScore, updateScore } from "./score.js";
import { isMessage, say } from "./wording.js";

/** @import { Act, View } from "./api.js" */

const VIEWS = {
  row: { build: buildRow, update: updateRow },
  list: { build: buildList, update: updateList },
  classes: { build: buildClasses, update: updateClasses },
  score: { build: buildScore, update: updateScore },
};
const NAMES = /** @type {(keyof typeof VIEWS)[]} */ (Object.keys(VIEWS));
const POLL_MS = 1500;
// A click changes what lies under the pointer, so the second of a double tap must do nothing.
const DOUBLE_TAP_MS = 450;

let isSettling = false;

const shownView = () => NAMES.find((name) => name === address.get("view")) ?? "row";
const focusView = () => $(`${shownView()}-view`).focus({ preventScroll: true });

/** @param {"undo" | "redo"} route */
function travel(route) {
  const act = page.view?.[route];
  if (act) send(route, { event: act.event });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key, code } = event;
  if (!(target instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.altKey) return;
  // The browser would click the focused button again for each repeat.
  if (event.repeat && key === "Enter") return event.preventDefault();
  if (event.repeat || target.matches("input:not([type=checkbox]), select")) return;
  // The key's place counts, so that a Korean layout gives the same.
  const place = code.replace(/^(Key|Digit|Numpad)/, "").toLowerCase();
  if (place === "u" || place === "r") travel(place === "u" ? "undo" : "redo");
  else if (shownView() !== "row" || !onRowKey(place, target)) return;
  event.preventDefault();
  focusView();
}

/**
 * Lets one gesture do one act, and then takes the focus off the button, lest Enter repeat it.
 * @param {MouseEvent} event
 */
function onClick(event) {
  const control = event.target instanceof Element && event.target.closest("button, a");
  if (!control) return;
  const isPointer = event.detail > 0;
  const isToggle = control.matches("[aria-pressed]");
  if (event.detail > 1 || (isPointer && control.ariaDisabled === "true")) {
    event.preventDefault();
    event.stopPropagation();
  } else if (isPointer && !isToggle && control.matches(":is(section, #bar) button")) {
    settle(true);
    setTimeout(() => settle(false), DOUBLE_TAP_MS);
  }
  // Enter in a field clicks its button, and Space toggles a class. Both leave the focus in place.
  if (isPointer || (control === document.activeElement && !isToggle)) {
    const near = control.closest("article");
    near ? near.focus({ preventScroll: true }) : focusView();
  }
}

function settle(state = isSettling) {
  isSettling = state;
  for (const control of document.querySelectorAll(":is(section, #bar) button")) {
    control.ariaDisabled = `${state}`;
  }
}

/** @param {Act} act */
function actText({ kind, names, rows, text }) {
  const key = kind !== "label" ? kind : rows.length > 1 ? "rows" : names.length ? kind : "skip";
  const message = `did_${key}`;
  const values = { row: number(rows[0] ?? 0), count: rows.length, text, names: names.join(", ") };
  const returned = kind === "split" && rows.length ? ` ${say("returned", values)}` : "";
  return isMessage(message) ? say(message, { ...values, a: names[0], b: names[1] }) + returned : "";
}

/** @param {View} view */
function lastActText({ undo, redo }) {
  if (page.pending === "split") return say("splitting");
  if (redo && page.done !== "redo") return say("undone", { act: actText(redo) });
  return undo ? say("saved", { act: actText(undo) }) : "";
}

function update() {
  const { view, failure } = page;
  if (view && !address.get("view")) {
    const hasGroups = view.classes.some((entry) => entry.is_unnamed) && !view.labelled;
    return address.set({ view: hasGroups || view.classes.length < 2 ? "classes" : "row" }, true);
  }
  const shown = shownView();
  for (const name of NAMES) {
    $(`${name}-view`).hidden = name !== shown || !view;
    $(`${name}-tab`).ariaCurrent = name === shown ? "page" : null;
  }
  if (shown !== "list") forgetList();
  input("several").checked = isSeveral();
  $("several-option").hidden = shown !== "row" && shown !== "list";
  setText("status", failure ? say(failure) : "");
  if (!view) return;
  const { stage, error } = view.model;
  const starting = stage && stage !== "learning" ? say(stage) : "";
  setText("model", error ? say("fitFailed", { error }) : starting);
  $("model").className = error ? "warning" : "note";
  setText("last-act", failure ? "" : lastActText(view));
  $("undo").toggleAttribute("disabled", !view.undo);
  $("redo").toggleAttribute("disabled", !view.redo);
  VIEWS[shown].update(view);
  settle();
}

function build() {
  const onchange = () => address.set({ several: input("several").checked ? "1" : null }, true);
  const several = make("input", { id: "several", type: "checkbox", onchange });
  /** @param {keyof typeof VIEWS} view */
  const tab = (view) =>
    button(`${view}-tab`, say(`${view}Tab`), () => {
      address.set({ view });
      focusView();
    });
  return [
    make("nav", {}, NAMES.map(tab)),
    make("p", { id: "model", role: "status" }),
    NAMES.map((name) => make("section", { id: `${name}-view`, tabindex: -1 }, VIEWS[name].build())),
    make("label", { id: "several-option" }, several, say("several")),
    make(
      "div",
      { id: "bar" },
      make("p", { id: "status", class: "warning", role: "alert" }),
      make("p", { id: "last-act", role: "status" }),
      button("undo", keyed("U", say("undo")), () => travel("undo")),
      button("redo", keyed("R", say("redo")), () => travel("redo")),
    ),
  ];
}

page.redraw = () => keepingFocus(update);
start(() => say("title", { file: TITLE }), build, update);
addEventListener("keydown", onKey);
addEventListener("click", onClick, { capture: true });
setInterval(poll, POLL_MS);
send("next");
