"""The parser, the sentence splitter, and adaptation to a new treebank."""

import itertools
import random
from collections.abc import Callable

import numpy as np

from hsk_hf.evaluation import score_phrases, score_trees
from hsk_hf.inference import parse
from hsk_hf.model.parser import Parser
from hsk_hf.model.tasks.base import calibration_error
from hsk_hf.parsing.training import adapt
from hsk_hf.parsing.treebanks import GoldSentence, read_phrases, scheme_of
from hsk_hf.saving.loading import PARSER
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.words import split_words
from scripts.runs import Figures, Place

JOINED = 5


def parser(name: str, seed: int, place: Place) -> Figures:
    return {
        f"{treebank}_{key}": value
        for treebank in ("klue", "kaist", "ksl")
        for key, value in _scores(PARSER.load(), _read(place, f"{treebank}-test")).items()
    }


def adaptation(name: str, seed: int, place: Place) -> Figures:
    """From the parser in OUT/parser-without-ksl, from scripts.build.parser --without ksl."""
    start, test = PARSER.load(place.out / "parser-without-ksl"), _read(place, "ksl-test")
    drawn = random.Random(seed).sample(_read(place, "ksl-train"), int(name.rpartition("-")[2]))
    models = {
        "before": start,
        "trees": adapt(start, drawn, seed)[0],
        "phrases": adapt(start, [sentence._replace(arcs=()) for sentence in drawn], seed)[0],
    }
    return {
        f"{how}_{key}": value
        for how, model in models.items()
        for key, value in _scores(model, test).items()
    }


def sentences(name: str, seed: int, place: Place) -> Figures:
    """F1 over the sentence ends inside real paragraphs, and ones of five treebank sentences."""
    from kiwipiepy import Kiwi

    kiwi = Kiwi()

    def ours(text: str) -> set[int]:
        words = split_words(text)
        return {word.ends[-1] for word in itertools.compress(words, sentence_ends(words))}

    splitters = {
        "ours": ours,
        "kiwi": lambda text: {part.end for part in kiwi.split_into_sents(text)},
    }
    figures = {}
    for treebank, stops in itertools.product(("klue", "kaist"), ("with", "without")):
        texts = [sentence.text for sentence in _read(place, f"{treebank}-test")]
        texts = texts if stops == "with" else [text.rstrip(".?! ") or text for text in texts]
        for system, split in splitters.items():
            joined = [texts[first : first + JOINED] for first in range(0, len(texts), JOINED)]
            figures[f"{treebank}_{stops}_{system}"] = _end_f1(joined, split)
    real = (place.data / "sentences" / "tune.txt").read_text("utf-8").strip().split("\n\n")
    for system, split in splitters.items():
        figures[f"real_{system}"] = _end_f1([text.strip().split("\n") for text in real], split)
    return figures


def _end_f1(paragraphs: list[list[str]], split: Callable[[str], set[int]]) -> float:
    matched = total = 0
    for part in paragraphs:
        joined = " ".join(part)
        gold = {stop - 1 for stop in itertools.accumulate(len(text) + 1 for text in part[:-1])}
        ends = split(joined) - {len(joined)}
        matched, total = matched + len(ends & gold), total + len(ends) + len(gold)
    return 2 * matched / total


def _read(place: Place, name: str) -> list[GoldSentence]:
    return read_phrases(place.data / "treebanks" / f"{name}.conllu")


def _scores(model: Parser, gold: list[GoldSentence]) -> Figures:
    parsed = list(parse(model, [x.text for x in gold], scheme_of(gold), True, morphemes=False))
    confidences, right = [], []
    for document, sentence in zip(parsed, gold, strict=True):
        stops = itertools.accumulate(len(word) + 1 for word in sentence.words)
        edges = [0, *itertools.compress(stops, sentence.ends)]
        spans = {(start, stop - 1) for start, stop in itertools.pairwise(edges)}
        confidences += [phrase.confidence for phrase in document.phrases]
        right += [(phrase.start, phrase.end) in spans for phrase in document.phrases]
    heads = [
        (word.confidence or 0, word.head == arc[0])
        for document, sentence in zip(parsed, gold, strict=True)
        for word, arc in zip((document.sentences or [])[0].words, sentence.arcs, strict=False)
        if arc
    ]
    return score_trees(parsed, gold) | {
        "head_ece": calibration_error(*map(np.array, zip(*heads, strict=True))),
        "span_f1": score_phrases(parsed, gold)["span_f1"],
        "ece": calibration_error(np.array(confidences), np.array(right)),
    }
