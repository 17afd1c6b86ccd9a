// The wording of the labelling page.
import { translator } from "../../io/pages/wording.js";

const WORDING = {
  title: { ko: "{file} 분류하기", en: "Label {file}" },
  rowTab: { ko: "분류하기", en: "Label" },
  listTab: { ko: "전체 목록", en: "All rows" },
  classesTab: { ko: "분류 관리", en: "Classes" },
  scoreTab: { ko: "성적·저장", en: "Results" },
  grouping: {
    ko: "비슷한 글끼리 묶는 중입니다. 잠시 기다려 주세요.",
    en: "Looking for groups of similar texts…",
  },
  reading: {
    ko: "모델이 읽는 중입니다. 먼저 시작해도 됩니다.",
    en: "The model is reading. You can begin.",
  },
  learning: { ko: "배우는 중입니다.", en: "The model is learning." },
  fitFailed: {
    ko: "모델이 배우지 못했습니다 ({error}). 붙인 분류는 모두 저장되어 있고, 다음 분류를 붙이면 다시 시도합니다.",
    en: "The model could not learn ({error}). Your labels are saved, and it tries again after the next one.",
  },

  // One row.
  row: { ko: "{row}번째 행", en: "Row {row}" },
  noRowLeft: { ko: "남은 행이 없습니다", en: "No row is left" },
  progress: {
    ko: "{rows}건 중 {labelled}건을 분류했습니다.",
    en: "{labelled} of {rows} rows are labelled.",
  },
  guess: { ko: "모델의 추측: {name} (근거는 밑줄)", en: "The model's guess: {name}" },
  noGuess: { ko: "아직 추측하지 못합니다.", en: "There is no guess yet." },
  addFirst: { ko: "먼저 분류를 두 개 이상 만드세요.", en: "First add two or more classes." },
  accept: { ko: "추측대로", en: "Accept the guess" },
  confirm: { ko: "고른 대로 저장", en: "Save the choice" },
  skip: { ko: "건너뛰기", en: "Skip" },
  several: { ko: "한 행에 분류 여러 개", en: "Several labels for a row" },
  editClasses: { ko: "분류 추가·수정", en: "Add or edit classes" },
  toFinish: { ko: "모델 저장하러 가기", en: "Go on to saving" },

  // What was saved.
  undo: { ko: "되돌리기", en: "Undo" },
  redo: { ko: "다시 하기", en: "Redo" },
  saved: { ko: "저장함: {act}", en: "Saved: {act}" },
  undone: { ko: "되돌림: {act}", en: "Undone: {act}" },
  did_label: { ko: "{names} ← {row}번째 행 “{text}”", en: "{names} for row {row}, “{text}”" },
  did_skip: { ko: "{row}번째 행 건너뜀 “{text}”", en: "skipped row {row}, “{text}”" },
  did_rows: { ko: "{count}건 한꺼번에 확인", en: "confirmed {count} rows" },
  did_class: { ko: "분류 ‘{a}’ 추가", en: "added {a}" },
  did_rename: { ko: "이름 바꿈 ‘{a}’ → ‘{b}’", en: "renamed {a} to {b}" },
  did_merge: { ko: "합침 ‘{a}’ → ‘{b}’", en: "merged {a} into {b}" },
  did_drop: { ko: "분류 ‘{a}’ 없앰", en: "dropped {a}" },
  did_split: { ko: "‘{a}’에서 ‘{b}’ 나눔.", en: "split {b} off {a}." },
  returned: {
    ko: "이미 분류한 {count}건은 ‘건너뛴 행’에서 다시 봐 주세요.",
    en: "{count} of its labelled rows now wait among the skipped.",
  },
  splitting: { ko: "둘로 나누는 중입니다…", en: "Splitting the class…" },

  // The list.
  search: { ko: "찾기 (낱말 또는 행 번호)", en: "Search for words or a row number" },
  show: { ko: "보기", en: "Show" },
  className: { ko: "분류", en: "Class" },
  anyClass: { ko: "모든 분류", en: "Any class" },
  all: { ko: "모든 행", en: "All rows" },
  labelled: { ko: "분류한 행", en: "Labelled" },
  unlabelled: { ko: "분류하지 않은 행", en: "Not labelled" },
  doubted: { ko: "다시 볼 분류", en: "Labels to check" },
  skipped: { ko: "건너뛴 행", en: "Skipped rows" },
  sure: { ko: "한꺼번에 확인", en: "Confirm in bulk" },
  allHint: {
    ko: "행 옆에서 분류를 고르면 바로 저장됩니다.",
    en: "A class that you choose beside a row is saved at once.",
  },
  labelledHint: {
    ko: "최근에 분류한 행부터 보입니다. 고치면 바로 저장됩니다.",
    en: "The latest come first. A change is saved at once.",
  },
  unlabelledHint: {
    ko: "분류를 고르거나 모델의 추측을 누르세요.",
    en: "Choose a class, or press the model's guess.",
  },
  doubtedHint: {
    ko: "모델이 다르게 보는 행입니다. 모델이 틀릴 수도 있으니, 맞으면 ‘그대로’를 누르세요.",
    en: "The model disagrees with these labels. It may be wrong: press Keep where you were right.",
  },
  skippedHint: {
    ko: "나중으로 미룬 행입니다. 지금 분류해도 되고 그냥 두어도 됩니다.",
    en: "You put these off. Label them now, or leave them.",
  },
  sureHint: {
    ko: "모델이 확신하는 행입니다. 읽고 틀린 것만 고친 뒤, 맨 아래 단추로 저장하세요.",
    en: "The model is sure of these. Read them, change any that are wrong, and save with the button below.",
  },
  listed: {
    ko: "서로 다른 글 {total}개 중 {first}~{last}",
    en: "{first} to {last} of {total} different texts",
  },
  unguessed: {
    ko: "파일이 커서 글 {count}개는 추측하지 않았습니다.",
    en: "The file is large, so {count} texts have no guess.",
  },
  noRows: { ko: "해당하는 행이 없습니다.", en: "There are no such rows." },
  copies: { ko: "같은 글 {copies}건", en: "{copies} copies" },
  wholeText: { ko: "전체 글", en: "The whole text" },
  labelOf: { ko: "{row}번째 행의 분류", en: "The label of row {row}" },
  noLabel: { ko: "(분류 없음)", en: "(no label)" },
  isSkipped: { ko: "(건너뜀)", en: "(skipped)" },
  further: { ko: "+ 하나 더", en: "+ another" },
  takeGuess: { ko: "추측: {name}", en: "Guess: {name}" },
  keep: { ko: "그대로", en: "Keep" },
  confirmAll: { ko: "이 {count}건을 보이는 대로 저장", en: "Save these {count} as shown" },
  previous: { ko: "← 이전", en: "← Previous" },
  next: { ko: "다음 →", en: "Next →" },

  // The classes.
  groupsHint: {
    ko: "비슷한 글끼리 묶어 보았습니다. 알맞은 이름을 붙이고, 같은 것은 합치고, 섞인 것은 나누고, 필요 없는 것은 없애세요. 모두 되돌릴 수 있습니다.",
    en: "These are groups of similar texts. Name them, merge those that are the same, split mixed ones, and drop those that you do not need. All of it can be undone.",
  },
  classesHint: {
    ko: "분류는 언제든 바꿀 수 있고, 모두 되돌릴 수 있습니다.",
    en: "You can change the classes at any time, and undo each change.",
  },
  begin: { ko: "행 분류하러 가기", en: "Go on to labelling" },
  newClass: { ko: "새 분류 (예: 배송: 택배, 늦다)", en: "New class, as in 배송: 택배, 늦다" },
  add: { ko: "추가", en: "Add" },
  classRows: { ko: "분류한 행 {rows}건", en: "{rows} rows labelled" },
  classSize: {
    ko: "전체에서 약 {size}건 · 분류한 행 {rows}건",
    en: "About {size} rows in all, {rows} labelled",
  },
  newName: { ko: "새 이름", en: "New name" },
  rename: { ko: "이름 바꾸기", en: "Rename" },
  mergeInto: { ko: "합칠 곳 고르기", en: "Merge into…" },
  merge: { ko: "합치기", en: "Merge" },
  seeRows: { ko: "행 보기", en: "See its rows" },
  split: { ko: "둘로 나누기", en: "Split in two" },
  drop: { ko: "없애기", en: "Drop" },

  // The score, and saving.
  score: {
    ko: "모델은 새 글의 약 {share}를 맞힙니다 ({low}~{high} 사이).",
    en: "The model gets about {share} of new rows right (between {low} and {high}).",
  },
  method: {
    ko: "무작위로 뽑힌 {rows}건을, 그 행을 배우지 않은 모델로 채점했습니다. 범위는 95% 신뢰구간입니다.",
    en: "It was judged on {rows} rows drawn at random, each by a model that had not learned it. The ranges are 95% intervals.",
  },
  firstLabel: {
    ko: " 분류가 여럿인 행이 드물어, 모델은 첫 분류만 배우고 한 행에 하나만 붙입니다.",
    en: " Few rows have several labels, so the model learns their first, and gives each row one.",
  },
  noScore: {
    ko: "조금 더 분류하면 성적이 나옵니다.",
    en: "Label a few more rows to get a score.",
  },
  goOn: {
    ko: "계속하세요. {count}건 뒤에 그만해도 될지 다시 알려 드립니다.",
    en: "Go on. In {count} more labels, the page weighs again whether you can stop.",
  },
  enough: {
    ko: "이제 그만해도 됩니다. 100건을 더 해도 1%p도 오르지 않을 것 같습니다.",
    en: "You can stop now. Another 100 labels would probably add less than a point.",
  },
  allDone: { ko: "모든 행을 보았습니다.", en: "You have seen every row." },
  rare: {
    ko: "다만 다음 분류는 10건이 안 됩니다: {names}. 목록에서 찾아 더 붙이거나 다른 분류에 합치세요.",
    en: "But these classes have under 10 labels: {names}. Search the list for more, or merge them.",
  },
  byClass: { ko: "분류별 성적", en: "Each class" },
  labelCount: { ko: "분류한 행", en: "Labelled" },
  recall: { ko: "놓치지 않고 찾은 비율", en: "Of its rows, the model finds" },
  precision: { ko: "붙인 것 중 맞은 비율", en: "When the model says so, it is right" },
  tooFew: { ko: "표본 부족", en: "too few" },
  curve: { ko: "분류할수록 달라진 성적", en: "The score as the labels grew" },
  curveAxis: { ko: "하나씩 붙인 분류 수", en: "Labels given one by one" },
  train: { ko: "모델 저장하고 보고서 만들기", en: "Save the model and its report" },
  sheet: { ko: "시트 내려받기", en: "Download the sheet" },
  openReport: { ko: "보고서 열기", en: "Open the report" },
  training: {
    ko: "모델을 저장하는 중입니다. 그동안 계속 분류해도 됩니다.",
    en: "The model is being saved. You can go on labelling.",
  },
  reporting: { ko: "보고서를 만드는 중입니다.", en: "The report is being written." },
  trained: {
    ko: "모델과 보고서가 준비되었습니다. 모델이 있는 곳: {folder}",
    en: "The model and the report are ready. The model is in {folder}",
  },
  outOfDate: {
    ko: "저장해 둔 모델과 보고서는 지금의 분류와 다릅니다. 다시 저장하세요.",
    en: "The saved model and its report are out of date. Save them again.",
  },
  trainingFailed: { ko: "저장하지 못했습니다: {error}", en: "Saving failed: {error}" },

  // Refusals.
  notSaved: {
    ko: "저장하지 못했습니다. hsk label이 켜져 있는지 확인하고 다시 해 보세요.",
    en: "That was not saved. Check that hsk label is running, and try again.",
  },
  noServer: {
    ko: "hsk label이 응답하지 않습니다. 지금까지 한 것은 저장되어 있습니다.",
    en: "hsk label does not answer. What you have done so far is saved.",
  },
  nameTaken: {
    ko: "그 이름은 이미 있습니다. 같은 분류라면 합치세요.",
    en: "That name is taken. If it is the same class, merge the two.",
  },
  nameNowTaken: {
    ko: "그러면 이름이 같은 분류가 둘이 됩니다. 먼저 하나의 이름을 바꾸세요.",
    en: "That would leave two classes of one name. Rename the other one first.",
  },
  badName: {
    ko: "이름은 1~60자이며 | 를 쓸 수 없습니다.",
    en: "A name has 1 to 60 characters, and no |.",
  },
  tooManyClasses: { ko: "분류는 100개까지 됩니다.", en: "There can be at most 100 classes." },
  noSuchClass: {
    ko: "지금 있는 다른 분류를 고르세요.",
    en: "Choose another class from those that there are now.",
  },
  tooFewToSplit: {
    ko: "나누기에는 이 분류의 글이 너무 적습니다.",
    en: "This class has too few texts to be split.",
  },
  tooFewLabels: {
    ko: "저장하려면 두 건 이상 붙인 분류가 둘 이상 있어야 합니다.",
    en: "Saving needs two classes with at least two labelled rows each.",
  },
  otherRun: {
    ko: "이 탭을 연 hsk label은 끝났습니다. 지금 터미널에 나온 주소를 여세요.",
    en: "The hsk label that this tab belongs to has ended. Open the address that the new one printed.",
  },
  cannotUndo: {
    ko: "다른 탭에서 바뀌어 할 수 없습니다. 잠시 뒤에 다시 보세요.",
    en: "Another tab has changed that, so it cannot be done. Look again in a moment.",
  },
};

/** @typedef {keyof typeof WORDING} Message */

export const say = translator(WORDING);

/**
 * The server names a refusal by its key.
 * @param {string} key
 * @returns {key is Message}
 */
export const isMessage = (key) => Object.hasOwn(WORDING, key);
