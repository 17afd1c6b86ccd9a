"""What follows from a tree: typed phrases with a confidence, and nested constituents."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

from hsk_hf.parsing.corrections import Correction
from hsk_hf.parsing.scores import spans
from hsk_hf.parsing.trees import Tree, part_of_speech
from hsk_hf.text.analysis import Analysis
from hsk_hf.text.document import Constituent, Document, ParsedSentence, Span, Word
from hsk_hf.text.tags import kkma_tag

EPSILON = 1e-6

Located = TypeVar("Located", Word, Span, Constituent)


def phrase_log_odds(tree: Tree, start: int, stop: int) -> float:
    """Return the log-odds of a cut on either side of these eojeols, and none between them."""
    before = tree.cuts[start - 1] if start else 1.0
    inside = math.prod(1 - cut for cut in tree.cuts[start : stop - 1])
    chance = min(max(before * inside * tree.cuts[stop - 1], EPSILON), 1 - EPSILON)
    return math.log(chance / (1 - chance))


def parsed_sentence(
    document: Document,
    analysis: Analysis,
    tree: Tree,
    calibration: Sequence[float],
    head_final: bool = False,
) -> ParsedSentence:
    """Return a tree's words, phrases and constituents, with their offsets in the document.

    A phrase has the type of its head word or, with `head_final`, of its last word.
    """
    words = []
    for (word, _), head, relation in zip(analysis, tree.heads, tree.relations, strict=True):
        start, end = word.starts[0], word.ends[-1]
        southern = None if word.text == word.written else word.text
        words.append(Word(document.text[start:end], start, end, head, relation, southern=southern))
    slope, intercept = calibration
    phrases = [
        document.span(
            words[start].start,
            words[stop - 1].end,
            type=tree.categories[stop - 1 if head_final else _head_of(tree, start, stop)],
            confidence=1 / (1 + math.exp(-slope * phrase_log_odds(tree, start, stop) - intercept)),
        )
        for start, stop in sorted(spans(tree.ends))
    ]
    return ParsedSentence(words[0].start, words[-1].end, words, phrases, _constituents(words, tree))


def with_morphemes(
    words: list[Word], analysis: Analysis, tree: Tree, correction: Correction | None
) -> list[Word]:
    """Return the words with their UPOS, and their morphemes in the writer's spelling."""
    filled = []
    for at, (word, eojeol) in enumerate(zip(words, analysis, strict=True)):
        given = correction and correction.morphemes and correction.morphemes[at]
        pairs = tuple([(x[0], kkma_tag(x[1])) for x in given or eojeol.as_written().morphemes])
        upos = tree.upos[at]
        if not (correction and correction.upos and correction.upos[at] == upos and upos):
            upos = part_of_speech(upos, word.relation, [tag for _, tag in pairs])
        place = word.text, word.start, word.end, word.head, word.relation
        filled.append(Word(*place, pairs, upos, word.southern))
    return filled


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
    return sorted(singles, key=_mean_confidence)


def _mean_confidence(document: Document) -> float:
    return sum(phrase.confidence or 0 for phrase in document.phrases) / len(document.phrases)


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
    rank, sizes = {at: place for place, at in enumerate(order)}, [1] * len(words)
    first, last = list(range(len(words))), list(range(len(words)))
    for at in reversed(order):
        sizes[at] += sum(sizes[dependent] for dependent in dependents[at + 1])
        below = range(rank[at], rank[at] + sizes[at])
        while rank.get(first[at] - 1, -1) in below:
            first[at] = first[first[at] - 1]
        while rank.get(last[at] + 1, -1) in below:
            last[at] = last[last[at] + 1]
    constituents = [
        Constituent(words[first[at]].start, words[last[at]].end, category, at + 1)
        for at, category in enumerate(tree.categories)
        if first[at] < last[at] or not tree.heads[at]
    ]
    return sorted(constituents, key=lambda span: (span.start, -span.end))
