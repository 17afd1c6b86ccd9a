// The wording of the server's page.
import { translator } from "../../io/pages/wording.js";

export const say = translator({
  title: { ko: "모델 {name} 써 보기", en: "Try the model {name}" },
  text: { ko: "글", en: "Text" },
  token: { ko: "토큰", en: "Token" },
  classify: { ko: "분석하기", en: "Analyse" },
  reset: { ko: "지우기", en: "Clear" },
  working: { ko: "분석하는 중…", en: "Working…" },
  done: { ko: "분석을 마쳤습니다.", en: "Done." },
  answer: { ko: "분류 결과", en: "Answer" },
  trees: { ko: "문장 구조", en: "Sentence structure" },
  needsText: { ko: "글을 입력하세요.", en: "Enter a text." },
  unreachable: {
    ko: "서버에 연결하지 못했습니다. 서버가 켜져 있는지 확인하고 다시 해 보세요.",
    en: "The server cannot be reached. Check that it is running, and try again.",
  },
  noToken: {
    ko: "이 서버에는 토큰이 필요합니다. 관리자에게 받아서 입력하세요.",
    en: "This server needs a token. Ask whoever runs it.",
  },
  wrongToken: { ko: "토큰이 맞지 않습니다.", en: "That token is wrong." },
  tooLong: {
    ko: "글이 너무 깁니다. {limit}자까지 됩니다.",
    en: "The text is too long. The limit is {limit} characters.",
  },
  tooSlow: {
    ko: "서버가 제때 답하지 않았습니다. 다시 해 보세요.",
    en: "The server did not answer in time. Try again.",
  },
  busy: {
    ko: "서버가 바쁩니다. 잠시 뒤에 다시 해 보세요.",
    en: "The server is busy. Try again in a moment.",
  },
  failed: {
    ko: "서버가 요청을 처리하지 못했습니다 (오류 {status}).",
    en: "The server could not handle the request (error {status}).",
  },
  firstSentences: {
    ko: "{all}문장 중 처음 {count}문장입니다.",
    en: "The first {count} of {all} sentences.",
  },
  call: { ko: "프로그램에서 부르기", en: "Call it from a program" },
  copy: { ko: "복사", en: "Copy" },
  copied: { ko: "복사했습니다.", en: "Copied." },
  saveRequest: { ko: "{file} 내려받기", en: "Download {file}" },
  api: { ko: "API 명세", en: "The API's description" },
});
