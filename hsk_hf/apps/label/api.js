// What the server knows, and the acts that change it. It holds all choices, and each tab's Undo.
import { isMessage } from "./wording.js";

/**
 * @import { Message } from "./wording.js"
 * @typedef {object} Class
 * @property {number} id
 * @property {string} name
 * @property {string} words
 * @property {string} key
 * @property {boolean} is_unnamed It still has the name that discovery made up.
 * @property {number} rows Those that have it as their label.
 * @property {number | null} size Those of the whole file that seem to belong to it.
 * @property {string[]} examples
 * @typedef {object} Row
 * @property {number} number
 * @property {number} copies
 * @property {string} text
 * @property {number[]} classes
 * @property {boolean} is_skipped
 * @property {number[]} guess
 * @property {number[][]} [evidence]
 * @typedef {{share: number, low: number, high: number, rows: number}} Share
 * @typedef {{recall: Share | null, precision: Share | null}} ClassScore
 * @typedef {{event: number, kind: string, names: string[], rows: number[], text: string}} Act
 * @typedef {object} View
 * @property {Class[]} classes
 * @property {number} rows
 * @property {number} labelled
 * @property {number} remaining
 * @property {{skipped: number, doubted: number, sure: number}} waiting
 * @property {{accuracy: Share, classes: Record<number, ClassScore>} | null} score
 * @property {(Share & {labels: number})[]} curve
 * @property {Message} advice
 * @property {number} next_advice The labels that are left until the advice is weighed again.
 * @property {string[]} rare
 * @property {boolean} drops_labels
 * @property {{stage: Message | null, error: string}} model
 * @property {{stage: Message | null, error: string, has_report: boolean, folder: string}} job
 * @property {Act | null} undo
 * @property {Act | null} redo
 * @property {Row | null} row The one that this tab is to label.
 * @typedef {object} Fields
 * @property {Record<number, number[]>} [labels]
 * @property {number[]} [classes]
 * @property {string} [name]
 * @property {number} [event]
 */

const TAB = sessionStorage.getItem("tab") ?? crypto.randomUUID();
sessionStorage.setItem("tab", TAB);

export const page = {
  view: /** @type {View | null} */ (null),
  failure: /** @type {Message | null} */ (null),
  /** The route of the act that is on its way. */
  pending: "",
  /** The route of the last act that was done. */
  done: "",
  acts: 0,
  redraw: () => {},
};

/** The last request. If no answer came, the same act is sent again under the same id. */
let request = { id: "", act: "", isAnswered: true };
let atRest = Promise.resolve(true);

/** @type {(route: string, query?: string[][]) => string} */
export const urlOf = (route, query = []) =>
  `${route}?${new URLSearchParams([...new URLSearchParams(location.search), ...query])}`;

/** @type {(route: string, query: string[][]) => Promise<unknown>} Null stands for no answer. */
export const get = async (route, query) => {
  const reply = await fetch(urlOf(route, query)).catch(() => null);
  if (reply?.status === 403) page.failure = "otherRun";
  else if (!reply) page.failure ??= "noServer";
  else if (page.failure === "noServer") page.failure = null;
  return reply?.ok ? reply.json().catch(() => null) : null;
};

/**
 * Sends an act, and returns whether it was done. The page moves on only once it is on disk.
 * While another is on its way it is dropped, since it would meet a page that nobody has seen.
 * @param {string} route
 * @param {Fields} fields
 */
export function send(route, fields = {}) {
  if (page.pending) return Promise.resolve(false);
  atRest = post(route, fields);
  return atRest;
}

/** @type {(route: string, fields: Fields) => Promise<boolean>} For an act that can wait. */
export const sendInTurn = async (route, fields) => {
  while (page.pending) await atRest;
  return send(route, fields);
};

/** @type {(route: string, fields: Fields) => Promise<boolean>} */
async function post(route, fields) {
  const act = JSON.stringify({ route, fields });
  const id = !request.isAnswered && act === request.act ? request.id : crypto.randomUUID();
  request = { id, act, isAnswered: false };
  page.pending = route;
  if (route === "split") page.redraw();
  try {
    const reply = await fetch(urlOf(route), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ tab: TAB, request: id, shown: page.view?.row?.number, ...fields }),
    });
    const answer = await reply.json();
    request.isAnswered = true;
    if (reply.ok) Object.assign(page, { view: answer, done: route, acts: page.acts + 1 });
    const refusal = isMessage(answer.error) ? answer.error : "notSaved";
    page.failure = reply.ok ? null : reply.status === 403 ? "otherRun" : refusal;
  } catch {
    page.failure = "notSaved";
  }
  page.pending = "";
  page.redraw();
  return !page.failure;
}

/** Learns what the model and other tabs have done. A guess that is shown stays, for Enter. */
export async function poll() {
  // A state from before an act could arrive after its reply, and bring back a stale Undo.
  if (page.pending) return;
  const [before, row] = [request, page.view?.row];
  const query = { tab: TAB, with_row: `${!!row && !classesOf(row.guess).length}` };
  const shown = row ? [["shown", `${row.number}`]] : [];
  const state = /** @type {View | null} */ (
    await get("state", [...Object.entries(query), ...shown])
  );
  if (request !== before || page.pending) return;
  // After a lost reply the page stays as it was, so that the same key repeats the same act.
  if (!request.isAnswered && page.view) return page.redraw();
  if (state && !row && (state.remaining || !page.view)) await send("next");
  else if (state && page.view) page.view = { ...page.view, ...state };
  page.redraw();
}

/** @type {(ids: number[]) => Class[]} Those that still exist. */
export const classesOf = (ids) =>
  ids.flatMap((id) => page.view?.classes.filter((entry) => entry.id === id) ?? []);

/** @type {(ids: number[]) => string} */
export const namesOf = (ids) =>
  classesOf(ids)
    .map(({ name }) => name)
    .join(", ");
