"""`hsk discover`, and training beside unlabelled rows."""

import itertools
import json

import numpy as np
import openpyxl
import pandas
import pytest
from sklearn.metrics import normalized_mutual_info_score

from hsk_hf import train
from hsk_hf.apps import discover as discovery
from hsk_hf.apps.discover import wording
from hsk_hf.errors import InputError
from hsk_hf.io.labels import Name
from hsk_hf.training import unlabeled as pool
from hsk_hf.training.teacher import Guesser
from tests.helpers import CLASSES, LABELS, NEW_LABELS, NEW_TEXTS, SAMPLE, TEXTS, table

NAMES = [part for name in CLASSES for part in ("--name", name)]
NON_ANSWERS = [
    "없네요",
    "별다른 사항 없음",
    "잘 몰라요",
    "생각이 안 나요",
    "글쎄",
    "ㄴㄴ",
    "N/A",
    "?",
    "0",
]


def texts_of(name):
    return [text for text, label in zip(TEXTS, LABELS, strict=True) if label == name]


def accuracy(labels):
    return np.mean(np.array(labels) == LABELS)


def test_groups_follow_the_topics_and_are_named_by_their_words():
    found = discovery.discover([*TEXTS, "", TEXTS[0].replace(" ", "")], topics=4)
    assert normalized_mutual_info_score(LABELS, found.labels[:100]) > 0.6
    assert found.labels[100:] == [None, found.labels[0]]
    weather = next(one for one in found.groups if "기온" in one["words"])
    assert weather["name"] == "·".join(weather["words"][:3])
    assert {LABELS[TEXTS.index(text)] for text in weather["examples"]} == {"날씨"}


def test_markup_changes_neither_the_groups_nor_their_names():
    marked = [f"<b>{text}</b><br>" if at % 2 else text for at, text in enumerate(TEXTS)]
    expected = discovery.discover(TEXTS, topics=4).labels
    assert discovery.discover([*marked, "<br>"], topics=4).labels == [*expected, None]


def test_long_texts_with_a_common_opening_are_grouped_and_named_by_the_rest():
    opening = " ".join(f"제{n}조 접수된 글은 담당 부서가 {n}일 안에 검토합니다." for n in range(40))
    assert len(opening) > 1000
    expected = discovery.discover(TEXTS, topics=4).labels
    assert discovery.discover([f"{opening} {text}" for text in TEXTS], topics=4).labels == expected


def test_the_usual_wording_of_one_group_is_no_boilerplate():
    alike = [f"주문한 택배가 아직 도착하지 않아서 문의 드립니다 {n}번" for n in range(40)]
    discovered = discovery.discover([*TEXTS, *alike], topics=5)
    assert (
        "택배" in next(x for x in discovered.groups if x["name"] == discovered.labels[-1])["words"]
    )


def test_the_end_of_a_long_text_counts_for_its_vector_and_its_groups_words():
    texts = [f"{'그리고 또 ' * 200}{text}" for text in ("비와 태풍", "금리와 주가", "축구와 야구")]
    vectors = pool.Pool(texts).vectors
    assert vectors[0] @ vectors[1] < 0
    assert "태풍" in wording.typical_words({0: texts[:1], 1: texts[1:]})[0]


def test_a_colon_between_digits_is_part_of_a_name():
    assert Name.of("10:30 배송: 택배") == ("10:30 배송", "택배")


@pytest.mark.parametrize("options", [{}, {"topics": 4}, {"names": list(map(Name, CLASSES))}])
def test_non_answers_go_to_the_rest_but_short_answers_do_not(options):
    answers = ["태풍", "비 소식 없음", "금리 변동 없음"]
    found = discovery.discover([*TEXTS, *answers, *NON_ANSWERS * 10], **options)
    assert found.labels[100:103] == [
        found.labels[LABELS.index(x)] for x in ("날씨", "날씨", "경제")
    ]
    assert set(zip(found.labels[103:], found.fits[103:], strict=True)) == {("기타", 0)}
    assert [group["name"] == "기타" for group in found.groups] == [False] * 4 + [True]
    assert found.groups[-1]["rows"] == 10 * len(NON_ANSWERS)


def test_a_name_for_non_answers_gets_them_and_the_name_of_the_rest_attracts_no_answer():
    names = list(map(Name, [*CLASSES, "의견 없음", "기타"]))
    labels = discovery.discover([*TEXTS, "별 의견 없음", "?"], names).labels
    assert labels[100:] == ["의견 없음", "기타"]
    assert accuracy(labels[:100]) > 0.9


def test_answers_of_one_word_are_grouped():
    fruit = "사과 포도 수박 참외 딸기 복숭아 자두 바나나 오렌지 망고 키위 멜론"
    sports = "축구 야구 농구 배구 탁구 테니스 골프 수영 핸드볼 배드민턴 럭비 하키"
    labels = discovery.discover([*fruit.split(), *sports.split(), "몰라"], topics=2).labels
    assert labels == [labels[0]] * 12 + [labels[12]] * 12 + ["기타"]
    assert len(set(labels)) == 3


def test_a_file_of_non_answers_is_refused():
    with pytest.raises(InputError, match="not 3, beside non-answers"):
        discovery.discover([*TEXTS[:3], *map(str, range(40))])


@pytest.mark.parametrize("large", CLASSES)
@pytest.mark.parametrize("is_named", [False, True])
def test_a_large_group_and_a_small_one_keep_their_sizes(large, is_named):
    small = CLASSES[CLASSES.index(large) - 1]
    pairs = itertools.combinations(texts_of(large), 2)
    texts = [*texts_of(large), *map(" ".join, itertools.islice(pairs, 0, None, 4))]
    texts += texts_of(small)[:10]
    options = {"names": [Name(large), Name(small)]} if is_named else {"topics": 2}
    found = discovery.discover(texts, **options)
    assert found.groups[0]["rows"] == pytest.approx(100, abs=3)
    assert found.labels[100:].count(found.groups[1]["name"]) >= 9


def test_rewordings_of_one_text_make_no_group_of_their_own():
    openings = ("", "듣자 하니 ", "아무튼 ", "그런데 ")
    texts = [opening + text for text in texts_of("경제")[:12] for opening in openings]
    found = discovery.discover([*texts, *texts_of("날씨")[:6], *texts_of("요리")[:6]])
    assert [group["rows"] for group in found.groups] == [48, 6, 6]


@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_number_of_groups_follows_from_the_texts(count):
    texts = [text for name in CLASSES[:count] for text in texts_of(name)]
    sizes = [group["rows"] for group in discovery.discover(texts).groups]
    assert sizes == pytest.approx([25] * count, abs=2)


def test_rows_that_fit_no_name_go_to_the_rest():
    labels = discovery.discover(TEXTS, [Name("경제"), Name("스포츠"), Name("날씨")]).labels
    assert accuracy([{"기타": "요리"}.get(label, label) for label in labels]) > 0.9


def test_a_row_unlike_every_group_goes_to_the_rest():
    labels = discovery.discover([*TEXTS, "he said that it was so"], topics=4).labels
    assert labels.index("기타") == 100


def test_a_name_that_no_text_is_about_gets_no_row(caplog):
    found = discovery.discover(texts_of("날씨"), [Name("날씨"), Name("스포츠", "축구, 경기")])
    assert found.labels == ["날씨"] * 25
    assert "no row matches these names: 스포츠" in caplog.text


def test_a_row_of_two_topics_has_a_low_fit_and_no_row_is_certain():
    mixed = [f"{a} {b}" for a, b in zip(texts_of("날씨")[:4], texts_of("경제"), strict=False)]
    fits = discovery.discover([*TEXTS, *mixed], list(map(Name, CLASSES))).fits
    assert np.mean(fits[100:]) < 0.7 < np.median(fits[:100]) < max(fits) < 0.99


def test_a_group_is_split_in_two_without_a_rest():
    labels = discovery.split_group([*texts_of("날씨"), *texts_of("요리")[:8], "-", ""]).labels
    assert labels[:33] == [labels[0]] * 25 + [labels[25]] * 8
    assert (len(set(labels[:34])), labels[34]) == (2, None)
    assert len(discovery.split_group(TEXTS[:4]).groups) == 2
    with pytest.raises(InputError, match="4 different texts, not 3"):
        discovery.split_group(TEXTS[:3] * 2)


def test_names_label_the_rows_also_past_the_sample(monkeypatch):
    described = [Name.of("A: 날씨, 기온" if name == "날씨" else name) for name in CLASSES]
    monkeypatch.setattr(discovery, "SAMPLE_ROWS", 60)
    labels = discovery.discover(TEXTS, described).labels
    assert accuracy([{"A": "날씨"}.get(label, label) for label in labels]) > 0.85


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (("--name", "날씨"), "at least two"),
        (("--name", "날씨", "--name", "뷁쉙"), "뷁쉙 matches nothing"),
        (("--name", "날씨", "--name", "misc"), "misc matches nothing"),
        (("--name", "날씨", "--name", "날씨: 비"), "given twice"),
        (("--topics", 30), "too few rows"),
        (("--topics", 1), "between 2 and 100"),
    ],
)
def test_what_cannot_work_is_named(hsk, options, named):
    assert named in hsk("discover", "--input", SAMPLE, *options, status=2).err


@pytest.mark.slow
def test_the_sheet_has_a_dropdown_and_the_model_claims_no_validated_score(hsk, tmp_path):
    sheet, model = tmp_path / "a.xlsx", tmp_path / "model"
    hsk("discover", "--input", SAMPLE, *NAMES, "--output", sheet, "--out", model)
    book = openpyxl.load_workbook(sheet)
    header, *rows = book.active.values
    assert header == ("input_label", "text", "label", "fit", "hsk_checked", "hsk_guess")
    assert accuracy([row[2] for row in rows]) > 0.85
    (rule,) = book.active.data_validations.dataValidation
    assert (str(rule.sqref)[:2], sorted(x for (x,) in book["choices"].values)) == ("C2", CLASSES)
    assert book.active.column_dimensions["B"].width > 40
    answers = hsk("predict", *NEW_TEXTS, "--model", model, "--format", "jsonl").out.splitlines()
    assert [json.loads(line)["label"] for line in answers] == NEW_LABELS
    book.active.delete_cols(1)  # The sample's own labels, which would count as given.
    book.active["B2"] = next(name for name in CLASSES if name != rows[0][2])
    book.save(sheet)
    report = hsk(
        "report", "--input", sheet, "--model", model, "--output", tmp_path / "r.html", "--json"
    )
    summary = json.loads(report.out)
    assert summary["validation"] == {}
    assert sum(total["given"] for total in summary["totals"].values()) == 1


def test_self_training_judges_each_row_by_a_regression_without_it():
    texts = pool.Pool(TEXTS[:24])
    start = pool.standardized(np.random.default_rng(0).normal(size=(24, 3)))
    guesses, features = pool.softmax(pool.SHARPNESS * start), texts._features
    mean, expected = guesses.mean(0), []
    for row in range(24):
        others = (np.delete(one, row, 0) for one in (features, guesses - mean))
        expected.append(mean + features[row] @ pool.fit_ridge(*others, pool.PENALTY))
    found = texts.self_trained(start, rounds=1, anchor=0)
    assert found == pytest.approx(pool.scaled(np.array(expected)), abs=1e-2)


def test_guesses_know_nothing_of_the_labels_that_are_scored():
    targets = np.eye(4, dtype=np.float32)[[CLASSES.index(label) for label in LABELS[:8]]]
    guesser = Guesser(TEXTS, targets, list(range(8, 100)), list(map(Name, CLASSES)))
    guesses = guesser([0, 1, 2, 3])
    assert np.mean(np.array(CLASSES)[guesses.argmax(1)] == LABELS[8:]) > 0.85
    guesser.targets[4:] = targets[4:][::-1].copy()
    assert guesser([0, 1, 2, 3]).equal(guesses)


@pytest.mark.slow
def test_training_learns_words_that_only_unlabelled_rows_hold(tmp_path):
    from safetensors.torch import load_file

    sizes = []
    for options in ({}, {"unlabeled": pandas.DataFrame({"text": TEXTS[8:]})}):
        train(table(TEXTS[:8], LABELS[:8]), tmp_path, overwrite=True, max_steps=2, **options)
        sizes.append(len(load_file(tmp_path / "model.safetensors")["lexicon.keys"]))
    assert sizes[1] > 5 * sizes[0]
