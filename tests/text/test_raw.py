"""A batch that is encoded at once, against its eojeols taken one at a time."""

import re
import sys

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from hsk_hf.config import TokenizerConfig
from hsk_hf.text import words
from hsk_hf.text.analysis import unanalyzed
from hsk_hf.text.encoding import PAD, UNK
from hsk_hf.text.tokenizer import TextEncoder

PIECES = [PAD, UNK, "가", "##가", "##는", "가는", "했", "##다", "##가는다", "#", "[", "a", "##1"]
ENCODER = TextEncoder(TokenizerConfig(analyzes=False), "\n".join(PIECES))
TEXT = st.lists(st.sampled_from([*"가가는는했다a1#,😀ꙮ  \n", PAD, "##"]), max_size=12).map("".join)


def greedy(unit):
    """WordPiece. Where it fails, each letter stands alone."""
    found, start = [], 0
    while start < len(unit):
        choices = ("##" * bool(start) + unit[start:end] for end in range(len(unit), start, -1))
        if (piece := next((one for one in choices if one in PIECES), None)) is None:
            letters = ["##" * bool(at) + letter for at, letter in enumerate(unit)]
            return [(x if x in PIECES else UNK, one) for x, one in zip(letters, unit, strict=True)]
        found.append((piece, letters := piece.removeprefix("##")))
        start += len(letters)
    return found


@given(st.lists(TEXT, max_size=5))
def test_pieces_letters_and_offsets(texts):
    for text, found in zip(texts, ENCODER.encode(list(map(unanalyzed, texts)), True), strict=True):
        expected = [x for unit in regex.findall(r"[\p{L}\p{N}]+|\S", text) for x in greedy(unit)]
        ids = found["input_ids"][found["attention_mask"] > 0]
        letters = ["".join(map(chr, row[row > 0])) for row in found["char_ids"][: len(ids)]]
        assert list(zip([PIECES[one] for one in ids], letters, strict=True)) == expected
        assert [text[a:b] for a, b in found["offset_mapping"][: len(ids)]] == letters
        ends = found["offset_mapping"][found["eojeol_ends"] > 0, 1].tolist()
        assert ends == [word.end() for word in regex.finditer(r"\S+", text)]


@pytest.mark.parametrize(
    ("ours", "unicode"),
    [
        (words.SEPARATORS, r"\s\p{Cc}"),
        (words.INVISIBLE, r"\p{Cf}&&\p{Default_Ignorable_Code_Point}"),
    ],
    ids=["separators", "invisible"],
)
def test_the_spelled_out_classes_are_unicodes(ours, unicode):
    every = "".join(map(chr, range(sys.maxunicode + 1)))
    assert re.findall(f"[{ours}]", every) == regex.findall(f"(?V1)[{unicode}]", every)
