"""Sentences with gold phrases and, from CoNLL-U, gold trees."""

import itertools
import logging
import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import conllu
from conllu.exceptions import ParseException

from hsk_hf.errors import InputError
from hsk_hf.io.files import parse_json, read_lines
from hsk_hf.io.readers import label_studio
from hsk_hf.text.lemmas import split_lemma
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.words import split_words

logger = logging.getLogger(__name__)

_SEJONG_RELATION = re.compile(r"(NP|VP|VNP|AP|DP|IP|X|L|R|S|Q)(_[A-Z]+)?")
_COLUMNS_TO_RELATION = 8

Numbered = list[tuple[int, conllu.Token]]  # Each token with the number of its line.


class GoldSentence(NamedTuple):
    words: list[str]
    ends: list[bool]  # Whether a phrase ends with each word.
    # Each word's head, counted from 1 with 0 for the root, and its relation. None is unknown.
    arcs: tuple[tuple[int, str | None] | None, ...] = ()
    undecided: frozenset[int] = frozenset()  # Words whose `ends` nobody marked.
    line_ends: frozenset[int] = frozenset()  # Words that a line break follows.
    is_sentence: bool = True  # False for a text of several, which a parser has to split.
    is_continued: bool = False  # Whether the next sentence belongs to the same text.
    upos: tuple[str | None, ...] = ()  # Each word's part of speech.
    morphemes: tuple[Any, ...] = ()  # Each word's forms and tags, or None.

    @property
    def text(self) -> str:
        gaps = ("\n" if at in self.line_ends else " " for at in range(len(self.words)))
        return "".join(word + gap for word, gap in zip(self.words, gaps, strict=True))[:-1]

    def word_numbers(self, ends: Iterable[int]) -> list[int]:
        """The word, counted from 1, in which each of these end offsets into `text` falls."""
        stops = list(itertools.accumulate(len(word) + 1 for word in self.words))
        return [bisect_left(stops, end) + 1 for end in ends]

    def flags(self, offsets: set[int]) -> list[bool]:
        """For each word, whether one of these end offsets falls in it."""
        numbers = set(self.word_numbers(offsets))
        return [number in numbers for number in range(1, len(self.words) + 1)]

    @classmethod
    def from_phrases(cls, phrases: list[str]) -> "GoldSentence":
        split = [words for phrase in phrases if (words := phrase.split())]
        ends = [at == len(words) for words in split for at in range(1, len(words) + 1)]
        return cls(list(itertools.chain.from_iterable(split)), ends)


def whole_texts(sentences: list[GoldSentence]) -> Iterator[GoldSentence]:
    """Joins the sentences of each text, since an analyser reads a word by its neighbours."""
    text = None
    for number, one in enumerate(sentences, start=1):
        if text is not None:
            shift = len(text.words)
            arcs = (arc and (arc[0] and arc[0] + shift, arc[1]) for arc in one.arcs)
            one = one._replace(
                words=text.words + one.words,
                ends=text.ends + one.ends,
                arcs=(*text.arcs, *arcs),
                undecided=text.undecided.union(at + shift for at in one.undecided),
                line_ends=text.line_ends.union(at + shift for at in one.line_ends),
                is_sentence=False,
                upos=text.upos + one.upos,
                morphemes=text.morphemes + one.morphemes,
            )
        text = one if one.is_continued and number < len(sentences) else None
        if text is None:
            yield one


def scheme_of(sentences: list[GoldSentence]) -> str | None:
    """The scheme that the sentences' relations belong to, or None if they have no trees."""
    arcs = [arc for sentence in sentences for arc in sentence.arcs if arc]
    sejong = sum(bool(_SEJONG_RELATION.fullmatch(relation or "")) for _, relation in arcs)
    return None if not arcs else "sejong" if 2 * sejong > len(arcs) else "ud"


def parse_conllu(content: str) -> list[GoldSentence]:
    """Neighbouring words share a phrase if an arc other than `punct` links them."""
    sentences, mended = [], 0
    for tokens in _numbered_tokens(content):
        nodes = [(number, token) for number, token in tokens if isinstance(token["id"], int)]
        _check_tree(nodes)
        mended += mend_comitatives([token for _, token in nodes])
        sentences.append(_from_tokens(tokens, nodes))
    if mended:
        message = "%d words tagged jct are coordinated with their predicate, and are read as obl"
        logger.warning(message, mended)
    return sentences


def _numbered_tokens(content: str) -> Iterator[Numbered]:
    lines = enumerate(content.split("\n"), start=1)
    for is_filled, block in itertools.groupby(lines, key=lambda line: bool(line[1].strip())):
        tokens = [(n, _token(line, n)) for n, line in block if is_filled and line[0] != "#"]
        if tokens:
            yield tokens


def _token(line: str, number: int) -> conllu.Token:
    try:
        token = conllu.parser.parse_line(line.strip(), conllu.parser.DEFAULT_FIELDS)
    except (ParseException, ValueError) as error:
        raise InputError(f"line {number} is not valid CoNLL-U: {error}") from error
    if len(token) < _COLUMNS_TO_RELATION or token["id"] is None or not token["form"].strip():
        raise InputError(f"line {number} is not valid CoNLL-U: it lacks a column")
    return token


def _from_tokens(tokens: Numbered, nodes: Numbered) -> GoldSentence:
    words, word_of = _join_words([token for _, token in tokens], len(nodes))
    arcs: list[tuple[int, str | None] | None] = [None] * len(words)
    upos: list[str | None] = [None] * len(words)
    parts: list[list[Any]] = [[] for _ in words]
    linked, headless, stated = set(), set(), {}
    for _, token in nodes:
        word, relation = word_of[token["id"]], token["deprel"]
        if said := (token.get("misc") or {}).get("PhraseEnd"):
            stated[word] = said == "Yes"
        if upos[word] in (None, "PUNCT"):
            upos[word] = None if token["upos"] == "_" else token["upos"]
        parts[word].append(split_lemma(token["lemma"], token["xpos"] or "_"))
        if token["head"] is None:
            headless.add(word)
        elif relation != "punct" and (head := word_of.get(token["head"], -1)) != word:
            arcs[word] = (head + 1, None if relation == "_" else relation)
            linked.add(frozenset((word, head)))
    ends = [stated.get(at, frozenset((at, at + 1)) not in linked) for at in range(len(words))]
    undecided = (at for at in range(len(words) - 1) if ends[at] and {at, at + 1} & headless)
    after = (tokens[-1][1].get("misc") or {}).get("NextSentence")
    line_ends = frozenset([len(words) - 1] if after == "NewLine" else [])
    morphemes = tuple(list(itertools.chain(*own)) if all(own) else None for own in parts)
    found = words, ends, tuple(arcs), frozenset(undecided), line_ends
    return GoldSentence(*found, True, bool(after), tuple(upos), morphemes)


def _check_tree(nodes: Numbered) -> None:
    for expected, (number, token) in enumerate(nodes, start=1):
        if token["id"] != expected:
            raise InputError(f"line {number} has the ID {token['id']}, where {expected} is due")
        if token["head"] is not None and not 0 <= token["head"] <= len(nodes):
            raise InputError(f"line {number} has a HEAD, {token['head']}, outside its sentence")
    above = [0, *(token["head"] or 0 for _, token in nodes)]
    for _ in range(len(nodes).bit_length()):
        above = [above[head] for head in above]
    if on_cycle := max(above):
        raise InputError(f"line {nodes[on_cycle - 1][0]} lies on a cycle of HEADs")


def _join_words(tokens: list[conllu.Token], nodes: int) -> tuple[list[str], dict[int, int]]:
    """Return the eojeols, and which of them each token belongs to."""
    words: list[str] = []
    word_of: dict[int, int] = {}
    joined = False
    for token in tokens:
        index = token["id"]
        if index in word_of or (isinstance(index, tuple) and index[1] == "."):
            continue  # Part of a multiword token, or an empty node: neither is in the text.
        form = "".join(token["form"].split())
        if joined:
            words[-1] += form
        else:
            words.append(form)
        first, last = (index[0], min(index[2], nodes)) if isinstance(index, tuple) else [index] * 2
        word_of |= dict.fromkeys(range(max(first, 1), last + 1), len(words) - 1)
        joined = (token.get("misc") or {}).get("SpaceAfter") == "No"
    return words, word_of


# What depends on a noun. Any other dependent of the false head belongs to the predicate.
_OF_NOUNS = {"acl", "amod", "appos", "case", "compound", "det", "flat", "nmod", "nummod"}


def mend_comitatives(tokens: Sequence[conllu.Token]) -> int:
    """Make each one an `obl` of its predicate, in place, and return how many there were."""
    return sum(_mend(token, tokens) for token in tokens if "jct" in _tags(token))


def _tags(token: conllu.Token) -> list[str]:
    return (token["xpos"] or "").split("+")


def _mend(token: conllu.Token, tokens: Sequence[conllu.Token]) -> bool:
    is_linked = token["deprel"] in ("conj", "case") and token["head"]
    first = tokens[token["head"] - 1] if is_linked else token
    later = (one for one in tokens[token["id"] :] if one["deprel"] == "conj")
    conjuncts = [x for x in later if x["head"] == first["id"] and not {"jct", "jcj"} & {*_tags(x)}]
    if not conjuncts:
        return False
    predicate = conjuncts[0]
    if first is not token and _tags(first)[-1].startswith("e"):  # It is an earlier predicate.
        first = token
    else:
        predicate["head"], predicate["deprel"] = first["head"], first["deprel"]
        for other in tokens:
            is_before = other["id"] < predicate["id"]
            stays = is_before and other["deprel"] in (*_OF_NOUNS, "conj", "punct")
            stays |= first["id"] < other["id"] <= token["id"]
            if other["head"] == first["id"] and not stays:
                other["head"] = predicate["id"]
    first["head"], first["deprel"] = predicate["id"], "obl"
    if token["upos"] == "CCONJ":
        token["upos"] = "ADV"  # As that treebank tags every noun with an adverbial particle.
    return True


_CONLLU_TOKEN = re.compile(r"^\d+(\t[^\t\n]*){7,9}$", re.MULTILINE)
_BIO_LINE = re.compile(r"^(\S+)[\t ]([BIO])(?:-\S+)?\s*$", re.MULTILINE)
_BAR = re.compile(r"(?:^|(?<=\s))\|(?=\s|$)")
_ESCAPED_BAR = re.compile(r"(?<!\S)\\(\\*\|)(?!\S)")


def read_phrases(source: str | os.PathLike, encoding: str | None = None) -> list[GoldSentence]:
    """Read CoNLL-U, text with ` | ` between phrases, or corrected output of `hsk predict`."""
    content = "".join(read_lines(source, encoding)).rstrip()
    try:
        sentences = [
            sentence for sentence in _parse(content, Path(source).suffix) if sentence.words
        ]
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{source} is neither our JSON Lines nor Label Studio's JSON") from error
    if not sentences:
        raise InputError(f"{source} holds no sentence with phrases")
    return sentences


def _parse(content: str, suffix: str) -> list[GoldSentence]:
    if suffix.lower() == ".conllu" or _CONLLU_TOKEN.search(content):
        return parse_conllu(content)
    if re.match(r'\s*\[\s*\{\s*"', content):
        return [sentence for row in parse_json(content) for sentence in _from_json(row)]
    if re.match(r'\s*\{\s*"', content):
        numbered = enumerate(content.split("\n"), start=1)
        rows = (parse_json(line, number) for number, line in numbered if line.strip())
        return [sentence for row in rows for sentence in _from_json(row)]
    lines = [line for line in content.split("\n") if line.strip()]
    if len(_BIO_LINE.findall(content)) * 2 > sum(not line.startswith("# ") for line in lines):
        blocks = itertools.groupby(enumerate(content.split("\n"), 1), lambda x: bool(x[1].strip()))
        return [_bio(block) for is_filled, block in blocks if is_filled]
    if content and not _BAR.search(content):
        raise InputError("found neither CoNLL-U nor ' | ' between phrases")
    phrases = ([_ESCAPED_BAR.sub(r"\1", phrase) for phrase in _BAR.split(line)] for line in lines)
    return [GoldSentence.from_phrases(found) for found in phrases]


def _bio(block: Iterable[tuple[int, str]]) -> GoldSentence:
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
    gold = GoldSentence([word for word, _ in rows], ends, line_ends=closing)
    return gold._replace(is_sentence=sum(sentence_ends(split_words(gold.text))) < 2)


def _from_json(row: dict[str, Any]) -> list[GoldSentence]:
    """An answer of `hsk predict` or of `hsk parse`, or a task of Label Studio."""
    if "phrases" not in row and "sentences" not in row and "data" in row:
        return _label_studio(row)
    parts = row.get("sentences", [row])
    spans = [span for part in parts for span in part["phrases"]]
    return [_from_spans(row["text"], spans, None if parts == [row] else len(parts))]


def _label_studio(task: Any) -> list[GoldSentence]:
    """A task that nobody corrected stands as it was predicted."""
    results = label_studio.annotated(task)
    if results is None:
        results = label_studio.predicted(task) or []
    regions = [one for one in results if one.get("type") == "labels"]
    if not regions:
        return []
    key = label_studio.text_key(task, regions)
    if key is None:
        raise InputError(f"none of a task's fields, {list(task['data'])!r:.200}, is its text")
    sentences = (task.get("meta") or {}).get("sentences")
    return [_from_spans(task["data"][key], [one["value"] for one in regions], sentences)]


def _from_spans(text: str, spans: list[Any], sentences: int | None) -> GoldSentence:
    """Both edges of a span are boundaries. One drawn inside a word moves to that word's edge.

    A gap that no span touches is undecided. `sentences` is their number, if the file gives it.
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
        [text[start:stop] for start, stop in zip(starts, stops, strict=True)],
        ends,
        undecided=frozenset(undecided),
        line_ends=frozenset(at for at, word in enumerate(words) if word.closes_line),
        is_sentence=(sentences or sum(sentence_ends(words))) == 1,
    )
