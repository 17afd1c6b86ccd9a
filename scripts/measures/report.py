"""What a report finds rising, and how well its intervals hold."""

import random

import numpy as np

from hsk_hf.apps.opinions.finder import OpinionFinder
from hsk_hf.apps.opinions.reviews import Review
from hsk_hf.apps.opinions.stories import find_stories
from hsk_hf.apps.report.analysis import index_phrases, named_stories
from hsk_hf.apps.report.totals import prediction_powered, recalibrated
from hsk_hf.inference import classify, load_to_run
from scripts.runs import Figures, Place, read, read_cells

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
CHECKED_ROWS, SAMPLES, POPULATION = 150, 2000, 3000


def trends(name: str, seed: int, place: Place) -> Figures:
    """Months of random film reviews. A planted row is a complaint, and then a review."""
    finder, draw, size = OpinionFinder(), random.Random(seed), MONTHS * MONTH_ROWS
    texts = draw.sample(read(place.data / "nsmc" / "test.tsv").texts, size)
    known, figures = list(finder.read(texts)), {}
    for planted in (0, 10, 30):
        hits = 0
        for trial in range(TRIALS):
            wordings, start = COMPLAINTS[trial % len(COMPLAINTS)], size - MONTH_ROWS
            reviews: list[Review] = draw.sample(known, size)
            changed = [f"{draw.choice(wordings)}. {x.text}" for x in reviews[size - planted :]]
            reviews[size - planted :] = finder.read(changed) if planted else []
            rising = index_phrases(reviews, named_stories(find_stories(reviews))).rising(
                range(start, size), range(start)
            )
            middles = [phrase.rows[len(phrase.rows) // 2] for phrase in rising[:3]]
            hits += any(row >= size - planted for row in middles) if planted else bool(rising)
        figures[f"planted_{planted}"] = hits
    return figures


def intervals(name: str, seed: int, place: Place) -> Figures:
    """How often `--checked` holds each label's true share, and its width beside Wilson's alone."""
    shopping, ynat = (read(place.data / folder / "test.tsv") for folder in ("shopping", "ynat"))
    texts, stars, _ = read_cells(place.data / "reviews" / "bank-app.tsv")
    bank = ["positive" if int(count) > 3 else "negative" for count in stars]
    cases = {
        "shopping": ("sentiment", shopping.texts, shopping.labels),
        "bank": ("sentiment", texts, bank),
        "ynat": ("news-topics", ynat.texts[:POPULATION], ynat.labels[:POPULATION]),
    }
    draw = np.random.default_rng(seed)
    figures: Figures = {}
    for case, (folder, texts, labels) in cases.items():
        model, tokenizer = load_to_run(folder)
        answers, names = classify(model, tokenizer, texts, labels_only=True), model.config.labels
        chances = np.array([[answer.scores[x] for x in names] for answer in answers])
        truths = np.array([[label == x for x in names] for label in labels], float)
        figures |= _simulated(case, truths, chances, draw)
        if case == "shopping":
            figures |= _simulated("useless", truths, draw.permutation(chances), draw)
    return figures


def _simulated(
    case: str, truths: np.ndarray, chances: np.ndarray, draw: np.random.Generator
) -> Figures:
    size, shares = len(truths), truths.mean(0)
    samples = [draw.choice(size, CHECKED_ROWS, replace=False) for _ in range(SAMPLES)]

    def ends(chances: np.ndarray) -> np.ndarray:
        means = recalibrated(chances).mean(1)
        estimates = [prediction_powered(truths[x], chances[x], means, size) for x in samples]
        return np.stack(estimates, 1)[1:]

    (lows, highs), (plain_lows, plain_highs) = ends(chances), ends(np.zeros_like(chances))
    held = (lows <= shares) & (shares <= highs)
    return {
        f"{case}_held": held.mean(),
        f"{case}_least_held": held.mean(0).min(),
        f"{case}_width": (highs - lows).mean() / (plain_highs - plain_lows).mean(),
    }
