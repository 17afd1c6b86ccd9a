// The page of `hsk serve`. The text that was sent stands in the address, and the token never does.
const SAMPLE = "새 스마트폰에 인공지능 통역 기능 탑재", SHOWN_SENTENCES = 20, PATIENCE_SECONDS = 300;
let request = new AbortController(), token = "";

class Refusal extends Error {}

async function ask(route, text, signal) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  const headers = { "Content-Type": "application/json", ...token && { Authorization: `Bearer ${bytes}` } };
  const reply = await fetch(route, { method: "POST", headers, body: JSON.stringify({ inputs: text }), signal });
  if (reply.ok) return reply.json();
  const reason = { 401: token ? "wrongToken" : "noToken", 408: "tooSlow", 413: "tooLong", 503: "busy" }[reply.status];
  throw new Refusal(reason ? say(reason, number(ABOUT.maxLength)) : say("failed", reply.status));
}

function tell(message, isFailure = false) {
  $("status").className = isFailure ? "warning" : "note";
  $("status").textContent = message;
}

// No answer may stay under, or arrive under, a text that it is not for.
function forget() {
  request.abort();
  fill($("answer"));
  $("answer").ariaBusy = "false";
  tell("");
  const quoted = `'${JSON.stringify({ inputs: $("text").value }).replaceAll("'", "'\\''")}'`;
  const lines = [`curl ${new URL("phrases", location).href}`, "-H 'Content-Type: application/json'", ABOUT.needsToken && '-H "Authorization: Bearer $HSK_TOKEN"', `-d ${quoted}`];
  fill($("call"), lines.filter(Boolean).join(" \\\n  "));
}

function answerViews(answer, parse) {
  const { text, scores, value, evidence, phrases } = answer, letters = [...text], isRating = value !== undefined;
  const row = {
    text, scores, value, labels: answer.labels ?? [answer.label], unsure: answer.unsure_reason,
    evidence: evidence.map(one => [one.start, one.end]), phrases: phrases.map(one => [one.start, one.end, one.importance]),
  };
  const sentences = parse.sentences.slice(0, SHOWN_SENTENCES);
  return [
    make("h2", {}, say("answersTitle")),
    answerView(row, isRating ? () => COLOURS[0] : palette(Object.keys(scores))),
    keyBox([...answerKey(isRating, true), ...treeKey()]),
    make("h2", {}, say("parseTitle")),
    sentences.length < parse.sentences.length && note(say("firstSentences", sentences.length, number(parse.sentences.length))),
    sentences.map(one => sentenceView(one, letters.slice(one.start, one.end).join(""))),
  ];
}

async function analyse(text) {
  const own = request = new AbortController();
  if (!text.trim()) return tell(say("needsText"), true);
  if ([...text].length > ABOUT.maxLength) return tell(say("tooLong", number(ABOUT.maxLength)), true);
  tell(say("working"));
  $("answer").ariaBusy = "true";
  try {
    const signal = AbortSignal.any([own.signal, AbortSignal.timeout(1000 * PATIENCE_SECONDS)]);
    const answer = await ask("phrases", text, signal), parse = await ask("parse", text, signal);
    if (own.signal.aborted) return;
    fill($("answer"), answerViews(answer, parse));
    tell(say("done"));
  } catch (error) {
    if (own.signal.aborted) return;
    tell(error instanceof Refusal ? error.message : say(error.name === "TimeoutError" ? "tooSlow" : "unreachable"), true);
  }
  $("answer").ariaBusy = "false";
}

function build() {
  const onsubmit = event => {
    event.preventDefault();
    address.set({ text: $("text").value });
  };
  const copy = () => {
    getSelection().selectAllChildren($("call"));
    if (document.execCommand("copy")) tell(say("copied"));  // `navigator.clipboard` needs HTTPS.
  };
  const tokenField = make("input", { id: "token", type: "password", autocomplete: "off", oninput: () => token = tokenField.value.trim() });
  tokenField.value = token;
  return [
    make("form", { onsubmit },
      make("label", { for: "text" }, say("text")),
      make("textarea", { id: "text", rows: 4, lang: "ko", autocomplete: "off", oninput: forget }),
      make("div", { class: "line" }, ABOUT.needsToken && make("label", {}, say("token"), " ", tokenField),
        make("button", { id: "send" }, say("classify")), button("clear", say("reset"), address.clear))),
    make("p", { id: "status", role: "status" }),
    make("div", { id: "answer" }),
    make("h2", {}, say("call")), make("pre", { id: "call" }),
    make("div", { class: "line" }, button("copy", say("copy"), copy), make("a", { href: "openapi.json" }, say("api"))),
  ];
}

start(() => say("serverTitle", TITLE), build, () => {
  const text = address.get("text");
  $("text").value = text ?? SAMPLE;
  forget();
  if (text !== null) analyse(text);
});
