"""Phrases and trees for other tools: CoNLL, brat, Label Studio and spaCy."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TextIO

from hsk_hf import __version__
from hsk_hf.errors import InputError
from hsk_hf.io.writers.tables import with_cells, write_items
from hsk_hf.io.writers.terminal import evidence_text, one_line
from hsk_hf.text.display import printable
from hsk_hf.text.document import Document
from hsk_hf.text.tags import CATEGORIES
from hsk_hf.text.words import REPLACEMENT, split_words

# UTF-8 cannot hold half a surrogate pair. One character in its place keeps every offset.
SURROGATES = dict.fromkeys(range(0xD800, 0xE000), REPLACEMENT)
# A line of brat's annotations can hold no control character or line break.
_FRAGMENT = re.compile(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def write_conll(documents: Iterable[Document], stream: TextIO) -> None:
    """Write a word per line, tagged `B-PHRASE` or `I-PHRASE`."""
    for document in documents:
        stream.write(f"# text = {one_line(document.text)}\n")
        stream.writelines(answer_comments(document))
        words, opening = split_words(document.text), {span.start for span in document.phrases}
        if line_ends := [str(n) for n, word in enumerate(words, start=1) if word.closes_line]:
            stream.write(f"# line_ends = {' '.join(line_ends)}\n")
        for word in words:
            form = printable(document.text[word.starts[0] : word.ends[-1]].translate(SURROGATES))
            stream.write(f"{form}\t{'B' if word.starts[0] in opening else 'I'}-PHRASE\n")
        stream.write("\n")


def brat_text(documents: Iterable[Document]) -> str:
    """Return the texts, character for character. A CR is a space, lest a CR LF be shortened."""
    return "".join(f"{row.text}\n" for row in documents).translate(SURROGATES | {0x0D: " "})


def write_brat(documents: Iterable[Document], stream: TextIO) -> None:
    """Write brat's annotations, whose offsets count the code points of `brat_text`."""
    spans, arcs, shift = itertools.count(1), itertools.count(1), 0

    def mark(kind: str | None, text: str, start: int) -> str:
        lines = list(_FRAGMENT.finditer(text.translate(SURROGATES)))
        places = ";".join(f"{start + line.start()} {start + line.end()}" for line in lines)
        name = f"T{next(spans)}"
        stream.write(f"{name}\t{kind} {places}\t{' '.join(line[0] for line in lines)}\n")
        return name

    for document in documents:
        for sentence in document.sentences or ():
            for phrase in sentence.phrases:
                mark(phrase.type, phrase.text, shift + phrase.start)
            names = [mark("Word", word.text, shift + word.start) for word in sentence.words]
            for word, name in zip(sentence.words, names, strict=True):
                if word.head:
                    relation, head = _brat_name(word.relation), names[word.head - 1]
                    stream.write(f"R{next(arcs)}\t{relation} Arg1:{head} Arg2:{name}\n")
        shift += len(document.text) + 1


def brat_configuration(documents: Iterable[Document], relations: Iterable[str]) -> str:
    """Return the annotation.conf that declares the documents' relations, and a parser's others."""
    sentences = (sentence for document in documents for sentence in document.sentences or ())
    relations = [*relations, *(word.relation for x in sentences for word in x.words)]
    arcs = [f"{name}\tArg1:Word, Arg2:Word" for name in sorted(set(map(_brat_name, relations)))]
    overlap = "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"
    sections = ["[entities]", "Word", *CATEGORIES, "", "[relations]", *arcs, overlap]
    return "\n".join([*sections, "", "[events]", "", "[attributes]", ""])


def _brat_name(relation: str) -> str:
    return re.sub(r"[^\w-]", "_", relation)


def write_label_studio(documents: Iterable[Document], stream: TextIO) -> None:
    """Write tasks with pre-annotations, for the labelling configurations in docs/corpora.md."""
    write_items((_task(f"t{number}", row) for number, row in enumerate(documents)), stream)


def answer_comments(document: Document) -> Iterator[str]:
    """Yield the label and the evidence as CoNLL comments."""
    if document.label is not None:
        label = document.label if document.labels is None else "|".join(document.labels)
        yield f"# label = {printable(label)}\n"
        yield f"# evidence = {evidence_text(document)}\n"


def _task(name: str, document: Document) -> dict[str, Any]:
    is_parse, data = document.sentences is not None, {"text": document.text}
    results = []
    for at, phrase in enumerate(document.phrases):
        region = {"start": phrase.start, "end": phrase.end, "text": phrase.text}
        kinds = [phrase.type if is_parse else "PHRASE"]
        results.append(_result(f"{name}p{at}", "phrases", "labels", **region, labels=kinds))
    score = min((phrase.confidence or 0 for phrase in document.phrases), default=1.0)
    if not is_parse:
        score, data["evidence"] = document.score or 0.0, evidence_text(document)
        if document.value is None and document.label:
            chosen = [document.label] if document.labels is None else document.labels
            results.insert(0, _result(name, "label", "choices", choices=chosen))
        elif document.value is not None:
            results.insert(0, _result(name, "label", "number", number=round(document.value, 4)))
    prediction = {"model_version": f"hsk-hf {__version__}", "score": score, "result": results}
    task = {"data": with_cells(data, document.other_cells), "predictions": [prediction]}
    return task | ({"meta": {"sentences": len(document.sentences)}} if document.sentences else {})


def _result(name: str, control: str, kind: str, **value: object) -> dict[str, Any]:
    return {"id": name, "from_name": control, "to_name": "text", "type": kind, "value": value}


if TYPE_CHECKING:
    from spacy.tokens import Doc
    from spacy.vocab import Vocab


def to_spacy(parse: Document | dict[str, Any], vocab: "Vocab | None" = None) -> "Doc":
    """Return an answer of the `sentence-structure` pipeline as a `Doc` with the very same text.

    A token is an eojeol, or white space other than one blank. The phrases and the constituents are
    in `doc.spans`, under those names. Without a `vocab`, all `Doc`s share one.
    """
    if find_spec("spacy") is None:
        raise InputError("this needs spaCy: pip install spacy")
    from spacy.tokens import Doc

    answer = parse.to_dict() if isinstance(parse, Document) else parse
    text, tokens = answer["text"], []  # Each token: start, end, its head's start, and the word.
    for sentence in answer["sentences"]:
        for word in (words := sentence["words"]):
            head = words[word["head"] - 1] if word["head"] else word
            tokens.append((word["start"], word["end"], head["start"], word))
    rows = _with_gaps(text, tokens)
    number = {start: at for at, (start, *_) in enumerate(rows)}
    doc: Any = Doc(
        _korean_vocab() if vocab is None else vocab,
        words=[text[start:end] for start, end, _, _ in rows],
        spaces=[end < len(text) and end not in number for _, end, _, _ in rows],
        heads=[number[head] for _, _, head, _ in rows],
        deps=[_relation(word) for *_, word in rows],
        tags=[_joined(word, "tag") if word else "_SP" for *_, word in rows],
        pos=[word.get("upos", "") if word else "SPACE" for *_, word in rows],
        lemmas=[_joined(word, "form") if word else text[a:b] for a, b, _, word in rows],
    )
    for name in ("phrases", "constituents"):
        spans = (span for sentence in answer["sentences"] for span in sentence[name])
        doc.spans[name] = [doc.char_span(x["start"], x["end"], x["type"]) for x in spans]
    return doc


@functools.cache
def _korean_vocab() -> "Vocab":
    """`spacy.blank("ko")` would need Mecab, for a tokenizer that is not used here."""
    from spacy.lang.ko import Korean
    from spacy.vocab import create_vocab

    return create_vocab("ko", Korean.Defaults)


def _with_gaps(text: str, words: list[tuple]) -> list[tuple]:
    """Add a token for what lies between two words, past one blank. Its head is the word before."""
    rows: list[tuple] = []
    at, anchor = 0, words[0][0] if words else 0
    for word in [*words, (len(text), None)]:
        at += bool(rows) and text[at : min(at + 1, word[0])] == " "
        if at < word[0]:
            rows.append((at, word[0], anchor, None))
        if word[1] is not None:
            rows.append(word)
            anchor, at = word[:2]
    return rows


def _relation(word: dict[str, Any] | None) -> str:
    return "dep" if word is None else word["relation"] if word["head"] else "ROOT"


def _joined(word: dict[str, Any], key: str) -> str:
    return "+".join(morpheme[key] for morpheme in word["morphemes"])
