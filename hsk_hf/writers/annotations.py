"""Phrases and trees for annotation tools: CoNLL, CoNLL-U, brat and Label Studio."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from hsk_hf import __version__
from hsk_hf.document import Document, ParsedSentence, Word
from hsk_hf.text.display import printable
from hsk_hf.text.tags import universal_tag
from hsk_hf.writers.json_lines import with_cells, write_items
from hsk_hf.writers.terminal import evidence_text, words_of


def write_conll(documents: Iterable[Document], stream: TextIO) -> None:
    for document in documents:
        stream.write(f"# text = {words_of(document.text)}\n")
        stream.writelines(_answer_comments(document))
        for phrase in document.phrases:
            for at, word in enumerate(words_of(phrase.text).split()):
                stream.write(f"{word}\t{'I' if at else 'B'}-PHRASE\n")
        stream.write("\n")


def write_conllu(documents: Iterable[Document], stream: TextIO) -> None:
    """A token is an eojeol. MISC gives its phrase, and its offsets into the user's text."""
    for number, document in enumerate(documents, start=1):
        for place, sentence in enumerate(document.sentences or (), start=1):
            pairs = itertools.pairwise(sentence.words)
            gaps = [*(" " * (word.end < after.start) for word, after in pairs), " "]
            text = "".join(word.text + gap for word, gap in zip(sentence.words, gaps, strict=True))
            stream.write(f"# sent_id = {number}-{place}\n# text = {text[:-1]}\n")
            stream.writelines(_answer_comments(document))
            rows = zip(sentence.words, _phrase_tags(sentence), gaps, strict=True)
            stream.writelines(_token_line(at, *row) for at, row in enumerate(rows, start=1))
            stream.write("\n")


def write_brat(documents: Iterable[Document], stream: TextIO) -> None:
    """The offsets are into the texts, each followed by a line break."""
    spans, arcs, shift = itertools.count(1), itertools.count(1), 0

    def mark(kind: str | None, text: str, start: int) -> str:
        lines = list(re.finditer(r"[^\n\r]+", text))  # A span that crosses a line is in fragments.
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
                    relation, head = re.sub(r"[^\w-]", "_", word.relation), names[word.head - 1]
                    stream.write(f"R{next(arcs)}\t{relation} Arg1:{head} Arg2:{name}\n")
        shift += len(document.text) + 1


def write_label_studio(documents: Iterable[Document], stream: TextIO) -> None:
    """Tasks with pre-annotations, for the labelling configurations in docs/corpora.md."""
    write_items((_task(f"t{number}", one) for number, one in enumerate(documents)), stream)


def _answer_comments(document: Document) -> Iterator[str]:
    if document.label is not None:
        label = document.label if document.labels is None else "|".join(document.labels)
        yield f"# label = {printable(label)}\n"
        yield f"# evidence = {evidence_text(document)}\n"


def _phrase_tags(sentence: ParsedSentence) -> Iterator[str]:
    opening, kind = {phrase.start: phrase.type for phrase in sentence.phrases}, None
    for word in sentence.words:
        kind = opening.get(word.start, kind)
        yield f"{'B' if word.start in opening else 'I'}-{kind}"


def _token_line(number: int, word: Word, phrase: str, gap: str) -> str:
    forms, tags = zip(*word.morphemes, strict=True)
    misc = [f"Phrase={phrase}", *([] if gap else ["SpaceAfter=No"])]
    columns = (
        *(number, word.text, "+".join(forms), universal_tag(tags), "+".join(tags), "_"),
        *(word.head, word.relation, "_", "|".join([*misc, f"TokenRange={word.start}:{word.end}"])),
    )
    return "\t".join(map(str, columns)) + "\n"


def _task(name: str, document: Document) -> dict[str, Any]:
    is_parse, data = document.sentences is not None, {"text": document.text}
    results = [
        _result(
            f"{name}p{at}",
            "phrases",
            "labels",
            start=phrase.start,
            end=phrase.end,
            text=phrase.text,
            labels=[phrase.type if is_parse else "PHRASE"],
        )
        for at, phrase in enumerate(document.phrases)
    ]
    score = min((phrase.confidence or 0 for phrase in document.phrases), default=1.0)
    if not is_parse:
        score, data["evidence"] = document.score or 0.0, evidence_text(document)
        if document.value is None:
            chosen = [document.label] if document.labels is None else document.labels
            results.insert(0, _result(name, "label", "choices", choices=chosen))
        else:
            results.insert(0, _result(name, "label", "number", number=round(document.value, 4)))
    found = {"model_version": f"hsk-hf {__version__}", "score": score, "result": results}
    return {"data": with_cells(data, document.other_cells), "predictions": [found]}


def _result(name: str, control: str, kind: str, **value: Any) -> dict[str, Any]:
    return {"id": name, "from_name": control, "to_name": "text", "type": kind, "value": value}
