"""The data of the pages that show trees: the parse, the concordance and the structures."""

import itertools
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, TypeVar

from hsk_hf.io.page import answer_row, write_page
from hsk_hf.io.parses import ParsedRow, Tree, parsed_row, sejong_morphemes
from hsk_hf.io.writers.tables import shown_cell
from hsk_hf.text.document import Constituent, Document, ParsedSentence, Span
from hsk_hf.text.lemmas import dictionary_form
from hsk_hf.text.markup import plain_text

if TYPE_CHECKING:  # Every command imports this module.
    from hsk_hf.apps.corpus.search import Hit, Search

SERVED_SENTENCES = 20

Data = dict[str, object]
Key = TypeVar("Key")


class Numbering(dict[Key, int]):
    """Gives each key the next number when it is first looked up."""

    def __missing__(self, key: Key) -> int:
        self[key] = number = len(self)
        return number


class Lexicon:
    """A page's words and relations, each stored once, so that a sentence is a few numbers."""

    def __init__(self) -> None:
        self._words, self._relations = Numbering[tuple[str, str, str]](), Numbering[str]()

    def sentence(self, row: ParsedRow, tree: Tree) -> Data:
        """Return a `Sentence` of tree.js."""
        analyses = zip(tree.words, tree.lemmas, tree.xpos, strict=True)
        sentence: Data = {
            "row": row.number,
            "words": [*map(self._words.__getitem__, analyses)],
            "heads": tree.heads,
            "relations": [*map(self._relations.__getitem__, tree.relations)],
            "cells": {str(name): plain_text(shown_cell(x)) for name, x in row.cells.items()},
        }
        confidences = [*map(tree.confidence, range(len(tree.words)))]
        if any(confidences):
            sentence["confidences"] = [x and round(x, 4) for x in confidences]
        return sentence

    def parsed(self, number: int, document: Document) -> Iterator[Data]:
        """Yield the sentences of a document that was just parsed, with their phrases."""
        row = parsed_row(number, document)
        for tree, sentence in zip(row.trees, document.sentences or (), strict=True):
            yield self.sentence(row, tree) | {
                "phrases": [
                    _stretch(x, sentence) | {"confidence": round(x.confidence or 0, 3)}
                    for x in sentence.phrases
                ],
                "constituents": [_stretch(x, sentence) for x in sentence.constituents],
            }

    def to_dict(self) -> Data:
        """Return the `Lexicon` of tree.js, once all sentences have been made."""
        words = []
        for text, lemma, xpos in self._words:
            morphemes = sejong_morphemes(lemma, xpos)
            forms, tags = zip(*morphemes, strict=True) if morphemes else ((), ())
            cited = dictionary_form(morphemes) or lemma
            words.append({"text": text, "lemma": cited, "forms": forms, "tags": tags})
        return {"words": words, "relations": [*self._relations]}


def _stretch(span: Span | Constituent, sentence: ParsedSentence) -> Data:
    first = bisect_left(sentence.words, span.start, key=lambda word: word.start)
    last = bisect_left(sentence.words, span.end, key=lambda word: word.end)
    return {"first": first, "last": last, "type": span.type}


def write_corpus_page(
    name: str,
    stream: TextIO,
    lexicon: Lexicon,
    sentences: Iterable[Data],
    about: Callable[[], Mapping[str, object]] = dict,
) -> None:
    """Write the page of the module `name`. `about` is called once the sentences are written."""
    module = Path(__file__).with_name(f"{name}.js")
    write_page(module, stream, sentences, lambda: {**about(), "lexicon": lexicon.to_dict()})


def write_tree_page(documents: Iterable[Document], stream: TextIO) -> None:
    lexicon = Lexicon()
    sentences = itertools.starmap(lexicon.parsed, enumerate(documents, 1))
    write_corpus_page("parse", stream, lexicon, itertools.chain.from_iterable(sentences))


def served_view(answer: Document, parse: Document) -> Data:
    """Return the `View` of the server's page: a text's answer, and its first trees."""
    lexicon, sentences = Lexicon(), parse.sentences or []
    first = Document(parse.text, sentences=sentences[:SERVED_SENTENCES])
    return {
        "answer": answer_row(answer),
        "labels": [*answer.scores],
        "sentences": [*lexicon.parsed(1, first)],
        "sentenceCount": len(sentences),
        "lexicon": lexicon.to_dict(),
    }


def write_concordance(search: "Search", hits: "Iterable[Hit]", about: Data, stream: TextIO) -> None:
    """Write the page of a search. Each match names the counts that it adds to, by their ids."""
    lexicon = Lexicon()
    groups, collocates = Numbering[tuple[str, str]](), Numbering[tuple[str, str]]()

    def sentences() -> Iterator[Data]:
        for _, run in itertools.groupby(hits, lambda hit: (hit.row.number, hit.sentence)):
            matches = list(run)
            yield lexicon.sentence(matches[0].row, matches[0].tree) | {
                "marked": [[*hit.words] for hit in matches],
                "groups": [[groups[x] for x in hit.groups] for hit in matches],
                "collocates": [[collocates[x] for x in hit.collocates] for hit in matches],
            }

    def summary() -> Data:
        return about | {
            "totals": search.totals,
            "counts": [x | {"id": groups[x["by"], x["group"]]} for x in search.counts()],
            "sketch": [
                x | {"id": collocates[x["relation"], x["collocate"]]} for x in search.sketch()
            ],
        }

    write_corpus_page("search", stream, lexicon, sentences(), summary)
