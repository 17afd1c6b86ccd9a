// The view in which classes are added, named, merged, split and dropped.
import { $, address, button, make, named, note, number, palette } from "../../io/pages/kit.js";
import { page, send } from "./api.js";
import { draw, line, openList, select, setText, updateMenu } from "./parts.js";
import { say } from "./wording.js";

/** @import { Class, View } from "./api.js" */

/**
 * @param {"add" | "rename"} route
 * @param {string} id The id of the field for the name.
 * @param {number[]} classes
 */
function nameForm(route, id, classes) {
  const title = say(route === "add" ? "newClass" : "newName");
  const settings = { type: "text", autocomplete: "off", maxlength: 300, placeholder: title };
  const field = make("input", { id, "aria-label": title, ...settings });
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const name = field.value;
    if (!name) field.focus();
    else if ((await send(route, { name, classes })) && field.value === name) field.value = "";
  };
  const submit = make("button", { id: [route, ...classes].join("-") }, say(route));
  return make("form", { class: "line", onsubmit }, field, submit);
}

/** @param {number} id */
function card(id) {
  const into = make("select", { id: `into-${id}`, "aria-label": say("mergeInto") });
  const merge = () => send("merge", { classes: [id, Number(into.value)] });
  return make(
    "article",
    { id: `card-${id}`, class: "card", tabindex: -1 },
    make("h2", { id: `name-${id}` }),
    make("div", { id: `about-${id}`, class: "about" }),
    nameForm("rename", `new-name-${id}`, [id]),
    make("div", { class: "line fitted" }, into, button(`merge-${id}`, say("merge"), merge)),
    line(
      button(`rows-${id}`, say("seeRows"), () => openList("all", id)),
      button(`split-${id}`, say("split"), () => send("split", { classes: [id] })),
      button(`drop-${id}`, say("drop"), () => send("drop", { classes: [id] })),
    ),
  );
}

/** @param {Class} entry */
function about({ rows, size, words, examples }) {
  const counts = { rows: number(rows), size: number(size ?? 0) };
  return [
    note(say(size === null ? "classRows" : "classSize", counts)),
    note(words),
    make(
      "ul",
      { lang: "ko" },
      examples.map((text) => make("li", { title: text }, text)),
    ),
  ];
}

export const buildClasses = () => [
  make("p", { id: "classes-hint" }),
  line(
    button("begin", say("begin"), () => address.set({ view: "row" }), { class: "primary" }),
    nameForm("add", "new-class", []),
  ),
  make("div", { id: "cards", class: "cards" }),
];

/** @param {View} view */
export function updateClasses({ classes, model }) {
  const hasGroups = classes.some((entry) => entry.is_unnamed);
  const isFirst = classes.length < 2 && model.stage !== "grouping";
  setText("classes-hint", say(isFirst ? "addFirst" : hasGroups ? "groupsHint" : "classesHint"));
  $("begin").hidden = classes.length < 2;
  // A card is never rebuilt or moved, since a name may be half typed in it.
  const wanted = new Set(classes.map(({ id }) => `card-${id}`));
  for (const old of [...$("cards").children]) if (!wanted.has(old.id)) old.remove();
  const colour = palette(classes.map(({ name }) => name));
  for (const [at, entry] of classes.entries()) {
    const { id, name } = entry;
    if (!$(`card-${id}`)) $("cards").insertBefore(card(id), $("cards").children[at] ?? null);
    draw($(`name-${id}`), [name, colour(name)], () => named(name, colour));
    draw($(`about-${id}`), entry, () => about(entry));
    const others = classes.filter((other) => other.id !== id);
    updateMenu(select(`into-${id}`), say("mergeInto"), others);
    $(`split-${id}`).toggleAttribute("disabled", page.pending === "split" || entry.size === null);
  }
}
