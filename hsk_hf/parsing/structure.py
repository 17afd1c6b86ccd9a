"""What follows from a tree: words and typed phrases with a confidence, and constituents."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from hsk_hf.model.parser import SEJONG, UD, Parser
from hsk_hf.parsing.corrections import CERTAIN, Correction
from hsk_hf.parsing.scores import spans
from hsk_hf.parsing.trees import PUNCTUATION, Tree, part_of_speech
from hsk_hf.text.analysis import Analysis, Eojeol
from hsk_hf.text.document import Constituent, Document, ParsedSentence, Span, Word
from hsk_hf.text.tags import kkma_tag

EPSILON = 1e-6
HEAD_CALIBRATION = "head_calibration"  # The key in a parser's shape, with a line for each scheme.
# Those of the package's parser, as `scripts.build.parser` fits them. A parser may have its own.
USUAL_HEAD_LINES = {UD: (0.474, -0.077), SEJONG: (0.384, -0.434)}

Located = TypeVar("Located", Word, Span, Constituent)


class Calibration(NamedTuple):
    """The slopes and intercepts of Platt scaling."""

    phrases: Sequence[float]
    heads: Sequence[float]


def head_line(parser: Parser, scheme: str) -> Sequence[float]:
    """Return the slope and intercept that calibrate a parser's heads in a scheme."""
    return parser.shape.get(HEAD_CALIBRATION, {}).get(scheme) or USUAL_HEAD_LINES[scheme]


def log_odds(chance: float) -> float:
    chance = EPSILON if chance < EPSILON else 1 - EPSILON if chance > 1 - EPSILON else chance
    return math.log(chance / (1 - chance))


def phrase_chance(tree: Tree, start: int, stop: int) -> float:
    """Return the probability of a cut on either side of these eojeols, and none between them."""
    before = tree.cuts[start - 1] if start else 1.0
    return (
        before * math.prod([1 - cut for cut in tree.cuts[start : stop - 1]]) * tree.cuts[stop - 1]
    )


def _calibrated(chance: float, line: Sequence[float]) -> float:
    return 1 / (1 + math.exp(-line[0] * log_odds(chance) - line[1]))


def parsed_sentence(
    document: Document,
    analysis: Analysis,
    tree: Tree,
    calibration: Calibration,
    head_final: bool = False,
    morphemes: bool = False,
    correction: Correction | None = None,
) -> ParsedSentence:
    """Return a tree's words, phrases and constituents, with their offsets in the document.

    A phrase has the type of its head word or, with `head_final`, of its last word. With
    `morphemes`, words have their UPOS, and their morphemes in the writer's spelling.
    """
    words, text = [], document.text
    for at, (eojeol, head, relation) in enumerate(zip(analysis, *tree[:2], strict=True)):
        word = eojeol.word
        start, end = word.starts[0], word.ends[-1]
        southern = None if word.text == word.written else word.text
        pairs, upos = _morphemes_and_upos(eojeol, tree, at, correction) if morphemes else ((), None)
        confidence = _head_confidence(tree, at, calibration.heads)
        words.append(
            Word(text[start:end], start, end, head, relation, pairs, upos, southern, confidence)
        )
    phrases = []
    for first, stop in sorted(spans(tree.ends)):
        start, end = words[first].start, words[stop - 1].end
        category = tree.categories[stop - 1 if head_final else _head_of(tree, first, stop)]
        confidence = _calibrated(phrase_chance(tree, first, stop), calibration.phrases)
        phrases.append(Span(text[start:end], start, end, type=category, confidence=confidence))
    return ParsedSentence(words[0].start, words[-1].end, words, phrases, _constituents(words, tree))


def _head_confidence(tree: Tree, at: int, line: Sequence[float]) -> float | None:
    """Return None for a lone mark in UD, where the parser learned no arcs."""
    if (chance := tree.chances[at]) == CERTAIN:
        return 1.0
    return None if tree.relations[at] == PUNCTUATION else round(_calibrated(chance, line), 4)


def _morphemes_and_upos(
    eojeol: Eojeol, tree: Tree, at: int, correction: Correction | None
) -> tuple[tuple[tuple[str, str], ...], str]:
    given = correction and correction.morphemes and correction.morphemes[at]
    pairs = tuple([(x[0], kkma_tag(x[1])) for x in given or eojeol.as_written().morphemes])
    upos = tree.upos[at]
    if upos and correction and correction.upos and correction.upos[at] == upos:
        return pairs, upos
    return pairs, part_of_speech(upos, tree.relations[at], tuple([tag for _, tag in pairs]))


def least_confident_first(documents: Iterable[Document]) -> list[Document]:
    """Return a document for each sentence, by rising confidence. Its cell `row` is its source."""
    singles = []
    for row, document in enumerate(documents, start=1):
        for sentence in document.sentences or ():
            start, end = sentence.start, sentence.end
            alone = dataclasses.replace(
                sentence,
                start=0,
                end=end - start,
                words=_shifted(sentence.words, -start),
                phrases=_shifted(sentence.phrases, -start),
                constituents=_shifted(sentence.constituents, -start),
            )
            text, cells = document.text[start:end], {"row": row} | document.other_cells
            singles.append(Document(text, phrases=alone.phrases, sentences=[alone], cells=cells))
    return sorted(singles, key=_lowest_confidence)


def _lowest_confidence(document: Document) -> float:
    """Return the confidence of the most doubtful head, which a corrector would mend first."""
    words = (word for sentence in document.sentences or () for word in sentence.words)
    return min((word.confidence for word in words if word.confidence is not None), default=1.0)


def _shifted(items: list[Located], by: int) -> list[Located]:
    return [dataclasses.replace(item, start=item.start + by, end=item.end + by) for item in items]


def _head_of(tree: Tree, start: int, stop: int) -> int:
    """Return the last of the phrase's eojeols that depends on one outside it."""
    return max(at for at in range(start, stop) if not start < tree.heads[at] <= stop)


def _constituents(words: list[Word], tree: Tree) -> list[Constituent]:
    """Return a constituent for the root and each word with an adjacent dependent, outermost first.

    Where arcs cross, a word's descendants may have a gap. Its constituent ends there, so that
    constituents always nest.
    """
    dependents: list[list[int]] = [[] for _ in range(len(words) + 1)]
    for at, head in enumerate(tree.heads):
        dependents[head].append(at)
    order, waiting = [], dependents[0]
    while waiting:  # Depth first, so that a word's descendants follow it in one run.
        order.append(at := waiting.pop())
        waiting += dependents[at + 1]
    # The last entry of `rank` stands for the places before and after the sentence.
    rank, sizes = [-1] * (len(words) + 1), [1] * (len(words) + 1)
    for place, at in enumerate(order):
        rank[at] = place
    first, last = list(range(len(words))), list(range(len(words)))
    for at in reversed(order):
        sizes[tree.heads[at] - 1] += sizes[at]
        if sizes[at] > 1:
            below = range(rank[at], rank[at] + sizes[at])
            while rank[first[at] - 1] in below:
                first[at] = first[first[at] - 1]
            while rank[last[at] + 1] in below:
                last[at] = last[last[at] + 1]
    constituents = [
        Constituent(words[first[at]].start, words[last[at]].end, category, at + 1)
        for at, category in enumerate(tree.categories)
        if first[at] < last[at] or not tree.heads[at]
    ]
    return sorted(constituents, key=lambda span: (span.start, -span.end))
