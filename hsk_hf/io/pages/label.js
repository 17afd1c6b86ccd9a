// The page of `hsk label`. The server holds all choices; this tab holds only what it can undo.
const KEYS = [..."1234567890qwertyiopadfghjklzxcvbnm"], POLL_SECONDS = 2;  // U undoes, and S skips.
const TAB = crypto.randomUUID(), undoable = JSON.parse(sessionStorage.getItem("undoable") ?? "[]");
let view = null, row = null, picked = new Set(), isWaiting = false, turn = 0;

const isSeveral = () => address.get("several") === "1";

// Nothing on the page moves on until the server says that the choice is on disk.
async function send(route, body) {
  if (isWaiting) return null;
  isWaiting = true;
  turn++;
  try {
    const headers = { "Content-Type": "application/json" };
    const reply = await fetch(route, { method: "POST", headers, body: JSON.stringify({ tab: TAB, shown: row?.number, ...body }) });
    const answer = await reply.json();
    $("status").textContent = reply.ok ? "" : say(Object.hasOwn(WORDS, answer.error) ? answer.error : "notSaved");
    if (!reply.ok) return null;
    if (answer.event !== undefined) undoable.push(answer.event);
    if (answer.row?.number !== row?.number) picked = new Set();
    row = (view = answer).row;
    return answer;
  } catch {
    $("status").textContent = say("notSaved");
    return null;
  } finally {
    isWaiting = false;
    sessionStorage.setItem("undoable", JSON.stringify(undoable));
    keepingFocus(update);
  }
}

const save = classes => row && send("label", { row: row.number, classes });
const skip = () => row && send("skip", { row: row.number });

async function undo() {
  if (!undoable.length || !await send("undo", { event: undoable.at(-1) })) return;
  undoable.pop();
  sessionStorage.setItem("undoable", JSON.stringify(undoable));
  keepingFocus(update);
}

function pick(id) {
  if (!isSeveral()) return save([id]);
  picked.delete(id) || picked.add(id);
  keepingFocus(update);
}

function confirmChoice() {
  const classes = isSeveral() ? [...picked] : row?.guess == null ? [] : [row.guess];
  if (classes.length) save(classes);
}

async function poll() {
  const asked = turn, answer = await fetch("state").then(reply => reply.json()).catch(() => null);
  if (!answer?.classes || asked !== turn || isWaiting) return;
  if (!row && view?.remaining !== answer.remaining) return send("next", {});
  if (JSON.stringify({ ...view, ...answer }) === JSON.stringify(view)) return;
  view = { ...view, ...answer };
  keepingFocus(update);
}

function onKey(event) {
  if (event.target.matches("input[type=text], select") || event.ctrlKey || event.metaKey || event.altKey || event.repeat || !view) return;
  // The key's place counts, so that a Korean layout gives the same.
  const key = event.code.replace(/^(Key|Digit|Numpad)/, "").toLowerCase(), one = view.classes[KEYS.indexOf(key)];
  const isOwnEnter = key === "enter" && event.target.matches("button:not(.pick), a, summary");
  const action = one ? () => pick(one.id) : !isOwnEnter && { u: undo, s: skip, enter: confirmChoice }[key];
  if (!action) return;
  event.preventDefault();
  action();
}

const keyed = (key, ...content) => [key && make("kbd", {}, key), " ", content];

function rowView(colour) {
  if (!row) return note(say("allDone"));
  const guess = view.classes.find(one => one.id === row.guess);
  const choices = view.classes.map(({ id, name, rows }, at) => button(`class-${id}`,
    keyed(KEYS[at]?.toUpperCase(), named(name, colour), " ", make("small", {}, number(rows))), () => pick(id),
    { class: "pick", "aria-pressed": isSeveral() && `${picked.has(id)}` }));
  return [
    make("h2", {}, say("nextRow", number(row.number))),
    make("p", { id: "text", class: "text large", lang: "ko" }, markedText([...row.text], row.evidence, [])),
    note(view.classes.length < 2 ? say("addFirst") : guess ? say("guess", guess.name) : say("noGuess")),
    make("div", { class: "line" }, choices),
    make("div", { class: "line" },
      button("accept", keyed("Enter", say(isSeveral() ? "confirm" : "accept")), confirmChoice, { disabled: isSeveral() ? !picked.size : !guess }),
      button("skip", keyed("S", say("skip")), skip)),
  ];
}

function update() {
  for (const setControl of FILTERS.values()) setControl();
  if (!view) return;
  const { classes, estimate, job } = view;
  fill($("row"), rowView(palette(classes.map(one => one.name))));
  $("undo").disabled = !undoable.length;
  fill($("progress"), say("progress", number(view.labelled), number(view.rows)), " ", !estimate ? say("noEstimate") : [
    say("estimate", ...[estimate.accuracy, estimate.low, estimate.high].map(share => percent(share, 0)), estimate.rows), " ",
    say(estimate.more_helps ? "helps" : "helpsLittle"),
  ]);
  for (const select of [$("which"), $("into")]) {
    const names = JSON.stringify(classes.map(({ id, name }) => [id, name])), value = select.value;
    if (select.dataset.names === names) continue;
    fill(select, classes.map(({ id, name }) => make("option", { value: id, selected: `${id}` === value }, name))).dataset.names = names;
  }
  $("train").disabled = ["training", "reporting"].includes(job.stage);
  $("report").hidden = !job.has_report;
  fill($("job"), job.stage && say(job.stage, job.error));
}

function build() {
  const field = (id, title, tag = "input") => make("span", {}, make("label", { for: id }, say(title)), " ", make(tag, { id, type: tag === "input" && "text", autocomplete: "off" }));
  const form = (action, body, ...fields) => make("form", {
    class: "line",
    async onsubmit(event) {
      event.preventDefault();
      if (!await send(action, body())) return;
      for (const input of event.target.querySelectorAll("input")) input.value = "";
    },
  }, fields, make("button", { id: action }, say(action)));
  return [
    make("div", { id: "row", "aria-live": "polite" }),
    make("div", { class: "line" }, button("undo", keyed("U", say("undo")), undo), switchFilter("several", say("several"))),
    make("p", { id: "status", class: "warning", role: "alert" }),
    make("p", { id: "progress" }),
    make("h2", {}, say("classes")),
    form("add", () => ({ name: $("new-class").value }), field("new-class", "newClass")),
    make("div", { class: "line" }, field("which", "className", "select")),
    form("rename", () => ({ classes: [+$("which").value], name: $("new-name").value }), field("new-name", "newName")),
    form("merge", () => ({ classes: [+$("which").value, +$("into").value] }), field("into", "mergeInto", "select")),
    make("h2", {}, say("finish")),
    make("div", { class: "line" }, button("train", say("train"), () => send("train", {})),
      make("a", { id: "sheet", class: "button", href: "sheet.xlsx" }, say("sheet")),
      make("a", { id: "report", class: "button", href: "report.html", target: "_blank", hidden: true }, say("openReport"))),
    make("p", { id: "job", role: "status" }),
  ];
}

start(() => say("labelTitle", TITLE), build, update);
addEventListener("keydown", onKey);
setInterval(poll, 1000 * POLL_SECONDS);
send("next", {});
