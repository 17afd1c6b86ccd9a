import pytest

from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.words import split_words


@pytest.mark.parametrize(
    "sentences",
    [
        ["비가 온다.", "눈도 올까?", "글쎄!"],
        ["금리는 3.5%다.", "J. K. 롤링은 2001. 3. 5. 한국에 왔다."],
        ["1. 첫째로 할 일은 청소다."],
        ['그는 "가자. 늦었다."고 말했다.', "우리는 떠났다."],
        ["“정말 좋아요.” 라고 그가 말했다."],
        ["“집에 가자.”", "그가 일어섰다."],
        ["너무 힘들었습니다", "저는 그만두었습니다."],
        ["배송이 빨라요", "포장도 꼼꼼합니다", "또 살게요"],
        ["정말 재밌어요 ㅋㅋ", "배우들 연기가 좋네요^^", "추천합니다"],
        ["이 영화는 반전이 필요 ㅋㅋ 없는 영화다"],
        ["결말이 아쉬웠다...", "그래도... 볼 만한 영화다"],
        ["바다 위에 뜬 배보다 더 큰 고래가 필요 이상으로 많다."],
        ['그가 "가자고 했다.', "우리는 남았다."],
    ],
    ids=lambda sentences: sentences[0],
)
def test_a_paragraph_falls_into_its_sentences(sentences):
    words = split_words(" ".join(sentences))
    marked = (
        word.text + " \n"[ends] for word, ends in zip(words, sentence_ends(words), strict=True)
    )
    assert "".join(marked).splitlines() == sentences


def test_a_line_break_ends_a_sentence_even_inside_a_quotation():
    assert sentence_ends(split_words('"오늘의\r\n날씨 소식"')) == [True, False, True]
