"""Search and training read CoNLL-U alike, however it was saved, and refuse the same faults."""

import re
import unicodedata

import pytest

from hsk_hf import InputError
from hsk_hf.io.parses import SENTENCES
from hsk_hf.io.readers import open_table
from hsk_hf.options import ReadOptions
from hsk_hf.parsing.treebanks import read_phrases

CLEAN = """\
# genre=일기
1 비가 비+가 NOUN NNG+JKS _ 2 nsubj _ _
2 온다 오+ㄴ다 VERB VV+EF _ 0 root _ SpaceAfter=No
3 . . PUNCT SF _ 2 punct _ _

# genre=편지
1-2 난 _ _ _ _ _ _ _ _
1 나 나 PRON NP _ 4 nsubj _ _
2 ㄴ ㄴ ADP JX _ 1 case _ _
2.1 지금 _ _ _ _ _ _ _ _
3 집에 집+에 ADV NNG+JKB _ 4 obl _ _
4 간다 가+ㄴ다 VERB VV+EF _ 0 root _ _

1 네 네 INTJ IC _ 0 root _ _

""".replace(" ", "\t")


def rows(file):
    table = open_table(file, ReadOptions(), ())
    return [x | {SENTENCES: [x[SENTENCES][0]._replace(misc=())]} for _, x in table.rows]


def saved(tmp_path, content, name="a.conllu"):
    (file := tmp_path / name).write_bytes(content.encode())
    return file


def test_tokens_are_joined_into_eojeols(tmp_path):
    file = saved(tmp_path, CLEAN)
    first, second, third = rows(file)
    assert (first["text"], second["genre"], "genre" in third) == ("비가 온다.", "편지", False)
    arcs = [(3, "nsubj"), (3, "obl"), (0, "root")]
    (tree,) = second[SENTENCES]
    assert list(zip(tree.heads, tree.relations, strict=True)) == arcs
    assert list(read_phrases(file)[1].arcs) == arcs


@pytest.mark.parametrize("gap", ["\n\n", "\n"])
def test_a_documents_comments_hold_for_its_sentences(tmp_path, gap):
    comments = [
        ["newdoc id = a", "갈래 = 시", "newpar id = a1", "sent_id = 1", "메모 = 첫 줄"],
        ["sent_id = 2"],
        ["newpar", "sent_id = 3", "갈래 = 인용"],
        [],
        ["연도 = 1998", "newdoc id = b", "text = 네"],
        [],
    ]
    word = "1\t네\t네\tINTJ\tIC\t_\t0\troot\t_\t_"
    content = gap.join("".join(f"# {line}\n" for line in lines) + word for lines in comments)
    names = "newdoc id", "newpar id", "갈래", "연도", "메모"
    assert [[*map(row.get, names)] for row in rows(saved(tmp_path, content))] == [
        ["a", "a1", "시", None, "첫 줄"],
        ["a", "a1", "시", None, None],
        ["a", None, "인용", None, None],
        ["a", None, "시", None, None],
        *[["b", None, None, "1998", None]] * 2,
    ]


@pytest.mark.parametrize(
    ("columns", "lemma"),
    [
        ("했다 하 AUX px+ep+ef _ 0 root _ OrigLemma=하+였+다|Translit=x", "하+였+다"),
        ("싶었어요 싶 AUX VX+EP+EF _ 0 root _ _", "싶+었+어요"),
        ("했다 하 AUX VX+EP+EF _ 0 root _ _", "하+었+다"),
        ("합니다 하 AUX VX+EF _ 0 root _ _", "하+ㅂ니다"),
        ("줘요 주 AUX VX+EF _ 0 root _ _", "주+어요"),
    ],
)
def test_an_auxiliary_has_the_endings_that_its_lemma_leaves_out(tmp_path, columns, lemma):
    (row,) = rows(saved(tmp_path, f"1 {columns}\n".replace(" ", "\t")))
    assert row[SENTENCES][0].lemmas == [lemma]


def test_a_sentence_may_be_longer_than_a_block(tmp_path, monkeypatch):
    clean = rows(file := saved(tmp_path, CLEAN))
    monkeypatch.setattr("hsk_hf.io.readers.conllu.BLOCK_LINES", 2)
    assert rows(file) == clean


@pytest.mark.parametrize("name", ["b.conllu", "b.txt"])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n\n", "\n"),
        CLEAN.rstrip(),
        CLEAN.replace("\t", " "),
        CLEAN.replace("\t", "    "),
        CLEAN.replace("4\tobl", "4 obl"),
        CLEAN.replace("\n", "\t\r\n"),
        CLEAN.replace("3\t집에", "# 확인\n3\t집에"),
        "\ufeff" + unicodedata.normalize("NFD", CLEAN),
    ],
    ids=["no gaps", "no end", "space", "spaces", "one space", "line ends", "comment", "NFD"],
)
def test_a_file_as_editors_save_it_equals_the_clean_one(tmp_path, content, name):
    clean, file = saved(tmp_path, CLEAN), saved(tmp_path, content, name)
    assert rows(file) == rows(clean)
    assert read_phrases(file) == read_phrases(clean)


@pytest.mark.parametrize("read", [rows, read_phrases])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3 집에", "4 집에", "line 11 has the ID 4, where 3 is due"),
        ("1-2", "2-3", "line 7 has the ID 2-3"),
        ("1-2", "1-9", "line 12 is not valid CoNLL-U: the sentence ends"),
        ("4 obl", "5 obl", "line 11 has a HEAD, 5, outside"),
        ("4 obl", "-1 obl", "line 11 has a HEAD, -1, outside"),
        ("4 obl", "넷 obl", "line 11 is not valid CoNLL-U: its HEAD"),
        ("4 obl", "3 obl", "line 11 lies on a cycle"),
        ("4 nsubj", "2 nsubj", "lies on a cycle"),
        ("3 집에", "3 ", "line 11 is not valid CoNLL-U: its FORM"),
        (" _ 4 obl _ _", "", "line 11 is not valid CoNLL-U: it needs 10 columns"),
        ("\n3 집에", "\n\n3 집에", "line 8 has a HEAD, 4, outside"),
    ],
)
def test_a_faulty_tree_is_refused_with_its_line(tmp_path, read, old, new, message):
    content = CLEAN.replace(old.replace(" ", "\t"), new.replace(" ", "\t"))
    with pytest.raises(InputError, match=rf"a\.conllu: .*{re.escape(message)}"):
        read(saved(tmp_path, content))
