"""Working without labels, and what a report finds."""

import random

import pandas
from sklearn.metrics import normalized_mutual_info_score

from hsk_hf import evaluate
from hsk_hf.apps.discover import discover
from hsk_hf.apps.report.key_phrases import PhraseIndex
from hsk_hf.apps.report.opinions import Phrase, phrases_in
from hsk_hf.inference import parse
from hsk_hf.io.labels import Name
from hsk_hf.saving.loading import PARSER
from scripts.measures.labels import UNLABELED_ROWS, trained
from scripts.runs import Figures, Place, label_scores, read

MONTHS, MONTH_ROWS, TRIALS = 6, 500, 10
# Written by a language model.
COMPLAINTS = [
    (
        "배터리가 너무 빨리 닳아요",
        "배터리 소모가 심합니다",
        "충전해도 반나절을 못 가네요",
        "배터리가 금방 방전됨",
    ),
    (
        "자막이 작아서 안 보여요",
        "자막 싱크가 안 맞네요",
        "번역에 오타가 많다",
        "자막이 자꾸 끊긴다",
    ),
    (
        "결제가 두 번 됐어요",
        "요금이 중복으로 청구됐습니다",
        "카드 결제 오류가 납니다",
        "돈이 이중으로 빠져나갔네요",
    ),
    (
        "로그인이 안 돼요",
        "자꾸 로그아웃됩니다",
        "비밀번호가 맞는데 접속이 안 됨",
        "로그인 화면에서 멈춰요",
    ),
    (
        "좌석이 너무 불편해요",
        "의자가 딱딱해서 허리가 아프다",
        "좌석 간격이 좁습니다",
        "자리가 비좁네요",
    ),
]


def without_labels(name: str, seed: int, place: Place) -> Figures:
    """On ynat's test texts as they are, and on as many of each class as the smallest has."""
    test, figures = read(place.data / "ynat" / "test.tsv"), {}
    labels = pandas.Series(test.labels)
    even = labels.groupby(labels).sample(labels.value_counts().min(), random_state=seed).index
    for mix, part in (("all", test), ("even", test.take(list(even)))):
        named = discover(part.texts, list(map(Name, test.classes)), seed=seed).labels
        grouped = discover(part.texts, topics=len(test.classes), seed=seed).labels
        figures[f"{mix}_names"] = label_scores(list(map(str, named)), part.labels)["macro_f1"]
        figures[f"{mix}_nmi"] = normalized_mutual_info_score(part.labels, grouped)
    return figures


def with_unlabeled(name: str, seed: int, place: Place) -> Figures:
    texts = read(place.data / "ynat" / "train.tsv").texts[-UNLABELED_ROWS:]
    folder = trained(name, seed, place, unlabeled=pandas.DataFrame({"text": texts}))
    scores = evaluate(folder, place.data / "ynat" / "test.tsv")
    return {key: scores[key] for key in ("accuracy", "macro_f1", "ece")}


def trends(name: str, seed: int, place: Place) -> Figures:
    """Months of random film reviews. A planted row is a complaint, and then a review."""
    parser, draw = PARSER.load(), random.Random(seed)
    texts = read(place.data / "nsmc" / "test.tsv").texts

    def phrases(some: list[str]) -> list[list[Phrase]]:
        parsed = (document.sentences or () for document in parse(parser, some, "sejong"))
        return [[x for sentence in text for x in phrases_in(sentence)] for text in parsed]

    known, size, figures = phrases(texts), MONTHS * MONTH_ROWS, {}
    for planted in (0, 10, 30):
        hits = 0
        for trial in range(TRIALS):
            rows, wordings = draw.sample(known, size - planted), COMPLAINTS[trial % len(COMPLAINTS)]
            rows += phrases([f"{draw.choice(wordings)}. {x}" for x in draw.sample(texts, planted)])
            start = size - MONTH_ROWS
            rising = PhraseIndex(rows).rising(range(start, size), range(start))
            middles = [phrase.rows[len(phrase.rows) // 2] for phrase in rising[:3]]
            hits += any(row >= size - planted for row in middles) if planted else bool(rising)
        figures[f"planted_{planted}"] = hits
    return figures
