// Small parts that the labelling page's views share.
import { $, address, fill, make } from "../../io/pages/kit.js";

/**
 * @import { Content } from "../../io/pages/kit.js"
 * @import { Class } from "./api.js"
 */

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Fills an element anew only if `data` has changed. A button that is replaced between press and
 * release gets no click, an open menu would close, and a screen reader would speak again.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Content} content
 */
export function draw(element, data, content) {
  const key = JSON.stringify(data) ?? "";
  if (drawn.get(element) !== key) fill(element, content());
  drawn.set(element, key);
}

/** @type {(id: string, text: string) => void} */
export const setText = (id, text) => draw($(id), text, () => text);

/** @param {Content[]} content */
export const line = (...content) => make("div", { class: "line" }, content);

/** @type {(key: string, ...content: Content[]) => Content} */
export const keyed = (key, ...content) => [key && make("kbd", {}, key), " ", content];

/** @type {(first: string, classes: Class[], chosen?: number) => Content} `first` has no value. */
export const classOptions = (first, classes, chosen) => [
  make("option", { value: "" }, first),
  classes.map(({ id, name }) => make("option", { value: id, selected: id === chosen }, name)),
];

/**
 * A class that is gone leaves its menu blank, so that no other is taken in its place.
 * @type {(menu: HTMLSelectElement, first: string, classes: Class[]) => void}
 */
export const updateMenu = (menu, first, classes) => {
  const chosen = Number(menu.value);
  const names = classes.map(({ id, name }) => [id, name]);
  draw(menu, names, () => classOptions(first, classes, chosen));
};

/** @type {(id: string) => HTMLInputElement} */
export const input = (id) => /** @type {HTMLInputElement} */ ($(id));

/** @type {(id: string) => HTMLSelectElement} */
export const select = (id) => /** @type {HTMLSelectElement} */ ($(id));

export const isSeveral = () => address.get("several") === "1";

/** @type {(show: string, id?: number) => void} */
export const openList = (show, id) =>
  address.set({ view: "list", show, class: id ?? null, search: null, page: null });
