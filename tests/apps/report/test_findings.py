"""What a report finds: opinions, aspects, key phrases, rising phrases and totals."""

import json
import random

import pytest
from scipy.stats import fisher_exact

from hsk_hf.apps.opinions.clauses import Term
from hsk_hf.apps.report import analysis
from hsk_hf.apps.report.key_phrases import FALSE_ALARMS, PhraseIndex
from tests.helpers import LABELS, ROOT, SAMPLE, TEXTS

REVIEWS = ROOT / "samples" / "reviews.csv"


def index_of(rows, texts=()):
    return PhraseIndex(([Term(text, 0, 1) for text in row] for row in rows), texts)


def test_a_noun_counts_the_rows_that_have_its_letters_unless_it_is_a_fragment():
    texts = ["배송", "배송", "로켓배송비", "수료", "수료", *["수수료"] * 5]
    index = index_of([[text] for text in texts], texts)
    assert index.texts == ["수수료", "배송"]
    assert index.rows[2] == {1: (2, 4)}


def test_phrases_are_ranked_by_how_typical_they_are_and_not_by_count():
    index = index_of([["영화", "지루하다"]] * 5 + [["영화", "배우"]] * 35)
    whole = index.counts(range(40))
    (first, *_) = index.typical(range(20), whole, whole.total(), opinions=False)
    assert index.texts[first] == "지루하다"


def noise(draw, rows):
    return [[f"w{int(draw.paretovariate(0.4)) % 3000}" for _ in range(6)] for _ in range(rows)]


def test_chance_alone_is_seldom_called_rising():
    draw = random.Random(0)
    alarms = [index_of(noise(draw, 900)).rising(range(600, 900), range(600)) for _ in range(40)]
    assert sum(map(bool, alarms)) <= 4


def test_a_planted_complaint_rises_once_with_its_wordings():
    rows = noise(random.Random(0), 900)
    for at in range(880, 900):
        rows[at] += ["배터리", ["배터리–닳다", "배터리–터지다"][at % 2]]
    rows[0].append("배터리")
    index = index_of(rows)
    (found,) = index.rising(range(600, 900), range(600))
    assert (index.texts[found.phrase], found.rows) == ("배터리", [*range(880, 900)])
    assert {index.texts[one] for one in found.related} == {"배터리–닳다", "배터리–터지다"}


@pytest.mark.parametrize("count", range(2, 9))
def test_a_lone_phrase_rises_just_where_fishers_test_says_so(count):
    index = index_of([["새것"] if at < count or at == 99 else [] for at in range(100)])
    chance = fisher_exact([[count, 30 - count], [1, 69]], alternative="greater").pvalue
    assert bool(index.rising(range(30), range(30, 100))) == (chance <= FALSE_ALARMS)


def test_totals_are_plain_counts_that_heed_the_users_labels(hsk, trained, tmp_path):
    rows = [{"text": text, "label": "경제" if n < 8 else ""} for n, text in enumerate(TEXTS)]
    (file := tmp_path / "a.json").write_text(json.dumps(rows + [rows[-1]] * 30))
    output = ("--model", trained, "--output", tmp_path / "a.html", "--json")
    summary = json.loads(hsk("report", "--input", file, *output).out)
    assert (summary["labels"]["경제"], LABELS[:8].count("경제")) == (25, 2)
    total = {"count": 31, "given": 8, "estimate": 31, "share": 31 / 130, "interval": None}
    assert summary["totals"]["경제"] == total
    assert summary["validation"]["rows"] == 100
    assert "영화" not in json.dumps(summary["key_phrases"]["날씨"], ensure_ascii=False)
    copied = summary["key_phrases"][LABELS[-1]]
    assert all(len([row for row in one["rows"] if row <= 100]) > 1 for one in copied)
    exact = json.loads(hsk("report", "--input", SAMPLE, *output).out)["totals"]["날씨"]
    assert (exact["share"], exact["interval"]) == (0.25, [0.25, 0.25])


def report(hsk, tmp_path, file, *options):
    printed = hsk("report", "--input", file, "--output", tmp_path / "a.html", "--json", *options)
    return json.loads(printed.out)


def test_wordings_and_synonyms_count_as_one_opinion_of_an_aspect(hsk, tmp_path):
    texts = ["결말이 허무하다", "엔딩은 허무했어요", "연기가 훌륭하다", "연기도 훌륭했어요"]
    (file := tmp_path / "a.txt").write_text("\n".join([*texts, "자막을 키워 주세요"]), "utf-8")
    (synonyms := tmp_path / "b.txt").write_text("결말: 엔딩", "utf-8")
    aspects = ("--aspect", "이야기: 결말", "--aspect", "배우: 연기", "--synonyms", synonyms)
    summary = report(hsk, tmp_path, file, "--model", "sentiment", *aspects)
    counted = {"count": 2, "negated": False}
    assert summary["opinions"] == {
        "negative": [{"text": "결말–허무하다", "rows": [1, 2], "polarity": "negative", **counted}],
        "positive": [{"text": "연기–훌륭하다", "rows": [3, 4], "polarity": "positive", **counted}],
    }
    assert summary["aspects"]["이야기"] == {"rows": 2, "positive": 0, "negative": 2, "request": 0}
    (request,) = summary["stories"]["request"]
    assert (request["quotation"], request["rows"]) == ("자막을 키워 주세요", [5])


def test_without_a_model_reviews_get_sentiment_and_news_gets_topics(hsk, tmp_path):
    (file := tmp_path / "a.csv").write_bytes(b"".join(REVIEWS.read_bytes().splitlines(True)[:20]))
    assert {*report(hsk, tmp_path, file)["totals"]} == {"negative", "positive"}
    assert '"statements":[]' not in (tmp_path / "a.html").read_text("utf-8")
    assert "스포츠" in report(hsk, tmp_path, ROOT / "samples" / "headlines.txt")["totals"]
    assert '"statements":[]' in (tmp_path / "a.html").read_text("utf-8")


def test_a_large_file_is_labelled_whole_and_analysed_in_a_sample(hsk, tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "MAX_ANALYSED", 30)
    texts = [f"{n}번째 {'배송이 늦어요' if n % 2 else '가격이 비싸요'}" for n in range(1, 91)]
    (file := tmp_path / "a.txt").write_text("\n".join(texts), "utf-8")
    summary = report(hsk, tmp_path, file, "--model", "sentiment")
    assert (sum(summary["labels"].values()), summary["analysed"]) == (90, 30)
    rows = [x["rows"] for part in summary["stories"].values() for x in part if "배송" in x["text"]]
    assert all(row % 2 for row in rows[0])
    assert min(rows[0]) < 30 < 60 < max(rows[0])
