// The page of `hsk serve`. A short text that was sent stands in the address, and the token never does.
import {
  $,
  ABOUT,
  address,
  button,
  COLOURS,
  fill,
  keyBox,
  make,
  note,
  number,
  palette,
  start,
  TITLE,
} from "../../io/pages/kit.js";
import { answerKey, answerView } from "../../io/pages/text.js";
import { sentenceView, textsOf, treeKey } from "../corpus/tree.js";
import { say } from "./wording.js";

/**
 * @import { Lexicon, Sentence } from "../corpus/tree.js"
 * @typedef {object} View What `/view` answers, in plain text.
 * @property {{value?: number}} answer
 * @property {string[]} labels
 * @property {Sentence[]} sentences The first ones.
 * @property {number} sentenceCount
 * @property {Lexicon} lexicon
 */

const SAMPLE = "새 스마트폰에 인공지능 통역 기능 탑재";
const PATIENCE_SECONDS = 300;
const SHORT_TEXT = 500; // A longer one fits neither an address nor a command line.
const REQUEST_FILE = "request.json";
const about = /** @type {{needsToken: boolean, maxLength: number}} */ (ABOUT);

/** @type {Map<string, string>} The long texts that were sent, by the key that the address holds. */
const longTexts = new Map();
let request = new AbortController();
let token = "";

class Refusal extends Error {}

const field = () => /** @type {HTMLTextAreaElement} */ ($("text"));
/** @type {(text: string) => string} */
const bodyOf = (text) => JSON.stringify({ inputs: text });

/**
 * @param {string} text
 * @param {AbortSignal} signal
 * @returns {Promise<View>}
 */
async function ask(text, signal) {
  const headers = new Headers({ "Content-Type": "application/json" });
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  if (token) headers.set("Authorization", `Bearer ${bytes}`);
  const reply = await fetch("view", { method: "POST", headers, body: bodyOf(text), signal });
  if (reply.ok) return reply.json();
  /** @type {Record<number, Parameters<typeof say>[0]>} */
  const reasons = {
    401: token ? "wrongToken" : "noToken",
    408: "tooSlow",
    413: "tooLong",
    503: "busy",
  };
  const values = { limit: number(about.maxLength), status: reply.status };
  throw new Refusal(say(reasons[reply.status] ?? "failed", values));
}

/** @param {string} message */
function tell(message, isFailure = false) {
  $("status").className = isFailure ? "warning" : "note";
  $("status").textContent = message;
}

// No answer may stay under, or arrive under, a text that it is not for.
function forget() {
  request.abort();
  fill($("answer")).ariaBusy = "false";
  tell("");
  const isLong = field().value.length > SHORT_TEXT;
  const lines = [
    `curl ${new URL("phrases", location.href).href}`,
    "-H 'Content-Type: application/json'",
    about.needsToken && '-H "Authorization: Bearer $HSK_TOKEN"',
    isLong ? `-d @${REQUEST_FILE}` : `-d '${bodyOf(field().value).replaceAll("'", "'\\''")}'`,
  ];
  fill($("call"), lines.filter(Boolean).join(" \\\n  "));
  $("download").hidden = !isLong;
}

/** @param {View} view */
function answerViews({ answer, labels, sentences, sentenceCount, lexicon }) {
  const isRating = answer.value !== undefined;
  return [
    make("h2", {}, say("answer")),
    answerView(answer, isRating ? () => COLOURS[0] : palette(labels)),
    keyBox([...answerKey(isRating, true), ...treeKey(true)]),
    make("h2", {}, say("trees")),
    sentences.length < sentenceCount &&
      note(say("firstSentences", { count: sentences.length, all: number(sentenceCount) })),
    sentences.map((sentence) =>
      sentenceView(sentence, lexicon, textsOf(sentence, lexicon).join(" ")),
    ),
  ];
}

/** @param {string} text */
async function analyse(text) {
  request = new AbortController();
  const { signal } = request;
  if (!text.trim()) return tell(say("needsText"), true);
  if ([...text].length > about.maxLength)
    return tell(say("tooLong", { limit: number(about.maxLength) }), true);
  tell(say("working"));
  $("answer").ariaBusy = "true";
  try {
    const view = await ask(
      text,
      AbortSignal.any([signal, AbortSignal.timeout(1000 * PATIENCE_SECONDS)]),
    );
    if (signal.aborted) return;
    fill($("answer"), answerViews(view));
    tell(say("done"));
  } catch (error) {
    if (signal.aborted) return;
    const isTimeout = error instanceof DOMException && error.name === "TimeoutError";
    tell(
      error instanceof Refusal ? error.message : say(isTimeout ? "tooSlow" : "unreachable"),
      true,
    );
  }
  $("answer").ariaBusy = "false";
}

/** @param {SubmitEvent} event */
function send(event) {
  event.preventDefault();
  const text = field().value;
  if (text.length <= SHORT_TEXT) return address.set({ text, long: null });
  const long = `${Date.now()}`;
  longTexts.set(long, text);
  address.set({ text: null, long });
}

function copy() {
  getSelection()?.selectAllChildren($("call"));
  if (document.execCommand("copy")) tell(say("copied")); // `navigator.clipboard` needs HTTPS.
}

function saveRequest() {
  const file = new Blob([bodyOf(field().value)], { type: "application/json" });
  make("a", { href: URL.createObjectURL(file), download: REQUEST_FILE }).click();
}

function build() {
  const tokenField = make("input", { id: "token", type: "password", autocomplete: "off" });
  tokenField.value = token;
  tokenField.oninput = () => {
    token = tokenField.value.trim();
  };
  return [
    make(
      "form",
      { onsubmit: send },
      make("label", { for: "text" }, say("text")),
      make("textarea", {
        id: "text",
        rows: 4,
        lang: "ko",
        autocomplete: "off",
        spellcheck: "false",
        oninput: forget,
      }),
      make(
        "div",
        { class: "line" },
        about.needsToken && make("label", {}, say("token"), " ", tokenField),
        make("button", { id: "send" }, say("classify")),
        button("clear", say("reset"), address.clear),
      ),
    ),
    make("p", { id: "status", role: "status" }),
    make("div", { id: "answer" }),
    make("h2", {}, say("call")),
    make("pre", { id: "call" }),
    make(
      "div",
      { class: "line" },
      button("copy", say("copy"), copy),
      button("download", say("saveRequest", { file: REQUEST_FILE }), saveRequest),
      make("a", { href: "openapi.json" }, say("api")),
    ),
  ];
}

function update() {
  const text = address.get("text") ?? longTexts.get(address.get("long") ?? "");
  field().value = text ?? SAMPLE;
  forget();
  if (text !== undefined) analyse(text);
}

start(() => say("title", { name: TITLE }), build, update);
