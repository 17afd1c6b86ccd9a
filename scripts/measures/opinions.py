"""The shipped sentiment model, and the aspects and the stories of `hsk opinions`."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from hsk_hf.apps.opinions.finder import OpinionFinder, OpinionOptions
from hsk_hf.apps.opinions.reviews import MIXED, NEGATIVE, POSITIVE
from hsk_hf.apps.opinions.stories import find_stories
from hsk_hf.inference import classify
from hsk_hf.saving.loading import load
from hsk_hf.saving.locations import SHIPPED_MODELS
from scripts.measures.negation import NEGATION
from scripts.runs import Figures, Place, label_scores, read_cells

# Model-written and model-labelled. Nothing was trained or tuned on them.
SHORT_OPINIONS = Path(__file__).with_name("short-opinions.tsv")
ASPECTS = {
    "shopping": (
        *("가격: 값, 가성비, 저렴하다, 비싸다", "배송: 택배, 도착, 포장"),
        *("디자인: 색상, 모양, 크기, 예쁘다", "품질: 성능, 재질, 효과, 맛, 불량, *"),
    ),
    "restaurants": (
        *("음식: 맛, 메뉴, 고기, 국물", "서비스: 직원, 친절, 대기"),
        *("가격: 값, 가성비, 저렴하다, 비싸다", "분위기: 인테리어, 매장, 자리"),
    ),
}
TUNING = Path(__file__).with_name("aspects-tune.tsv")
TUNED_ASPECTS = ASPECTS | {
    "hotels": (
        *("객실: 방, 침대, 욕실, 방음", "위치: 역, 교통, 가깝다", "직원: 서비스, 친절, 체크인"),
        *("조식: 뷔페, 음식", "가격: 값, 가성비, 저렴하다, 비싸다"),
    )
}
REVIEWS, LISTED_STORIES = ("bank-app", "delivery-app", "food"), 15


def sentiment(name: str, seed: int, place: Place) -> Figures:
    """Score the shipped model on whole reviews, on negations, and on short opinions."""
    model = load(SHIPPED_MODELS["sentiment"])
    figures: Figures = {}

    def answers(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return each text's label, and whether it is said to have no opinion."""
        documents = list(classify(*model, texts, labels_only=True))
        is_silent = [x.unsure_reason == "no_opinion" for x in documents]
        return np.array([x.label for x in documents]), np.array(is_silent)

    for data_set in ("shopping", "nsmc"):
        texts, labels, *_ = read_cells(place.data / data_set / "test.tsv")
        guesses, is_silent = answers(texts)
        figures[f"{data_set}_macro_f1"] = label_scores(guesses.tolist(), labels)["macro_f1"]
        figures[f"{data_set}_no_opinion"] = is_silent.mean()
    is_negated = np.array([bool(NEGATION.search(text)) for text in texts])
    figures["nsmc_negations"] = (guesses == labels)[is_negated].mean()
    texts, labels, _ = read_cells(place.data / "pairs" / "test.tsv")
    figures["pairs"] = (answers(texts)[0] == labels).mean()
    texts, labels, kinds = read_cells(SHORT_OPINIONS)
    (guesses, is_silent), has_side = answers(texts), np.array(labels) != "none"
    for kind in ("goods", "apps", "services"):
        figures[f"short_{kind}"] = (guesses == labels)[np.array(kinds) == kind].mean()
    return figures | {
        "short": (guesses == labels)[has_side].mean(),
        "short_no_opinion": is_silent[has_side].mean(),
        "silent_no_opinion": is_silent[~has_side].mean(),
    }


def aspects(name: str, seed: int, place: Place) -> Figures:
    """Score (text, aspect, polarity), with aspects that are given by their words alone."""
    figures: Figures = {}
    for data_set, named in ASPECTS.items():
        lines = (place.data / "aspects" / f"{data_set}.jsonl").read_text("utf-8").splitlines()
        rows = list(map(json.loads, lines))
        reviews = OpinionFinder(OpinionOptions(named)).read(row["text"] for row in rows)
        scores = aspect_scores((x.aspects for x in reviews), (row["aspects"] for row in rows))
        figures |= {f"{data_set}_{key}": value for key, value in scores.items()}
    return figures


def aspects_to_tune(name: str, seed: int, place: Place) -> Figures:
    """Score the model-labelled reviews on which the settings of aspects are chosen."""
    figures: Figures = {}
    for kind, rows in tuning_rows(place.data).items():
        reviews = OpinionFinder(OpinionOptions(TUNED_ASPECTS[kind])).read(rows)
        scores = aspect_scores((x.aspects for x in reviews), rows.values())
        figures |= {f"{kind}_{key}": value for key, value in scores.items()}
    return figures


def tuning_rows(data: Path) -> dict[str, dict[str, dict[str, str]]]:
    """Return each kind's texts with their aspects. The sentiment model has learned none of them."""
    goods, _ = read_cells(data / "shopping" / "train.tsv")
    numbered = zip(*read_cells(TUNING.with_stem("aspects-tune-shopping")), strict=True)
    rows = [("shopping", cell, goods[int(row)]) for row, cell in numbered]
    kinds: dict[str, dict[str, dict[str, str]]] = {kind: {} for kind in TUNED_ASPECTS}
    for kind, cell, text in (*rows, *zip(*read_cells(TUNING), strict=True)):
        sides = kinds[kind][text] = {}
        for *letters, sign in cell.split():
            aspect = "".join(letters)
            sides[aspect] = MIXED if aspect in sides else POSITIVE if sign == "+" else NEGATIVE
    return kinds


def aspect_scores(guesses: Iterable[dict[str, str]], answers: Iterable[dict[str, str]]) -> Figures:
    """Return micro-averaged scores. `mixed` counts as both sides, and any other as neither."""
    guessed, true = (
        {
            (row, aspect, side)
            for row, of_text in enumerate(texts)
            for aspect, polarity in of_text.items()
            for side in (POSITIVE, NEGATIVE)
            if polarity in (side, MIXED)
        }
        for texts in (guesses, answers)
    )
    hits = len(guessed & true)
    f1 = 2 * hits / (len(guessed) + len(true))
    return {"precision": hits / len(guessed), "recall": hits / len(true), "f1": f1}


def stories(name: str, seed: int, place: Place) -> Figures:
    """List each polarity's first stories in the dated reviews, for a reader to judge."""
    finder, figures = OpinionFinder(), {}
    for data_set in REVIEWS:
        reviews = list(finder.read(read_cells(place.data / "reviews" / f"{data_set}.tsv")[0]))
        figures[data_set] = {
            polarity: {story.name: story.count for story in ranked[:LISTED_STORIES]}
            for polarity, ranked in find_stories(reviews).items()
        }
    return figures
