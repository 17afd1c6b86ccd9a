import json
import math

import pytest

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.apps.corpus.structures import structures_in
from hsk_hf.inference import parse
from hsk_hf.io.parses import corpus_words
from hsk_hf.saving.loading import PARSER


@pytest.mark.parametrize("scheme", ["ud", "sejong"])
def test_the_three_kinds_in_a_sentence(scheme):
    (document,) = parse(PARSER.load(), ["형이 친구의 편지를 읽고 있었다."], scheme)
    words = corpus_words(document.to_dict()["sentences"][0])
    assert {one[:2] for one in structures_in(words)} == {
        *(("phrase", one) for one in ("N의 N", "N의 N을 V", "N을 V", "N을 V-고 있", "V-고 있")),
        ("frame", "N이 N을 읽다"),
        ("endings", "-고 있-었-다"),
    }


def test_the_z_score_is_that_of_the_smoothed_table():
    prior, against = 0.1 * 40, 0.1 * 40 * 961 / 41
    cells = [30 + prior, 170 + against, 10 + prior, 790 + against]
    ratio = math.log(cells[0] * cells[3] / cells[1] / cells[2])
    assert log_odds_z(30, 200, 40, 1000) == pytest.approx(
        ratio / math.sqrt(sum(1 / x for x in cells))
    )
    assert log_odds_z(8, 200, 40, 1000) == pytest.approx(0, abs=0.05)


def test_groups_have_their_typical_structures_and_a_model_its_important_ones(hsk, tmp_path):
    nouns = ["배우", "감독", "작가", "주인공"] * 4
    rows = [{"text": f"{noun}의 연기가 정말 훌륭합니다", "말투": "존댓말"} for noun in nouns]
    rows += [{"text": f"{noun}의 연기를 볼 수 없었다", "말투": "반말"} for noun in nouns]
    (file := tmp_path / "a.json").write_text(json.dumps(rows))
    command = "structures", "--input", file, "--by", "말투", "--model", "sentiment"
    found = json.loads(hsk(*command, "--json").out)
    assert (found["structures"][0]["pattern"], found["structures"][0]["count"]) == ("N의 N", 32)
    typical = {one["name"]: [x["pattern"] for x in one["structures"]] for one in found["groups"]}
    assert "-ㄹ 수 없-었-다" in set(typical["반말"]) - set(typical["존댓말"])
    assert "N의 N" not in typical["반말"] + typical["존댓말"]
    praise = next(one for one in found["important"] if one["label"] == "positive")["structures"]
    assert (praise[0]["pattern"], praise[0]["examples"]) == ("ADV A", ["정말 훌륭합니다"])
    assert "What decides positive" in hsk(*command).out
