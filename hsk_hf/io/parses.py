"""A corpus as a stream of parsed rows, in the light form in which it is searched and counted."""

import itertools
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from hsk_hf.errors import InputError
from hsk_hf.text.document import Document
from hsk_hf.text.lemmas import split_lemma
from hsk_hf.text.markup import PlainText, plain_text, strip_markup
from hsk_hf.text.tags import standard_tag

SENTENCES = "sentences"  # The cell in which a saved parse holds its trees.


class CorpusWord(NamedTuple):
    """An eojeol. `lemma` and `tag` join those of its morphemes with `+`, as CoNLL-U does."""

    text: str
    start: int
    end: int
    head: int
    relation: str
    lemma: str
    tag: str
    upos: str


class Sentence(NamedTuple):
    """A checked tree, as a reader of CoNLL-U puts it in a row's cell."""

    words: list[CorpusWord]


class ParsedRow(NamedTuple):
    """A text and its trees. The words are plain text, and their offsets point into `text`."""

    number: int  # From 1.
    text: str
    sentences: list[list[CorpusWord]]
    cells: dict[str, Any]  # The user's other columns.
    plain: PlainText | None = None  # Only for a text with markup.

    def excerpt(self, start: int, end: int) -> str:
        """Return `text[start:end]` without its markup."""
        return self.plain.excerpt(start, end) if self.plain else self.text[start:end]


def parsed_rows(
    documents: Iterator[Document],
    parse: Callable[[Iterable[Document]], Iterable[Document]],
    parse_flags: Sequence[str] = (),
) -> tuple[list[str], Iterator[ParsedRow]]:
    """Return the names of the user's other columns, and the rows.

    Texts go through `parse`. A saved parse is taken as given, and so is refused if the user gave
    any `parse_flags`, which only `parse` would obey.
    """
    first = list(itertools.islice(documents, 1))
    documents = itertools.chain(first, documents)
    cells = first[0].other_cells if first else {}
    if not isinstance(cells.get(SENTENCES), list):
        return list(cells), itertools.starmap(_parsed_row, enumerate(parse(documents), 1))
    ignored = [*parse_flags, *["--text-column"] * (first[0].text_column != "text")]
    if ignored:
        raise InputError(
            f"the input is already parsed, so {' and '.join(ignored)} would have no effect; "
            "leave that out, or give the texts"
        )
    columns = [name for name in cells if name != SENTENCES]
    return columns, itertools.starmap(_parsed_row, enumerate(documents, 1))


def _parsed_row(number: int, document: Document) -> ParsedRow:
    cells = document.other_cells
    trees = cells.pop(SENTENCES) if document.sentences is None else document.to_dict()[SENTENCES]
    try:
        sentences = [words for tree in trees if (words := corpus_words(tree))]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        message = f"the `{SENTENCES}` of row {number} are not as hsk parse writes them"
        raise InputError(message) from error
    row = ParsedRow(number, document.text, sentences, cells, strip_markup(document.text))
    for words in sentences if row.plain else ():
        words[:] = [_without_markup(word, row) for word in words]
    return row


def corpus_words(sentence: Sentence | dict[str, Any]) -> list[CorpusWord]:
    """Return the words of a sentence from CoNLL-U, or from `hsk parse --format jsonl`."""
    if isinstance(sentence, Sentence):
        return sentence.words
    words = []
    for word in sentence["words"]:
        morphemes = word["morphemes"]
        lemma = unicodedata.normalize("NFC", "+".join([part["form"] for part in morphemes]))
        tag = "+".join([part.get("sejong") or standard_tag(part["tag"]) for part in morphemes])
        fields = word["text"], word["start"], word["end"], word["head"], word["relation"]
        words.append(CorpusWord(*fields, lemma, tag, word.get("upos", "_")))
        if tuple(map(type, words[-1])) != (str, int, int, int, str, str, str, str):
            raise TypeError("a word has a field of the wrong type")
    if not all(0 <= word.head <= len(words) for word in words):
        raise ValueError("a head lies outside its sentence")
    return words


def _without_markup(word: CorpusWord, row: ParsedRow) -> CorpusWord:
    """Return the word as plain text.

    A parser that does not read markup makes morphemes of it, such as `&+quot+;`. Those go too.
    """
    text = " ".join(row.excerpt(word.start, word.end).split())
    if text == word.text or plain_text(text) != text:
        return word._replace(text=text)
    morphemes = split_lemma(word.lemma, word.tag)
    if not morphemes or not text:
        return word._replace(text=text, lemma=text and plain_text(word.lemma))
    if plain := strip_markup("".join(form for form, _ in morphemes)):
        edges = itertools.accumulate((len(form) for form, _ in morphemes), initial=0)
        forms = (plain.excerpt(*edge).strip() for edge in itertools.pairwise(edges))
        morphemes = [(form, tag) for form, (_, tag) in zip(forms, morphemes, strict=True) if form]
    lemma, tag = ("+".join(morpheme[column] for morpheme in morphemes) for column in (0, 1))
    return word._replace(text=text, lemma=lemma, tag=tag)
