// The wording of the labelling page.
import { translator } from "../../io/pages/wording.js";

const WORDING = {
  title: { ko: "{file} 분류하기", en: "Label {file}" },
  row: { ko: "{row}번째 행", en: "Row {row}" },
  progress: {
    ko: "{rows}건 중 {labelled}건을 분류했습니다.",
    en: "{labelled} of {rows} rows are labelled.",
  },
  allDone: { ko: "남은 행이 없습니다.", en: "No row is left." },
  guess: {
    ko: "모델의 추측: {name}. 밑줄 친 말이 근거입니다.",
    en: "The model's guess: {name}. The underlined words speak for it.",
  },
  noGuess: { ko: "아직 추측하지 못합니다.", en: "There is no guess yet." },
  addFirst: {
    ko: "먼저 아래에서 분류를 두 개 이상 만드세요.",
    en: "First add two or more classes below.",
  },
  accept: { ko: "추측대로", en: "Accept the guess" },
  confirm: { ko: "고른 대로 저장", en: "Save the choice" },
  skip: { ko: "건너뛰기", en: "Skip" },
  undo: { ko: "되돌리기", en: "Undo" },
  several: { ko: "한 행에 분류 여러 개", en: "Several labels for a row" },
  estimate: {
    ko: "새 글의 약 {accuracy}를 맞힙니다 (95% 구간 {low}~{high}). 무작위로 보여 드린 {rows}건으로 잰 값입니다.",
    en: "It gets about {accuracy} of new rows right (95% interval {low} to {high}), judged on the {rows} rows that were shown at random.",
  },
  noEstimate: {
    ko: "성적을 가늠하려면 조금 더 분류해 주세요.",
    en: "Label some more rows to get an estimate of the score.",
  },
  helps: {
    ko: "더 분류하면 아직 나아질 것 같습니다.",
    en: "More labels will probably still help.",
  },
  helpsLittle: {
    ko: "분류를 두 배로 늘렸어도 거의 나아지지 않았습니다.",
    en: "The last doubling of the labels helped little.",
  },
  classes: { ko: "분류 관리", en: "Classes" },
  newClass: { ko: "새 분류 (예: 배송: 택배, 늦다)", en: "New class, as in 배송: 택배, 늦다" },
  add: { ko: "추가", en: "Add" },
  className: { ko: "분류", en: "Class" },
  newName: { ko: "새 이름", en: "New name" },
  rename: { ko: "이름 바꾸기", en: "Rename" },
  mergeInto: { ko: "합칠 곳", en: "Merge into" },
  merge: { ko: "합치기", en: "Merge" },
  finish: { ko: "마무리", en: "Finish" },
  train: { ko: "전체 모델 학습하기", en: "Train the full model" },
  sheet: { ko: "시트 내려받기", en: "Download the sheet" },
  openReport: { ko: "보고서 열기", en: "Open the report" },
  training: {
    ko: "학습하는 중입니다. 몇 분 걸리며, 그동안 계속 분류해도 됩니다.",
    en: "Training takes a few minutes. You can go on labelling.",
  },
  reporting: { ko: "보고서를 만드는 중입니다.", en: "The report is being written." },
  trained: { ko: "모델과 보고서가 준비되었습니다.", en: "The model and the report are ready." },
  trainingFailed: { ko: "학습하지 못했습니다: {error}", en: "Training failed: {error}" },
  notSaved: {
    ko: "저장하지 못했습니다. hsk label이 켜져 있는지 확인하고 다시 해 보세요.",
    en: "That was not saved. Check that hsk label is running, and try again.",
  },
  nameTaken: {
    ko: "그 이름은 이미 있습니다. 같은 분류라면 합치세요.",
    en: "That name is taken. If it is the same class, merge the two.",
  },
  badName: {
    ko: "이름은 1~60자이며 | 를 쓸 수 없습니다.",
    en: "A name has 1 to 60 characters, and no |.",
  },
  tooManyClasses: { ko: "분류는 100개까지 됩니다.", en: "There can be at most 100 classes." },
  noSuchClass: { ko: "다른 두 분류를 고르세요.", en: "Choose two different classes." },
  tooFewLabels: {
    ko: "학습하려면 두 건 이상 붙인 분류가 둘 이상 있어야 합니다.",
    en: "Training needs two classes with at least two rows each.",
  },
  otherRun: {
    ko: "이 탭을 연 hsk label은 끝났습니다. 지금 터미널에 나온 주소를 여세요.",
    en: "The hsk label that this tab belongs to has ended. Open the address that the new one printed.",
  },
  cannotUndo: {
    ko: "다른 탭에서 바뀌어 되돌릴 수 없습니다. 새로 고침하세요.",
    en: "Another tab has changed that, so it cannot be undone. Reload the page.",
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
