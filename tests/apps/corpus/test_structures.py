import json
import math

import pytest

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.apps.corpus.patterns import structures_in
from hsk_hf.inference import parse
from hsk_hf.io.parses import parsed_row
from hsk_hf.saving.loading import PARSER
from tests.apps.corpus.trees import block, lines, saved, tree
from tests.helpers import SAMPLE


@pytest.mark.parametrize("scheme", ["ud", "sejong"])
def test_the_three_kinds_in_a_sentence(scheme):
    (document,) = parse(PARSER.load(), ["형이 친구의 편지를 읽고 있었다."], scheme)
    (sentence,) = parsed_row(1, document).trees
    assert {one[:2] for one in structures_in(sentence)} == {
        *(("phrase", one) for one in ("N의 N", "N의 N을 V", "N을 V", "N을 V-고 있", "V-고 있")),
        ("frame", "N이 N을 읽다"),
        ("endings", "-고 있-었-다"),
    }


def patterns(*words):
    return sorted(structure[:2] for structure in structures_in(tree(*words)))


def test_spacing_changes_no_structure():
    spaced = patterns(
        *("별을 별+을 NNG+JKO 2 NP_OBJ", "볼 보+ㄹ VV+ETM 3 VP_MOD", "수 수 NNB 4 NP_SBJ"),
        *("있게 있+게 VA+EC 5 VP", "되었다 되+었+다 VX+EP+EF 0 VP"),
    )
    assert {("endings", "-ㄹ 수 있-게 되-었-다"), ("frame", "N을 보다")} < set(spaced)
    assert spaced == patterns(
        *("별을 별+을 NNG+JKO 2 NP_OBJ", "볼수 보+ㄹ+수 VV+ETM+NNB 3 NP_SBJ"),
        "있게되었다 있+게+되+었+다 VV+EC+VX+EP+EF 0 VP",
    )
    assert spaced == patterns(
        "별을볼수있게되었다 별+을+보+ㄹ+수+있+게+되+었+다 NNG+JKO+VV+ETM+NNB+VX+EC+VX+EP+EF 0 VP"
    )


def test_a_polite_ending_is_one_however_the_analyser_cuts_it():
    assert patterns("와요 오+아+요 VV+EF+JX 0 root") == patterns("와요 오+아요 VV+EF 0 root") == []


def test_a_negator_stays_in_its_patterns():
    spaced = patterns(
        "문이 문+이 NNG+JKS 3 nsubj", "안 안 MAG 3 advmod", "열려 열리+어 VV+EF 0 root"
    )
    assert spaced == [("frame", "N이 안 열리다"), ("phrase", "안 V")]
    assert {*spaced} <= {*patterns("문이안열려 문+이+안+열리+어 NNG+JKS+MAG+VV+EF 0 root")}


@pytest.mark.parametrize(
    ("lemmas", "xpos", "cited"),
    [
        (["보+아서+는", "먹+어서+ㄴ"], "VV+EC+JX", "-어서는"),
        (["가+ㅁ+과", "먹+음+과"], "VV+ETN+JC", "-ㅁ과"),
        (["가+ㅁ+으로", "먹+음+으로"], "VV+ETN+JKB", "-ㅁ으로"),
        (["가+ㅆ+ㅂ니다", "먹+었+습니다"], "VV+EP+EF", "-었-습니다"),
        (["가+지+않+았+으면", "가+지+않+었+면"], "VV+EC+VX+EP+EC", "-지 않-았-으면"),
        (["가+ㄹ+수+가+없+다", "먹+을+수+가+없+다"], "VV+ETM+NNB+JKS+VA+EF", "-ㄹ 수가 없-다"),
    ],
)
def test_a_structure_is_cited_in_one_form_that_exists(lemmas, xpos, cited):
    for lemma in lemmas:
        assert ("endings", cited) in patterns(f"말 {lemma} {xpos} 0 root")


def assert_queries_find_their_counts(hsk, summary, file):
    for listing in (summary, *summary["groups"]):
        for structure in listing["structures"]:
            printed = hsk("search", structure["query"], "--input", file, "--format", "jsonl")
            assert len(lines(printed)) == structure["count"], structure


def test_each_structures_query_finds_its_count_in_the_texts(hsk):
    summary = json.loads(
        hsk("structures", "--input", SAMPLE, "--by", "label", "--json", "--top", 1).out
    )
    assert_queries_find_their_counts(hsk, summary | {"groups": summary["groups"][:1]}, SAMPLE)


def test_so_does_that_of_nested_repeated_and_oddly_named_ones(hsk, tmp_path):
    nested = (
        "형을 형+을 NNG+JKO 4 obj",
        "개를 개+를 NNG+JKO 3 obj",
        "보고 보+고 VV+EC 4 advcl",
        "보다 보+다 VV+EF 0 root",
    )
    repeated = (
        "나의형의개 나+의+형+의+개 NP+JKG+NNG+JKG+NNG 2 nmod",
        '(짱"하다 (짱"+하+다 NNG+XSV+EF 0 root',
    )
    odd = ("개가 개+가 NNG+JKS 2 nsubj", repeated[1])
    blocks = [block(*nested, comments=['출처 "곳" = a.b (1)']), block(*repeated), block(*odd)]
    file = saved(tmp_path, *blocks * 12)
    summary = json.loads(hsk("structures", "--input", file, "--by", '출처 "곳"', "--json").out)
    counts = {structure["pattern"]: structure["count"] for structure in summary["structures"]}
    assert (counts["N을 보다"], counts['N이 (짱"하다']) == (24, 12)
    assert all(group["structures"] for group in summary["groups"])
    assert_queries_find_their_counts(hsk, summary, file)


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
    assert (praise[0]["count"], praise[0]["in_label"]) == (16, 16)
    assert "What decides positive" in hsk(*command).out
