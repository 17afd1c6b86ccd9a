// The page of `hsk label`. The server holds all choices, and knows what each tab can undo.
import {
  $,
  address,
  button,
  fill,
  keepingFocus,
  make,
  named,
  note,
  number,
  palette,
  percent,
  start,
  TITLE,
} from "../../io/pages/kit.js";
import { markedText } from "../../io/pages/text.js";
import { isMessage, say } from "./wording.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @import { Message } from "./wording.js"
 * @typedef {{id: number, name: string, rows: number}} Class
 * @typedef {{number: number, text: string, guess: number | null, evidence: number[][]}} Row
 * @typedef {{accuracy: number, low: number, high: number, rows: number, more_helps: boolean}} Score
 * @typedef {object} View What the server answers to each act.
 * @property {Class[]} classes
 * @property {number} rows
 * @property {number} labelled
 * @property {number} remaining
 * @property {Score | null} estimate
 * @property {{stage: Message | null, error: string, has_report: boolean}} job
 * @property {Row | null} row
 * @property {number | null} undoable The event that Undo would take back.
 */

const CLASS_KEYS = [..."1234567890qwertyiopadfghjklzxcvbnm"]; // U undoes, and S skips.
const POLL_MS = 2000;
// A click changes what lies under the pointer, so the second of a double tap must do nothing.
const DOUBLE_TAP_MS = 450;
// The controls on which Enter keeps its usual meaning. label.css hides the page's Enter for them.
const OWN_ENTER = "button, a, input[type=text], select";
const TAB = sessionStorage.getItem("tab") ?? crypto.randomUUID();

/** @type {View | null} */
let view = null;
/** @type {Message | null} */
let failure = null;
/** @type {Set<number>} The classes chosen so far, where a row may have several. */
const picked = new Set();
/** The last request. If no answer came, the same act is sent again under the same id. */
let request = { id: "", act: "", isPending: false, isAnswered: true };
let isSettling = false;
let drawnRow = "";

const isSeveral = () => address.get("several") === "1";
const withToken = (/** @type {string} */ route) => route + location.search;
const input = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ ($(id));
const select = (/** @type {string} */ id) => /** @type {HTMLSelectElement} */ ($(id));
const focusRow = () => $("row").focus({ preventScroll: true });

/**
 * Sends an act, and returns whether it was done. The page moves on only once it is on disk.
 * @param {string} route
 * @param {{row?: number, classes?: number[], name?: string, event?: number}} fields
 */
async function send(route, fields = {}) {
  if (request.isPending) return false;
  const act = JSON.stringify({ route, fields });
  const id = !request.isAnswered && act === request.act ? request.id : crypto.randomUUID();
  request = { id, act, isPending: true, isAnswered: false };
  try {
    const reply = await fetch(withToken(route), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ tab: TAB, request: id, shown: view?.row?.number, ...fields }),
    });
    const answer = await reply.json();
    request.isAnswered = true;
    if (reply.ok) {
      if (answer.row?.number !== view?.row?.number) picked.clear();
      view = answer;
      failure = null;
    } else if (reply.status === 403) failure = "otherRun";
    else failure = isMessage(answer.error) ? answer.error : "notSaved";
  } catch {
    failure = "notSaved";
  }
  request.isPending = false;
  keepingFocus(update);
  return !failure;
}

async function poll() {
  const before = request;
  const reply = await fetch(withToken("state")).catch(() => null);
  const state = reply?.ok ? await reply.json().catch(() => null) : null;
  if (request !== before || request.isPending) return;
  if (reply?.status === 403) failure = "otherRun";
  if (state && !view?.row && view?.remaining !== state.remaining) await send("next");
  else if (state && view) view = { ...view, ...state };
  keepingFocus(update);
}

const guessed = () => view?.classes.find(({ id }) => id === view?.row?.guess);

/** @param {number[]} classes */
function save(classes) {
  if (view?.row && classes.length) send("label", { row: view.row.number, classes });
}

/** @param {number} id */
function pick(id) {
  if (!isSeveral()) return save([id]);
  if (!picked.delete(id)) picked.add(id);
  keepingFocus(update);
}

function accept() {
  const guess = guessed();
  save(isSeveral() ? [...picked] : guess ? [guess.id] : []);
}

const skip = () => view?.row && send("skip", { row: view.row.number });
const undo = () => view?.undoable && send("undo", { event: view.undoable });

async function merge() {
  const classes = [select("which"), select("into")].map(({ value }) => Number(value));
  if (await send("merge", { classes })) select("into").selectedIndex = -1;
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key, code } = event;
  if (!(target instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.altKey) return;
  // The browser would click the focused button again for each repeat.
  if (event.repeat && key === "Enter") return event.preventDefault();
  if (event.repeat || target.matches("input[type=text], select") || !view) return;
  // The key's place counts, so that a Korean layout gives the same.
  const place = code.replace(/^(Key|Digit|Numpad)/, "").toLowerCase();
  const chosen = view.classes[CLASS_KEYS.indexOf(place)];
  const focused = Number(target.dataset.class);
  if (chosen) pick(chosen.id);
  else if (place === "u") undo();
  else if (place === "s") skip();
  else if (key === "Enter" && focused) save([...(isSeveral() ? picked : []), focused]);
  else if (key === "Enter" && !target.matches(OWN_ENTER)) accept();
  else return;
  event.preventDefault();
  focusRow();
}

/**
 * Lets one gesture do one act, and then gives Enter back to the row.
 * @param {MouseEvent} event
 */
function onClick(event) {
  const control = event.target instanceof Element && event.target.closest("button, a");
  if (!control) return;
  const isPointer = event.detail > 0;
  if (event.detail > 1 || (isPointer && control.ariaDisabled === "true")) {
    event.preventDefault();
    event.stopPropagation();
  } else if (isPointer && control.matches("main button:not([aria-pressed])")) {
    settle(true);
    setTimeout(() => settle(false), DOUBLE_TAP_MS);
  }
  // Enter in a field clicks its button, and Space toggles a class. Both leave the focus in place.
  const isToggle = control.matches("[aria-pressed]");
  if (isPointer || (control === document.activeElement && !isToggle)) focusRow();
}

function settle(state = isSettling) {
  isSettling = state;
  for (const control of document.querySelectorAll("main button")) control.ariaDisabled = `${state}`;
}

/** @type {(key: string | undefined, ...content: Content[]) => Content} */
const keyed = (key, ...content) => [key && make("kbd", {}, key), " ", content];

/** @param {View} view */
function rowView({ row, classes }) {
  if (!row) return note(say("allDone"));
  const colour = palette(classes.map(({ name }) => name));
  const guess = guessed();
  const hint = guess ? say("guess", { name: guess.name }) : say("noGuess");
  const choices = classes.map(({ id, name, rows }, index) => {
    const content = [named(name, colour), " ", make("small", {}, number(rows))];
    return button(`class-${id}`, keyed(CLASS_KEYS[index]?.toUpperCase(), content), () => pick(id), {
      class: "pick",
      "data-class": id,
      "aria-pressed": isSeveral() && `${picked.has(id)}`,
    });
  });
  const text = markedText([...row.text], row.evidence, []);
  const acceptance = keyed("Enter", say(isSeveral() ? "confirm" : "accept"));
  return [
    make("h2", {}, say("row", { row: number(row.number) })),
    make("p", { id: "text", class: "text large", lang: "ko" }, text),
    note(classes.length < 2 ? say("addFirst") : hint),
    line(choices),
    line(
      button("accept", acceptance, accept, { disabled: isSeveral() ? !picked.size : !guess }),
      button("skip", keyed("S", say("skip")), skip),
    ),
  ];
}

/** @param {Score | null} score */
function scoreText(score) {
  if (!score) return say("noEstimate");
  const [accuracy, low, high] = [score.accuracy, score.low, score.high].map((x) => percent(x, 0));
  const advice = say(score.more_helps ? "helps" : "helpsLittle");
  return `${say("estimate", { accuracy, low, high, rows: score.rows })} ${advice}`;
}

/**
 * A class that is gone leaves its menu blank, so that no other is renamed or merged in its place.
 * @param {HTMLSelectElement} menu
 * @param {Class[]} classes
 */
function updateMenu(menu, classes) {
  const names = JSON.stringify(classes.map(({ id, name }) => [id, name]));
  if (menu.dataset.names === names) return;
  const value = menu.length || menu.id === "into" ? menu.value : `${classes[0]?.id}`;
  const options = classes.map(({ id, name }) => make("option", { value: id }, name));
  fill(menu, options).value = value;
  menu.dataset.names = names;
}

/** @type {(id: string, text: string) => void} A screen reader speaks each time it is set. */
const setText = (id, text) => $(id).textContent === text || fill($(id), text);

function update() {
  input("filter-several").checked = isSeveral();
  setText("status", failure ? say(failure) : "");
  if (!view) return;
  const { row, classes, labelled, rows, estimate, job } = view;
  // A button that is replaced between press and release gets no click.
  const shown = JSON.stringify({ row, classes, several: isSeveral() && [...picked] });
  if (shown !== drawnRow) fill($("row"), rowView(view));
  drawnRow = shown;
  const progress = say("progress", { labelled: number(labelled), rows: number(rows) });
  setText("progress", `${progress} ${scoreText(estimate)}`);
  setText("job", job.stage ? say(job.stage, { error: job.error }) : "");
  updateMenu(select("which"), classes);
  updateMenu(select("into"), classes);
  $("undo").toggleAttribute("disabled", !view.undoable);
  $("train").toggleAttribute("disabled", job.stage === "training" || job.stage === "reporting");
  $("report").hidden = !job.has_report;
  settle();
}

/** @param {Content[]} content */
const line = (...content) => make("div", { class: "line" }, content);

/** @type {(title: Message, control: HTMLElement) => Content} */
const field = (title, control) =>
  make("span", {}, make("label", { for: control.id }, say(title)), " ", control);

/**
 * @param {"add" | "rename"} route
 * @param {string} id The id of the field for the name.
 * @param {Message} title
 */
function nameForm(route, id, title) {
  const name = make("input", { id, type: "text", autocomplete: "off" });
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const fields = { name: name.value, classes: [Number(select("which").value)] };
    const isDone = name.value !== "" && (await send(route, fields));
    if (isDone && name.value === fields.name) name.value = "";
  };
  const submit = make("button", { id: route }, say(route));
  return make("form", { class: "line", onsubmit }, field(title, name), submit);
}

function build() {
  drawnRow = "";
  const onchange = () => address.set({ several: input("filter-several").checked ? "1" : null });
  const several = make("input", { id: "filter-several", type: "checkbox", onchange });
  const sheet = { id: "sheet", class: "button", href: withToken("sheet.xlsx"), download: "" };
  const report = { id: "report", class: "button", href: withToken("report.html"), hidden: true };
  return [
    make("div", { id: "row", tabindex: -1, "aria-live": "polite" }),
    line(button("undo", keyed("U", say("undo")), undo), make("label", {}, several, say("several"))),
    make("p", { id: "status", class: "warning", role: "alert" }),
    make("p", { id: "progress" }),
    make("h2", {}, say("classes")),
    nameForm("add", "new-class", "newClass"),
    line(field("className", make("select", { id: "which" }))),
    nameForm("rename", "new-name", "newName"),
    line(field("mergeInto", make("select", { id: "into" })), button("merge", say("merge"), merge)),
    make("h2", {}, say("finish")),
    line(
      button("train", say("train"), () => send("train")),
      make("a", sheet, say("sheet")),
      make("a", { ...report, target: "_blank" }, say("openReport")),
    ),
    make("p", { id: "job", role: "status" }),
  ];
}

sessionStorage.setItem("tab", TAB);
start(() => say("title", { file: TITLE }), build, update);
addEventListener("keydown", onKey);
addEventListener("click", onClick, { capture: true });
setInterval(poll, POLL_MS);
send("next");
