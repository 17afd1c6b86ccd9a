"""What a parsed text says: its opinions, such as 배송–늦다, and its nouns and predicates."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from hsk_hf.inference import classify
from hsk_hf.saving.loading import load
from hsk_hf.saving.locations import SHIPPED_MODELS
from hsk_hf.text.analysis import Analysis
from hsk_hf.text.document import ParsedSentence, Word
from hsk_hf.text.lemmas import dictionary_form, stem_and_rest, with_whole_verbs
from hsk_hf.text.tags import standard_tag

DASH = "–"
MIN_POLARITY = 0.8  # The sentiment model knows no neutral label.
_NOUN_TAGS = {"NNG", "NNP", "SL", "SH", "XPN", "XSN", "XR", "NF"}
# These say nothing without their subject or object. The first kind says little even then.
_EMPTY = {"하다", "되다", "보다", "그렇다"}
_EMPTY |= {"위하다", "대하다", "관하다", "인하다", "통하다", "따르다"}
_NEED_A_NOUN = {"있다", "없다", "같다", "아니다", "이렇다", "어떻다", "안녕하다"}
_NEED_A_NOUN |= {"들다", "주다", "받다", "가다", "오다", *_EMPTY}
_NEGATORS = {"않": "안", "아니하": "안", "말": "안", "못하": "못", "안": "안", "못": "못"}
_ABOUT = ("NP_SBJ", "NP_OBJ", "NP_CMP")


class Phrase(NamedTuple):
    """`text` is in dictionary form, so that all wordings count together."""

    text: str
    start: int
    end: int


class _Content(NamedTuple):
    nouns: tuple[str, ...]  # Those of a compound, or of words that were written without spaces.
    predicates: tuple[tuple[str, str], ...]  # Each with the noun that it is about, or with "".
    negator: str  # 안 or 못, which a word holds or is.
    is_bare: bool  # Only nouns, and no particle.


@functools.lru_cache(maxsize=100_000)
def _content(morphemes: tuple[tuple[str, str], ...]) -> _Content:
    tagged = with_whole_verbs([(form, standard_tag(tag)) for form, tag in morphemes])
    nouns: list[str] = []
    predicates: list[tuple[str, str]] = []
    negator, run = "", ""
    for at, (form, tag) in enumerate(tagged):
        if tag in _NOUN_TAGS:
            run += form * ((form, tag) != ("들", "XSN"))
            continue
        if tag in ("VX", "MAG") and form in _NEGATORS:
            if predicates and tag == "VX":
                predicates[-1] = predicates[-1][0], _negated(predicates[-1][1], _NEGATORS[form])
            else:
                negator = _NEGATORS[form]
        if tag in ("XSV", "XSA") and run:
            cited, run = f"{run}{form}다", ""
        else:
            cited = dictionary_form(tagged[at : at + 1]) if tag in ("VV", "VA", "VCN") else ""
        if run:
            nouns.append(run)
        if cited:
            topic, cited = _parted(cited, nouns[-1] if nouns and not predicates else "")
            predicates.append((topic, _negated(cited, negator) if negator else cited))
            negator = ""
        run = ""
    stem, rest = stem_and_rest(tagged)
    is_bare = bool(run) and not rest and len(stem) == len(tagged)
    return _Content((*nouns, *filter(None, [run])), tuple(predicates), negator, is_bare)


def _parted(predicate: str, topic: str) -> tuple[str, str]:
    """Return the topic and the predicate, where 재미없다 is 재미가 없다."""
    predicate = re.sub("^잼|^재밌", lambda stem: "재미" + "있" * (len(stem[0]) - 1), predicate)
    is_compound = len(predicate) > 2 and predicate[-2:] in ("있다", "없다")
    return (predicate[:-2], predicate[-2:]) if is_compound else (topic, predicate)


def _negated(predicate: str, negator: str) -> str:
    """Negate a predicate. Two negations cancel each other."""
    return predicate[2:] if predicate[:2] in ("안 ", "못 ") else f"{negator} {predicate}"


def content_words(analysis: Analysis) -> set[str]:
    """Return a text's nouns and predicates, for which no tree is needed."""
    words = set()
    for eojeol in analysis:
        content = _content(tuple([morpheme[:2] for morpheme in eojeol.as_written().morphemes]))
        words |= {noun for noun in content.nouns if len(noun) > 1}
        words |= {verb for _, verb in content.predicates if verb.split()[-1] not in _NEED_A_NOUN}
    return words


def phrases_in(sentence: ParsedSentence) -> Iterator[Phrase]:
    """Yield a sentence's phrases. In the scheme `sejong`, a predicate heads all its arguments."""
    words = sentence.words
    contents = [_content(word.morphemes) for word in words]
    topics: dict[int, list[int]] = {}
    for at, (word, content) in enumerate(zip(words, contents, strict=True)):
        yield from (Phrase(noun, word.start, word.end) for noun in content.nouns if len(noun) > 1)
        before = contents[at - 1]
        if at and before.is_bare and words[at - 1].head == at + 1 and content.nouns:
            yield Phrase(f"{before.nouns[-1]} {content.nouns[0]}", words[at - 1].start, word.end)
        if content.nouns and not content.predicates and word.relation in _ABOUT:
            topics.setdefault(word.head - 1, []).append(at)
        for number, (subject, predicate) in enumerate(content.predicates, start=1):
            start, end = word.start, word.end
            if number == 1 and at and before.negator and _is_adverb(words[at - 1]):
                predicate, start = _negated(predicate, before.negator), words[at - 1].start
            if number == len(content.predicates) and (negator := _following(words, contents, at)):
                predicate, end = _negated(predicate, negator[0]), negator[1]
            if subject:
                yield Phrase(f"{subject}{DASH}{predicate}", start, end)
            is_negated, bare = predicate[1] == " ", predicate.rpartition(" ")[2]
            if bare not in _NEED_A_NOUN:
                yield Phrase(predicate, start, end)
            if not subject and number == 1 and (is_negated or bare not in _EMPTY):
                for topic in topics.get(at, ()):
                    text = f"{contents[topic].nouns[-1]}{DASH}{predicate}"
                    yield Phrase(text, words[topic].start, end)


def _is_adverb(word: Word) -> bool:
    return word.morphemes[-1][1] == "MAG"


def _following(words: list[Word], contents: list[_Content], at: int) -> tuple[str, int] | None:
    """Return the negator of -지 않다, -지 못하다 or -ㄹ 수 없다 after a predicate, and its end."""
    later = list(zip(words[at + 1 : at + 3], contents[at + 1 : at + 3], strict=True))
    if later and later[0][1].negator and not _is_adverb(later[0][0]) and not later[0][1].nouns:
        return later[0][1].negator, later[0][0].end
    if later and later[0][0].text[0] == "못" and re.search("지[는도만를]?$", words[at].text):
        return "못", later[0][0].end  # An analyser may take it for the adverb.
    if len(later) > 1 and later[0][0].morphemes[0][0] == "수" and later[0][0].text[:3] != "수밖에":
        return ("못", later[1][0].end) if later[1][0].morphemes[0][0] == "없" else None
    return None


def polarities(opinions: list[str]) -> list[int]:
    """Return 1 for praise, -1 for a complaint or 0, by the package's sentiment model."""
    if not opinions:
        return []
    texts = (opinion.replace(DASH, " ") for opinion in opinions)
    answers = classify(*load(SHIPPED_MODELS["sentiment"]), texts, labels_only=True)
    chances = [answer.scores["positive"] for answer in answers]
    return [(chance > MIN_POLARITY) - (1 - chance > MIN_POLARITY) for chance in chances]
