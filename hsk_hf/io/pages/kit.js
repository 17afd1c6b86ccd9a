// What every page uses: its data, elements, wording, colours, and the frame with the key.
const $ = id => document.getElementById(id);
const ROWS = JSON.parse($("rows-data").textContent), ABOUT = JSON.parse($("about-data").textContent);
const FIRST_LANGUAGE = document.documentElement.lang, TITLE = document.title;
const CONTROLS = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\p{Cs}]/gu;

// Users' text only ever enters a page as a text node, with its control characters spelled out.
function printable(text) {
  return String(text).replace(CONTROLS, one => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function nodes(children) {
  return children.flat(Infinity).filter(one => one || one === 0).map(one => one instanceof Node ? one : printable(one));
}

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const node of nodes(children)) element.append(node);
  return element;
}

const inLanguage = pair => pair[+(document.documentElement.lang === "en")];
const say = (name, ...values) => inLanguage(WORDS[name]).replace(/\{(\d)\}/g, (_, at) => values[at]);
const number = value => value.toLocaleString("en");
const percent = (share, digits = 1) => `${(100 * (share || 0)).toFixed(digits)}%`;
const probability = score => score < 0.005 ? "< 1%" : score >= 0.995 ? "> 99%" : percent(score, 0);
const amount = value => Math.abs(value) < 1000 ? `${+value.toPrecision(3)}` : number(Math.round(value));
const fold = text => text.normalize("NFC").toLowerCase();
const note = (...children) => make("p", { class: "note" }, children);
const button = (id, text, onclick, more = {}) => make("button", { id, type: "button", onclick, ...more }, text);

const COLOURS = [
  "#2563eb", "#dc2626", "#94a3b8", "#f59e0b", "#059669", "#7c3aed", "#0891b2", "#db2777", "#65a30d", "#92400e",
  "#1e3a8a", "#fb923c", "#5eead4", "#c4b5fd", "#14532d", "#fda4af", "#a16207", "#7dd3fc", "#86198f", "#bef264",
];
const FEELINGS = [/^(positive|pos|긍정|만족|칭찬)$/i, /^(negative|neg|부정|불만)$/i, /^(neutral|중립|기타)$/i];

// A label's colour follows from its name, so that it stays from one report to the next.
function palette(labels) {
  const colours = new Map(), taken = new Set();
  for (const label of [...labels].sort()) {
    let at = FEELINGS.findIndex(pattern => pattern.test(label));
    if (at < 0) {
      const others = COLOURS.length - FEELINGS.length;
      let place = [...label].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
      for (let tries = 0; taken.has(place % others) && tries < others; tries++) place++;
      taken.add(place % others);
      at = FEELINGS.length + place % others;
    }
    colours.set(label, COLOURS[at]);
  }
  return label => colours.get(label) ?? "#cbd5e1";
}

function ratingPalette([low, high]) {
  return label => label === "" ? "#cbd5e1" : `hsl(${220 * Math.min(Math.max((label - low) / (high - low || 1), 0), 1)} 65% 46%)`;
}

const SHORT_NAME = 10;  // Such a name stays on one line.

function named(label, colour) {
  const dot = make("span", { class: "dot", style: `--colour: ${colour(label)}` });
  return make("span", { class: label.length <= SHORT_NAME && "short" }, dot, label === "" ? say("noLabel") : label);
}

const definitions = pairs => make("dl", {}, pairs.map(([term, meaning]) => [make("dt", {}, term), make("dd", {}, meaning)]));
const keyBox = (pairs, title = "key") => make("details", { class: "key", id: title }, make("summary", {}, say(title)), definitions(pairs));

// `head` and each of `rows` are lists of cells. A cell is its content, or an element of its own.
function table(title, head, rows, kind = "") {
  const cell = (tag, scope) => content => content?.matches?.("td, th") ? content : make(tag, { scope }, content);
  return make("div", { class: "scroll", role: "region", tabindex: 0, "aria-label": title },
    make("table", { class: kind },
      make("thead", {}, make("tr", {}, head.map(cell("th", "col")))),
      make("tbody", {}, rows.map(([first, ...rest]) => make("tr", {}, cell("th", "row")(first), rest.map(cell("td")))))));
}

const numberCell = (...content) => make("td", { class: "number" }, content);
const numberHead = content => make("th", { class: "number", scope: "col", style: "white-space: normal" }, content);

// Runs `redraw`, and gives the focus back to the control that had it.
function keepingFocus(redraw) {
  const id = document.activeElement?.id;
  redraw();
  if (id && document.activeElement.id !== id) $(id)?.focus({ preventScroll: true });
}

// All of a page's state is in its address, so Back, a reload and a link show the same.
const address = {
  get: name => new URLSearchParams(location.hash.slice(1)).get(name),
  set(changes, replace = false) {
    const state = new URLSearchParams(location.hash.slice(1));
    for (const [name, value] of Object.entries(changes)) value === null ? state.delete(name) : state.set(name, value);
    if (`${state}` !== location.hash.slice(1)) history[replace ? "replaceState" : "pushState"](null, "", `#${state}`);
    address.changed();
  },
  clear() {
    const names = [...new URLSearchParams(location.hash.slice(1)).keys()].filter(name => name !== "lang");
    address.set(Object.fromEntries(names.map(name => [name, null])));
  },
};

// Runs `redraw`, and gives each field what had been typed or chosen in it.
function keepingFields(redraw) {
  const values = [...document.querySelectorAll(":is(input, textarea, select)[id]")].map(field => [field.id, field.value]);
  redraw();
  for (const [id, value] of values) {
    if (!$(id) || $(id).value === value) continue;
    $(id).value = value;
    $(id).dispatchEvent(new Event("input"));
  }
}

// `build` makes the page's parts in one language, and `update` shows the address's state in them.
function start(title, build, update) {
  const main = make("main", {}), header = make("header", {});
  let drawn = null, shownState = null;
  document.body.append(header, main);
  const draw = language => {
    if (language !== drawn) {
      const other = (document.documentElement.lang = drawn = language) === "ko" ? "en" : "ko";
      fill(header, make("h1", {}, document.title = printable(title())),
        button("language", say("otherLanguage"), () => address.set({ lang: other }), { lang: other }));
      fill(main, build());
    }
    update();
  };
  address.changed = () => keepingFocus(() => {
    const language = ["ko", "en"].find(one => one === address.get("lang")) ?? FIRST_LANGUAGE;
    const state = new URLSearchParams(location.hash.slice(1));
    state.delete("lang");
    const isOnlyLanguage = language !== drawn && `${state}` === shownState;
    shownState = `${state}`;
    isOnlyLanguage ? keepingFields(() => draw(language)) : draw(language);
  });
  addEventListener("popstate", address.changed);
  addEventListener("pageshow", event => event.persisted && address.changed());
  address.changed();
}
