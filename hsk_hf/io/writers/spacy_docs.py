"""A parse as a spaCy `Doc`, with the `spacy` extra."""

import functools
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from hsk_hf.errors import InputError
from hsk_hf.text.document import Document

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
