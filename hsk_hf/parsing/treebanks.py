"""Sentences with gold phrases and, from CoNLL-U, gold trees."""

import html
import itertools
import logging
import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hsk_hf.errors import InputError
from hsk_hf.io.files import parse_json, read_lines
from hsk_hf.io.readers import label_studio
from hsk_hf.io.readers.conllu import ConlluSentence, Token, is_conllu, read_sentences
from hsk_hf.text.lemmas import Morphemes, split_lemma
from hsk_hf.text.markup import plain_text
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.tags import relation_scheme
from hsk_hf.text.words import split_words

logger = logging.getLogger(__name__)

# A word's head, counted from 1 with 0 for the root, and its relation if that is known.
Arc = tuple[int, str | None]


class GoldSentence(NamedTuple):
    """An annotated sentence. An arc, a part of speech or morphemes are None where not annotated."""

    words: list[str]  # The eojeols, without markup.
    ends: list[bool]  # Whether a phrase ends with each word.
    arcs: tuple[Arc | None, ...] = ()
    undecided: frozenset[int] = frozenset()  # Words whose `ends` nobody marked.
    line_ends: frozenset[int] = frozenset()  # Words that a line break follows.
    is_sentence: bool = True  # False for a text of several, which a parser has to split.
    is_continued: bool = False  # Whether the next sentence belongs to the same text.
    upos: tuple[str | None, ...] = ()
    morphemes: tuple[Morphemes | None, ...] = ()

    @property
    def text(self) -> str:
        gaps = ("\n" if at in self.line_ends else " " for at in range(len(self.words)))
        return "".join(word + gap for word, gap in zip(self.words, gaps, strict=True))[:-1]

    def word_numbers(self, ends: Iterable[int]) -> list[int]:
        """Return the word, counted from 1, in which each end offset into `text` falls."""
        stops = list(itertools.accumulate(len(word) + 1 for word in self.words))
        return [bisect_left(stops, end) + 1 for end in ends]

    def flags(self, offsets: set[int]) -> list[bool]:
        """Return for each word whether one of these end offsets falls in it."""
        numbers = set(self.word_numbers(offsets))
        return [number in numbers for number in range(1, len(self.words) + 1)]

    @classmethod
    def from_phrases(cls, phrases: list[str]) -> "GoldSentence":
        split = [[_literal(word.written) for word in split_words(phrase)] for phrase in phrases]
        ends = [at == len(words) for words in split for at in range(1, len(words) + 1)]
        return cls(list(itertools.chain.from_iterable(split)), ends)


def _literal(word: str) -> str:
    """Escape a word of plain text, such as the `<b>` of `&lt;b&gt;`, that looks like markup."""
    return word if plain_text(word) == word else html.escape(word, quote=False)


def _one_word(form: str) -> str:
    """Return a token's form without markup or spaces. A form that is only markup stays a word."""
    return _literal("".join(plain_text(form).split() or form.split()))


def whole_texts(sentences: list[GoldSentence]) -> Iterator[GoldSentence]:
    """Join the sentences of each text, since an analyser reads a word by its neighbours."""
    text = None
    for number, sentence in enumerate(sentences, start=1):
        if text is not None:
            shift = len(text.words)
            arcs = (arc and (arc[0] and arc[0] + shift, arc[1]) for arc in sentence.arcs)
            sentence = sentence._replace(
                words=text.words + sentence.words,
                ends=text.ends + sentence.ends,
                arcs=(*text.arcs, *arcs),
                undecided=text.undecided.union(at + shift for at in sentence.undecided),
                line_ends=text.line_ends.union(at + shift for at in sentence.line_ends),
                is_sentence=False,
                upos=text.upos + sentence.upos,
                morphemes=text.morphemes + sentence.morphemes,
            )
        text = sentence if sentence.is_continued and number < len(sentences) else None
        if text is None:
            yield sentence


def scheme_of(sentences: list[GoldSentence]) -> str | None:
    """Return the scheme of the sentences' relations, or None if they have no trees."""
    arcs = [arc for sentence in sentences for arc in sentence.arcs if arc]
    sejong = sum(relation_scheme(relation or "") == "sejong" for _, relation in arcs)
    return None if not arcs else "sejong" if 2 * sejong > len(arcs) else "ud"


def parse_conllu(content: str) -> list[GoldSentence]:
    """Return the sentences of CoNLL-U. Neighbours share a phrase if an arc links them."""
    sentences, mended = [], 0
    for sentence in read_sentences(content.split("\n")):
        tokens = sentence.tokens
        mended += sum(_mend_comitative(token, tokens) for token in tokens if "jct" in _tags(token))
        sentences.append(_from_conllu(sentence))
    if mended:
        message = "%d words tagged jct are coordinated with their predicate, and are read as obl"
        logger.warning(message, mended)
    return sentences


def _from_conllu(sentence: ConlluSentence) -> GoldSentence:
    words, tokens = list(map(_one_word, sentence.eojeols)), sentence.tokens
    word_of = [-1, *(token.eojeol - 1 for token in tokens)]
    arcs: list[Arc | None] = [None] * len(words)
    upos: list[str | None] = [None] * len(words)
    parts: list[list[Morphemes]] = [[] for _ in words]
    linked, headless, stated_ends = set(), set(), {}
    for token in tokens:
        word = word_of[token.id]
        if stated := token.misc_value("PhraseEnd"):
            stated_ends[word] = stated == "Yes"
        if upos[word] in (None, "PUNCT"):
            upos[word] = None if token.upos == "_" else token.upos
        parts[word].append(split_lemma(token.lemma, token.xpos or "_"))
        if token.head is None:
            headless.add(word)
        elif token.relation != "punct" and (head := word_of[token.head]) != word:
            arcs[word] = (head + 1, None if token.relation == "_" else token.relation)
            linked.add(frozenset((word, head)))
    ends = [stated_ends.get(at, frozenset((at, at + 1)) not in linked) for at in range(len(words))]
    next_sentence = tokens[-1].misc_value("NextSentence")
    return GoldSentence(
        words,
        ends,
        tuple(arcs),
        undecided=frozenset(
            at for at in range(len(words) - 1) if ends[at] and {at, at + 1} & headless
        ),
        line_ends=frozenset([len(words) - 1] if next_sentence == "NewLine" else []),
        is_continued=bool(next_sentence),
        upos=tuple(upos),
        morphemes=tuple(list(itertools.chain(*part)) if all(part) else None for part in parts),
    )


# What depends on a noun. Any other dependent of the false head belongs to the predicate.
_OF_NOUNS = {"acl", "amod", "appos", "case", "compound", "det", "flat", "nmod", "nummod"}


def _tags(token: Token) -> list[str]:
    return token.xpos.split("+")


def _mend_comitative(token: Token, tokens: Sequence[Token]) -> bool:
    """Make "with X" an `obl` of the predicate that Kaist coordinates it with, in place.

    Return whether there was such a predicate.
    """
    first = tokens[token.head - 1] if token.head and token.relation in ("conj", "case") else token
    conjuncts = (
        later for later in tokens[token.id :] if (later.head, later.relation) == (first.id, "conj")
    )
    predicate = next((later for later in conjuncts if not {"jct", "jcj"} & {*_tags(later)}), None)
    if predicate is None:
        return False
    if first is not token and _tags(first)[-1].startswith("e"):  # It is an earlier predicate.
        first = token
    else:
        predicate.head, predicate.relation = first.head, first.relation
        for other in tokens:
            stays = other.id < predicate.id and other.relation in (*_OF_NOUNS, "conj", "punct")
            if other.head == first.id and not (stays or first.id < other.id <= token.id):
                other.head = predicate.id
    first.head, first.relation = predicate.id, "obl"
    if token.upos == "CCONJ":
        token.upos = "ADV"  # As that treebank tags every noun with an adverbial particle.
    return True


_CONLLU_TOKEN = re.compile(r"^\d+(\t[^\t\n]*){7,9}$", re.MULTILINE)
_BIO_LINE = re.compile(r"^(\S+|[^\t\n]+(?=\t))[\t ]([BIO])(?:-\S+)?\s*$", re.MULTILINE)
_BAR = re.compile(r"(?:^|(?<=\s))\|(?=\s|$)")
_ESCAPED_BAR = re.compile(r"(?<!\S)\\(\\*\|)(?!\S)")


def read_phrases(source: str | os.PathLike, encoding: str | None = None) -> list[GoldSentence]:
    """Read CoNLL-U, text with ` | ` between phrases, or corrected output of `hsk predict`."""
    content = "".join(read_lines(source, encoding)).rstrip()
    try:
        sentences = [gold for gold in _parse(content, Path(source).suffix) if gold.words]
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{source} is neither our JSON Lines nor Label Studio's JSON") from error
    if not sentences:
        raise InputError(f"{source} holds no sentence with phrases")
    return sentences


def _parse(content: str, suffix: str) -> list[GoldSentence]:
    lines = content.split("\n")
    if suffix.lower() == ".conllu" or is_conllu(lines) or _CONLLU_TOKEN.search(content):
        return parse_conllu(content)
    if re.match(r'\s*\[\s*\{\s*"', content):
        return [sentence for row in parse_json(content) for sentence in _from_json(row)]
    if re.match(r'\s*\{\s*"', content):
        rows = (parse_json(line, number) for number, line in enumerate(lines, 1) if line.strip())
        return [sentence for row in rows for sentence in _from_json(row)]
    filled = [line for line in lines if line.strip()]
    if len(_BIO_LINE.findall(content)) * 2 > sum(not line.startswith("# ") for line in filled):
        blocks = itertools.groupby(enumerate(lines, 1), lambda line: bool(line[1].strip()))
        return [_bio(block) for is_filled, block in blocks if is_filled]
    if content and not _BAR.search(content):
        raise InputError("found neither CoNLL-U nor ' | ' between phrases")
    return [
        GoldSentence.from_phrases([_ESCAPED_BAR.sub(r"\1", phrase) for phrase in _BAR.split(line)])
        for line in filled
    ]


def _bio(block: Iterable[tuple[int, str]]) -> GoldSentence:
    """Read a text's numbered lines, each with a word and its B, I or O tag."""
    rows, line_ends = [], set()
    for number, line in block:
        if match := _BIO_LINE.fullmatch(line):
            rows.append(match.groups())
        elif line.startswith("# line_ends = "):
            line_ends = set(line.split())
        elif not line.startswith("# "):
            raise InputError(f"line {number}, {line!r:.60}, is not a word and a B, I or O tag")
    ends = [*(tag != "I" for _, tag in rows[1:]), True]
    closing = frozenset(at for at in range(len(rows)) if str(at + 1) in line_ends)
    gold = GoldSentence([_one_word(form) for form, _ in rows], ends, line_ends=closing)
    return gold._replace(is_sentence=sum(sentence_ends(split_words(gold.text))) < 2)


def _from_json(row: dict[str, Any]) -> list[GoldSentence]:
    """Read an answer of `hsk predict` or of `hsk parse`, or a task of Label Studio."""
    if "phrases" not in row and "sentences" not in row and "data" in row:
        return _label_studio(row)
    parts = row.get("sentences", [row])
    spans = [span for part in parts for span in part["phrases"]]
    return [_from_spans(row["text"], spans, None if parts == [row] else len(parts))]


def _label_studio(task: dict[str, Any]) -> list[GoldSentence]:
    """Read a task's annotation, or its prediction if nobody corrected it."""
    results = label_studio.annotated(task)
    if results is None:
        results = label_studio.predicted(task) or []
    regions = [result for result in results if result.get("type") == "labels"]
    if not regions:
        return []
    key = label_studio.text_key(task, regions)
    if key is None:
        raise InputError(f"none of a task's fields, {list(task['data'])!r:.200}, is its text")
    sentences = (task.get("meta") or {}).get("sentences")
    return [_from_spans(task["data"][key], [region["value"] for region in regions], sentences)]


def _from_spans(text: str, spans: list[dict[str, Any]], sentences: int | None) -> GoldSentence:
    """Return a text with a phrase for each span, which is widened to whole words.

    A gap that no span touches is undecided. `sentences` is the number of sentences in the text,
    if the file gives it.
    """
    words = split_words(text)
    ends = [at == len(words) for at in range(1, len(words) + 1)]
    undecided = set(range(len(words) - 1))
    starts, stops = [word.starts[0] for word in words], [word.ends[-1] for word in words]
    for span in spans:
        first, stop = bisect_right(stops, span["start"]), bisect_left(starts, span["end"])
        if first < stop:
            ends[first - 1] = ends[stop - 1] = True
            undecided -= set(range(first - 1, stop))
    return GoldSentence(
        [_literal(word.written) for word in words],
        ends,
        undecided=frozenset(undecided),
        line_ends=frozenset(at for at, word in enumerate(words) if word.closes_line),
        is_sentence=(sentences or sum(sentence_ends(words))) == 1,
    )
