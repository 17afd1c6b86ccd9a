"""What a report finds: opinions, key phrases, rising phrases and totals."""

import json
import random

import pytest
from scipy.stats import fisher_exact

from hsk_hf.apps.report.key_phrases import FALSE_ALARMS, PhraseIndex
from hsk_hf.apps.report.opinions import Phrase, phrases_in
from hsk_hf.inference import parse
from hsk_hf.saving.loading import PARSER
from tests.helpers import LABELS, SAMPLE, TEXTS

OPINIONS = {
    "배송–늦다": ["배송이 늦어요", "배송은 너무 늦었다.", "배송이늦네요"],
    "배송–안 늦다": ["배송이 안 늦어요", "배송도 늦지 않았습니다", "배송이 늦지않네요"],
    "재미–없다": ["재미없다", "재미도 없고"],
    "화질–안 좋다": ["화질이 안 좋아요", "화질이 안좋음"],
    "글씨–못 읽다": ["글씨를 못 읽겠어요", "글씨를 읽을 수 없다", "글씨를 읽지 못했다"],
}


def test_wordings_of_an_opinion_count_together_and_a_negation_apart():
    parser = PARSER.load()
    for opinion, wordings in OPINIONS.items():
        for document in parse(parser, wordings, "sejong"):
            found = [one for one in phrases_in(document.sentences[0]) if "–" in one.text]
            assert found == [(opinion, 0, len(document.text))], document.text


def index_of(rows):
    return PhraseIndex([Phrase(text, 0, 1) for text in row] for row in rows)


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


def test_opinions_have_their_polarity(hsk, tmp_path):
    texts = [
        "결말이 허무하다",
        "결말은 허무했어요",
        "연기가 훌륭하다",
        "연기도 훌륭했어요",
        "재미가 없지 않다",
    ]
    (file := tmp_path / "a.txt").write_text("\n".join(texts), "utf-8")
    printed = hsk(
        "report", "--input", file, "--model", "sentiment", "--output", tmp_path / "a.html", "--json"
    )
    assert json.loads(printed.out)["opinions"] == {
        "negative": [
            {
                "text": "결말–허무하다",
                "count": 2,
                "rows": [1, 2],
                "negated": False,
                "polarity": "negative",
            }
        ],
        "positive": [
            {
                "text": "연기–훌륭하다",
                "count": 2,
                "rows": [3, 4],
                "negated": False,
                "polarity": "positive",
            }
        ],
    }
