import itertools

import pytest

from hsk_hf.saving.loading import load
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.words import split_words
from tests.helpers import FIXTURES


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
        ["탑은 고려 때 세워졌다.[4]", "높이는 9미터이다.[주 2][7]", "지금은 국보이다."],
        ["면이 쫄깃하고 좋았어요", "가격은 조금 비쌌습니다."],
        ["점심에 국수 먹었음", "양이 엄청 많았음", "또 갈 생각 있음"],
        ["사진 잘 봤어용", "너무 귀엽네용", "자주 올게용"],
        ["늦었다 :(", "버스를 놓쳤다.", "그래도 괜찮다 :)"],
        ["《어디로? 왜?》를 읽었다.", "▶ 다음 책은 소설이다."],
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


@pytest.mark.parametrize(
    "sentences",
    [
        ["구청은 도로를 넓힌다고 했다.", "공사는 봄에 시작한다.", "2년이 걸린다."],
        ["맛있어요!", "또 올까요?", "양은 아쉬웠다...", "그래도 좋았어요"],
        ["절은 불탔다.[3]", "터만 남았다."],
        ["“가자.”", "“그래.”"],
        ["한.미 회담은 3.1절에 www.example.kr에서 열렸다."],
        ["왜?라고 묻자 가자!고 했다."],
        ["ＯＫ라고 했다．", "그리고 갔다"],
    ],
    ids=lambda sentences: sentences[0],
)
def test_a_stop_needs_no_space_after_it(sentences):
    words = split_words(text := "".join(sentences))
    ends = [word.ends[-1] for word in itertools.compress(words, sentence_ends(words))]
    assert [text[start:end] for start, end in itertools.pairwise([0, *ends])] == sentences
    assert len(words) == sum(len(sentence.split()) for sentence in sentences)


def test_a_model_of_format_2_keeps_its_sentences():
    _, tokenizer = load(FIXTURES / "format-2")
    reading = tokenizer.config
    words = split_words("비가 왔다.[1] 길이 젖었다.우산을 폈다", reading)
    assert sentence_ends(words, reading.splitter) == [False] * 4 + [True]
