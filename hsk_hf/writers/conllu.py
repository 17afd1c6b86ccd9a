"""CoNLL-U, with the tokens of UD Korean, or for Sejong's trees the eojeols of KLUE."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import TextIO

from hsk_hf.data.table import is_blank
from hsk_hf.document import Document, ParsedSentence
from hsk_hf.text.display import printable
from hsk_hf.text.words import split_words
from hsk_hf.writers.annotations import SURROGATES, answer_comments
from hsk_hf.writers.json_lines import to_json
from hsk_hf.writers.ud_tokens import Token, tokens_of

# Comments that the format, or we, give a meaning.
_RESERVED = re.compile(r"(sent_id|text|newdoc|newpar|parallel_id|label|evidence)\b|global\.")


def write_conllu(documents: Iterable[Document], stream: TextIO) -> None:
    """MISC gives each token's phrase, and its offsets into the user's text."""
    for number, document in enumerate(documents, start=1):
        sentences = document.sentences or []
        line_ends = {word.ends[-1] for word in split_words(document.text) if word.closes_line}
        comments = "".join([*answer_comments(document), *_cell_comments(document)])
        for place, sentence in enumerate(sentences, start=1):
            tokens = tokens_of(sentence, list(_fields(sentence)))
            if place < len(sentences):
                line = "New" if sentence.end in line_ends else "Same"
                tokens[-1].misc.append(f"NextSentence={line}Line")
            pairs = itertools.pairwise(tokens)
            gaps = [*(" " * (token.end < after.start) for token, after in pairs), " "]
            forms = [_clean(document.text[token.start : token.end]) for token in tokens]
            text = "".join(itertools.chain(*zip(forms, gaps, strict=True)))[:-1]
            stream.write(f"# sent_id = {number}-{place}\n# text = {text}\n{_clean(comments)}")
            stream.writelines(_lines(tokens, forms, gaps))
            stream.write("\n")


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", text.translate(SURROGATES))


def _cell_comments(document: Document) -> Iterator[str]:
    for heading, cell in document.other_cells.items():
        if not is_blank(cell):
            name = printable(heading).strip().replace("=", "_")
            value = printable(to_json(cell) if isinstance(cell, list | dict) else cell).strip()
            yield f"# {'input_' * bool(_RESERVED.match(name))}{name} = {value}\n"


def _lines(tokens: list[Token], forms: list[str], gaps: list[str]) -> Iterator[str]:
    numbers = {token: number for number, token in enumerate([None, *tokens])}
    for token, form, gap in zip(tokens, forms, gaps, strict=True):
        lemmas, tags = zip(*token.morphemes or [(form, "_")], strict=True)
        misc = [*token.misc, *([] if gap else ["SpaceAfter=No"])]
        columns = (
            *(numbers[token], form, _clean("+".join(lemmas)), token.upos, "+".join(tags)),
            *("_", numbers[token.head], token.relation, "_"),
            "|".join([*misc, f"TokenRange={token.start}:{token.end}"]),
        )
        yield "\t".join(map(str, columns)) + "\n"


def _fields(sentence: ParsedSentence) -> Iterator[list[str]]:
    """`PhraseEnd` is written only where the arcs would give a reader another answer."""
    opening, kind = {phrase.start: phrase.type for phrase in sentence.phrases}, None
    links = {(n, one.head) for n, one in enumerate(sentence.words, 1) if one.relation != "punct"}
    closing = {phrase.end for phrase in sentence.phrases}
    for n, word in enumerate(sentence.words, start=1):
        kind, is_end = opening.get(word.start, kind), word.end in closing
        fields = [f"Phrase={'B' if word.start in opening else 'I'}-{kind}"]
        if is_end != links.isdisjoint({(n, n + 1), (n + 1, n)}):
            fields.append(f"PhraseEnd={'Yes' if is_end else 'No'}")
        if word.southern:
            fields.append(f"Southern={re.sub('[|=]', '_', _clean(word.southern))}")
        yield fields
