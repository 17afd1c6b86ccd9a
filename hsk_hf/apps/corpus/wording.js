// The wording of the pages that show trees.
import { translator } from "../../io/pages/wording.js";

export const say = translator({
  parseTitle: { ko: "문장 구조", en: "Sentence structure" },
  sentences: { ko: "문장", en: "Sentences" },
  sentenceCount: { ko: "{all}문장 중 {count}문장", en: "{count} of {all} sentences" },
  firstShown: { ko: "처음 {count}개만 표시", en: "the first {count} are shown" },
  showAll: { ko: "{count}개 모두 보기", en: "Show all {count}" },
  order: { ko: "순서", en: "Order" },
  inFile: { ko: "파일 순서", en: "As in the file" },
  leastFirst: { ko: "확신도 낮은 순", en: "Least confident first" },
  mostFirst: { ko: "확신도 높은 순", en: "Most confident first" },
  leastSure: { ko: "가장 낮은 지배소 확신도 {percent}", en: "least confident head {percent}" },
  relation: { ko: "의존 관계", en: "Relation" },
  constituents: { ko: "구, 구성 성분, 용어", en: "Phrases, constituents and terms" },
  terms: { ko: "용어", en: "Terms" },
  phraseChance: {
    ko: "구의 경계가 정확히 맞을 확률: ",
    en: "The probability that each phrase has the right edges: ",
  },
  keyArc: {
    ko: "한 줄이 한 어절입니다. 화살표는 지배소에서 의존소로 향하고, 굵은 어절이 문장의 중심(root)입니다.",
    en: "Each line is an eojeol. An arrow runs from a head to its dependent, and the bold word is the root.",
  },
  keyRelation: {
    ko: "지배소와의 관계, 그 지배소, 그리고 지배소가 맞을 확률입니다. 점선 밑줄이 있는 용어를 누르면 뜻이 나옵니다.",
    en: "The word's relation, its head, and the probability that this head is right. Choose a term with a dotted line to see what it means.",
  },
  keyDoubtfulHead: {
    ko: "확률이 {percent} 미만인 지배소입니다. 화살표도 점선이 됩니다.",
    en: "A head whose probability is under {percent}. Its arrow is dashed.",
  },
  keyMorphemes: {
    ko: "형태소와 세종 품사입니다.",
    en: "The morphemes, each with its Sejong tag.",
  },
  keySpan: { ko: "구와 그 종류입니다.", en: "A phrase and its type." },
  keyDoubtful: {
    ko: "점선 상자는 경계가 틀렸을 가능성이 더 큰 구입니다.",
    en: "A dashed box is a phrase whose edges are more likely wrong than right.",
  },

  searchTitle: { ko: "용례: {source}", en: "Concordance of {source}" },
  query: { ko: "질의", en: "Query" },
  totals: {
    ko: "{sentences}문장, {words}어절에서 {matches}건",
    en: "{matches} matches in {sentences} sentences of {words} words",
  },
  matches: { ko: "용례", en: "Matches" },
  matchCount: { ko: "{count}건", en: "{count} matches" },
  someMatches: { ko: "{all}건 중 {count}건", en: "{count} of {all} matches" },
  download: { ko: "CSV 내려받기", en: "Download CSV" },
  byLeft: { ko: "앞 문맥순", en: "By left context" },
  byRight: { ko: "뒤 문맥순", en: "By right context" },
  byMatch: { ko: "일치한 어절순", en: "By the match" },
  byWeight: { ko: "가중치순", en: "By weight" },
  openTree: {
    ko: "줄을 누르면 문장 전체와 트리가 나옵니다.",
    en: "Choose a line to see its whole sentence and its tree.",
  },
  chooseCount: {
    ko: "빈도를 누르면 그 문장들이 나옵니다.",
    en: "Choose a count to list its sentences.",
  },
  counts: { ko: "빈도", en: "Counts" },
  findCount: { ko: "표에서 찾기", en: "Find in these tables" },
  listCount: { ko: "{name}: {count}건 보기", en: "{name}: list these {count}" },
  someCounts: { ko: "{all}개 중 {count}개", en: "{count} of {all}" },
  noCounts: { ko: "표에 나올 것이 없습니다.", en: "There is nothing to list." },
  more: { ko: "더 보기", en: "Show more" },
  words: { ko: "어절 수", en: "Words" },
  perMillion: { ko: "백만 어절당", en: "Per million" },
  aboutSketch: {
    ko: "일치한 어절의 의존소와 지배소를 관계별로, logDice가 높은 순서로 보여 줍니다. 1이 높으면 두 배로 자주 어울립니다.",
    en: "The matches' dependents and heads, by relation and by falling logDice. One point more means twice as often together.",
  },
  dependents: { ko: "{relation}인 의존소", en: "Its {relation}" },
  heads: { ko: "이 말이 {relation}일 때의 지배소", en: "It is the {relation} of" },

  structuresTitle: { ko: "구문 유형: {source}", en: "Structures of {source}" },
  aboutStructures: {
    ko: "{sentences}문장에서 두 번 이상 나온 유형을 종류마다 {top}개까지 보여 줍니다. N은 체언, V는 동사, A는 형용사, ADV는 부사, DET는 관형사입니다.",
    en: "Of the structures that recur in {sentences} sentences, each list has at most {top} of a kind. N is a noun, V a verb, A an adjective, ADV an adverb and DET a determiner.",
  },
  list: { ko: "목록", en: "List" },
  commonest: { ko: "가장 흔한 유형", en: "The commonest" },
  typical: { ko: "{by} = {name}의 특징적인 유형", en: "Typical of {by} = {name}" },
  deciding: { ko: "{label} 분류를 결정한 유형", en: "What decides {label}" },
  rows: { ko: "{count}행", en: "{count} rows" },
  aboutTypical: {
    ko: "z는 다른 집단과 비교한 로그 오즈비의 z 점수입니다. 1.96 이상만 나옵니다.",
    en: "z is the z-score of the log-odds ratio against the other groups, and is at least 1.96.",
  },
  aboutDeciding: {
    ko: "가중치는 그 어절들이 같은 글의 다른 어절보다 이 분류를 얼마나 더 뒷받침했는지를 합한 값입니다.",
    en: "The weight sums how much more these words spoke for the label than the other words of their texts.",
  },
  phrase: { ko: "구 유형", en: "Phrase patterns" },
  frame: { ko: "격틀", en: "Case frames" },
  endings: { ko: "어미 연쇄", en: "Chains of endings" },
  weight: { ko: "가중치", en: "Weight" },
  inLabel: { ko: "이 분류", en: "In label" },
  inAll: { ko: "전체", en: "In all" },
  onlyLabel: {
    ko: "질의가 찾는 것 가운데 모델이 {label}(으)로 분류한 글의 용례입니다.",
    en: "Of the query's matches, these are in the texts that the model labelled {label}.",
  },
});
