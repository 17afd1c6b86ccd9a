import numpy as np
import pytest

from hsk_hf import InputError, embed
from tests.helpers import TEXTS, table


@pytest.mark.parametrize(
    "texts",
    [
        ("배송이 늦어요", "택배가 아직 안 왔어요", "음악이 지루하다"),
        ("직원이 친절했어요", "종업원의 응대가 좋았습니다", "음식이 맛있었어요"),
        ("주가가 폭락했다", "증시가 크게 떨어졌다", "사과가 크게 자랐다"),
    ],
)
def test_a_paraphrase_is_nearer_than_a_text_of_like_tone_or_form(texts):
    text, paraphrase, other = embed(texts)
    assert text @ paraphrase > text @ other + 0.1


def test_a_vector_has_length_one_and_does_not_depend_on_its_batch():
    texts = [" ".join(TEXTS), "ꙮ 비", *TEXTS[:5]]
    vectors = embed(iter(texts))
    assert vectors.shape == (7, 528) and np.linalg.norm(vectors, axis=1) == pytest.approx(
        1, abs=1e-5
    )
    np.testing.assert_allclose(vectors, list(map(embed, texts)), atol=1e-5)
    assert not embed(["", "비"])[0].any() and embed([]).shape == (0, 528)


def test_a_cell_that_is_no_text_is_named():
    with pytest.raises(InputError, match="row 1 is not a string"):
        embed(["비", None])


def test_a_table_is_refused_and_its_column_is_read():
    frame = table(TEXTS[:3], [0, 1, 2])
    with pytest.raises(InputError, match="column"):
        embed(frame[["text"]])
    np.testing.assert_array_equal(embed(frame["text"]), embed(TEXTS[:3]))
