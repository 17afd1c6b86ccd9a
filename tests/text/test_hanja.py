"""Hanja are read by their sound."""

import random
import unicodedata

import pytest

from hsk_hf.config import TokenizerConfig
from hsk_hf.inference import parse
from hsk_hf.saving import legacy
from hsk_hf.saving.loading import PARSER
from hsk_hf.text.answers import main_script
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.words import checksums, split_words


def read(text, config=TokenizerConfig()):  # noqa: B008
    return " ".join(word.text for word in split_words(text, config))


@pytest.mark.parametrize(
    ("written", "sound"),
    [
        ("勞動과 女子의 權利는 歷史다", "노동과 여자의 권리는 역사다"),
        ("國民年金과 經濟理論과 社會心理學", "국민연금과 경제이론과 사회심리학"),
        ("2020年度에 3年째 경쟁力이 국민年金을", "2020년도에 3년째 경쟁력이 국민연금을"),
        ("比率과 成長率과 投票率", "비율과 성장률과 투표율"),
        ("音樂과 娛樂은 樂觀을 준다", "음악과 오락은 낙관을 준다"),
        ("不法과 不動産과 十月", "불법과 부동산과 시월"),
        ("金氏는 金融과 金을 좋아한다", "김씨는 금융과 금을 좋아한다"),
        ("會議 中에 美國과 日本이 왔다", "회의 중에 미국과 일본이 왔다"),
        ("\uf90a額이 <b>增加</b>했다", "금액이 증가했다"),
        (unicodedata.normalize("NFD", "學校에 간다"), "학교에 간다"),
    ],
)
def test_hanja_are_read_by_their_sound(written, sound):
    assert read(written) == sound


@pytest.mark.parametrize(
    "text",
    [
        "수도(首都)는 서울이다",
        "美 금리에 中·日 긴장…北매체는 침묵",
        "今天天氣不錯",
        "我很喜歡 서울",
        "这个电影 정말 好看极了",
        "東京に行く 것이다",
    ],
)
def test_glosses_abbreviations_and_other_languages_stay(text):
    assert read(text) == text


def test_mixed_script_is_korean_and_chinese_is_not():
    assert main_script(read("大學生 就業率이 下落")) == "HANGUL"
    assert main_script(read("昨天下午 參觀 博物館 以後 回到 서 飯店 休息")) == "CJK"


def test_any_word_keeps_its_length_and_its_written_form():
    draw = random.Random(0)
    letters = [*map(chr, range(0x4E00, 0x9FA0, 7)), *"가는의(3年率金中𠮷" * 200]
    for _ in range(500):
        text = "".join(draw.choices(letters, k=draw.randint(1, 8)))
        (word,) = split_words(text)
        assert (word.written, len(word.text)) == (text, len(text))


def test_what_earlier_releases_saved_reads_as_it_did():
    old = TokenizerConfig.from_stored(legacy.migrate_tokenizer({"format_version": 3}))
    assert read("學校에 간다", old) == "學校에 간다"
    assert sum(sentence_ends(split_words("없다.[출처 필요] 다리는 길다", old))) == 1
    assert checksums(["學校에"]) != checksums(["학교에"])


def test_a_parse_has_the_tree_of_the_sound_and_the_forms_as_written():
    texts = ["學生들이 圖書館에서 試驗을 準備한다.", "학생들이 도서관에서 시험을 준비한다."]
    mixed, plain = (document.sentences[0].words for document in parse(PARSER.load(), texts))
    assert [(x.head, x.relation, x.upos) for x in mixed] == [
        (x.head, x.relation, x.upos) for x in plain
    ]
    assert (mixed[2].text, mixed[2].southern) == ("試驗을", "시험을")
    assert mixed[2].morphemes == (("試驗", "NNG"), ("을", "JKO"))
