"""CoNLL-U, with the tokens of UD Korean, or for Sejong's trees the eojeols of KLUE."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TextIO

from hsk_hf.io.table import is_blank
from hsk_hf.io.writers.annotations import SURROGATES, answer_comments
from hsk_hf.io.writers.tables import shown_cell
from hsk_hf.text.display import printable
from hsk_hf.text.document import Document, ParsedSentence, Word
from hsk_hf.text.markup import PlainText, strip_markup
from hsk_hf.text.tags import FUNCTION_WORDS, PUNCTUATION_TAGS, standard_tag, universal_tag
from hsk_hf.text.words import split_words

# Comments that the format, or we, give a meaning.
_RESERVED = re.compile(r"(sent_id|text|newdoc|newpar|parallel_id|label|evidence)\b|global\.")
MAX_REACH = 80  # In words, of an arc to a mark.
_PAIRS = dict(zip("([{<“‘「『《〈\"'`", ")]}>”’」』》〉\"''", strict=True))
# How a later part of an eojeol hangs on its first, by the tag that it begins with.
_GRAMMAR = {
    "J": ("case", "ADP"),
    "E": ("case", "PART"),
    "XS": ("case", "PART"),
    "VCP": ("cop", "AUX"),
}


@dataclass(eq=False)
class Token:
    start: int
    end: int
    morphemes: list[tuple[str, str]]
    is_cut_off: bool = False  # It is a mark from the edge, or the inside, of an eojeol.
    upos: str = "PUNCT"
    head: "Token | None" = None
    relation: str = "punct"
    misc: list[str] = field(default_factory=list)


def write_conllu(documents: Iterable[Document], stream: TextIO) -> None:
    """Write parses. MISC gives each token's phrase, and its offsets into the user's text."""
    for number, document in enumerate(documents, start=1):
        sentences, plain = document.sentences or [], strip_markup(document.text)
        line_ends = {word.ends[-1] for word in split_words(document.text) if word.closes_line}
        comments = "".join([*answer_comments(document), *_cell_comments(document)])
        for place, sentence in enumerate(sentences, start=1):
            words = _plain_words(sentence.words, plain) if plain else None
            tokens = _tokens(words or sentence.words, sentence.scheme, _misc_fields(sentence))
            if place < len(sentences):
                line = "New" if sentence.end in line_ends else "Same"
                tokens[-1].misc.append(f"NextSentence={line}Line")
            pairs = itertools.pairwise(tokens)
            gaps = [*(" " * (token.end < after.start) for token, after in pairs), " "]
            source = plain.text if plain and words else document.text
            forms = [_clean(source[token.start : token.end]) for token in tokens]
            if plain and words:
                for token in tokens:
                    token.start, token.end = plain.starts[token.start], plain.ends[token.end - 1]
            text = "".join(itertools.chain(*zip(forms, gaps, strict=True)))[:-1]
            stream.write(f"# sent_id = {number}-{place}\n# text = {text}\n{_clean(comments)}")
            stream.writelines(_lines(tokens, forms, gaps))
            stream.write("\n")


def _plain_words(words: list[Word], plain: PlainText) -> list[Word] | None:
    """Return the words with their text and offsets in the plain text.

    Return None if they are not its words, as happens with a parser that does not read markup.
    """
    spans = (plain.span(word.start, word.end) for word in words)
    moved = [
        replace(word, text=plain.text[start:end], start=start, end=end)
        for word, (start, end) in zip(words, spans, strict=True)
    ]
    return moved if all(word.text.split() == [word.text] for word in moved) else None


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", text.translate(SURROGATES))


def _cell_comments(document: Document) -> Iterator[str]:
    for heading, cell in document.other_cells.items():
        if not is_blank(cell):
            name = printable(heading).strip().replace("=", "_")
            name = f"input_{name}" if _RESERVED.match(name) else name
            yield f"# {name} = {printable(shown_cell(cell)).strip()}\n"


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


def _misc_fields(sentence: ParsedSentence) -> Iterator[list[str]]:
    """Yield each eojeol's MISC. `PhraseEnd` is written only where the arcs would mislead."""
    opening, kind = {phrase.start: phrase.type for phrase in sentence.phrases}, None
    links = {(n, word.head) for n, word in enumerate(sentence.words, 1) if word.relation != "punct"}
    closing = {phrase.end for phrase in sentence.phrases}
    for n, word in enumerate(sentence.words, start=1):
        kind, is_end = opening.get(word.start, kind), word.end in closing
        fields = [f"Phrase={'B' if word.start in opening else 'I'}-{kind}"]
        if is_end != links.isdisjoint({(n, n + 1), (n + 1, n)}):
            fields.append(f"PhraseEnd={'Yes' if is_end else 'No'}")
        if word.confidence is not None:
            fields.append(f"HeadConfidence={word.confidence:.3f}")
        if word.southern:
            fields.append(f"Southern={re.sub('[|=]', '_', _clean(word.southern))}")
        yield fields


def _tokens(words: list[Word], scheme: str, misc_fields: Iterable[list[str]]) -> list[Token]:
    """Return a sentence's tokens with their arcs. In `sejong` an eojeol stays one token."""
    is_ud = scheme == "ud"
    parts = [_split(word, at_marks=is_ud and word.relation != "punct") for word in words]
    cores = [next(token for token in part if not token.is_cut_off) for part in parts]
    for word, part, core, misc in zip(words, parts, cores, misc_fields, strict=True):
        core.head, core.misc = cores[word.head - 1] if word.head else None, misc
        core.relation, core.upos = word.relation, word.upos or "X"
        _link_inside(part, core)
    tokens = list(itertools.chain.from_iterable(parts))
    if is_ud:
        _attach_marks(tokens)
        _mark_outer_subjects(cores)
    return tokens


def _split(word: Word, at_marks: bool) -> list[Token]:
    """Split an eojeol at what its analyser calls punctuation, so 3.5 and a URL stay whole."""
    morphemes = [(form, standard_tag(tag)) for form, tag in word.morphemes]
    tokens, done, letters = [], 0, _narrow(word.text)
    waiting: list[tuple[str, str]] = []
    for form, tag in morphemes:
        is_mark = at_marks and tag in PUNCTUATION_TAGS and not any(map(str.isalnum, form))
        if not is_mark or (at := letters.find(_narrow(form), done + bool(waiting))) < 0:
            waiting.append((form, tag))
            continue
        if waiting:
            tokens.append(Token(word.start + done, word.start + at, waiting))
        start, done, waiting = at if waiting else done, at + len(form), []
        tokens.append(Token(word.start + start, word.start + done, [(form, tag)], is_cut_off=True))
    if waiting and done < len(letters):
        tokens.append(Token(word.start + done, word.end, waiting))
    if all(token.is_cut_off for token in tokens):
        return [Token(word.start, word.end, morphemes)]
    tokens[-1].end = word.end
    return tokens


def _narrow(text: str) -> str:
    """Replace full-width marks by their usual forms, keeping the text's length."""
    return "".join(unicodedata.normalize("NFKC", letter)[0] for letter in text)


def _link_inside(tokens: list[Token], core: Token) -> None:
    """Attach an eojeol's later parts, as in 서울(Seoul)은 or 사과·배를, to its first."""
    for before, token in itertools.pairwise(tokens):
        if token.is_cut_off or token is core:
            continue
        tags, mark = [tag for _, tag in token.morphemes], before.morphemes[0][0]
        relation = "appos" if mark in "([" else "conj" if mark in ",·/" else "flat"
        kinds = (kind for start, kind in _GRAMMAR.items() if tags[0].startswith(start))
        token.relation, token.upos = next(kinds, (relation, universal_tag(tuple(tags))))
        token.head, token.upos = core, token.upos.replace("PUNCT", "SYM")
        if core.relation in FUNCTION_WORDS and token.relation != "conj":  # Those are leaves.
            token.head, token.relation = core.head, "dep"


def _attach_marks(tokens: list[Token]) -> None:
    """Attach each mark to the word before it, unless it opens a quotation or a conjunct."""
    words = [token for token in tokens if token.relation != "punct"]
    passed, opens = 0, False
    awaited: set[str] = set()
    for at, token in enumerate(tokens):
        if token.relation != "punct":
            passed, opens = passed + 1, False
            continue
        form, following = token.morphemes[0][0], words[passed : passed + MAX_REACH]
        if form in awaited:
            awaited.remove(form)
        elif form in _PAIRS:
            awaited.add(_PAIRS[form])
            opens = True
        top = _top_of_subtree(following) if form in (",", "(") else None
        if top and top.relation in (("conj", "flat", "list") if form == "," else ("appos",)):
            token.head, opens = top, True
        elif following and (opens or not passed):
            quoted = _top_of_quoted(tokens[at + 1 : at + MAX_REACH], _PAIRS.get(form))
            token.head = quoted or following[0]
        else:
            word = words[passed - 1]
            is_fixed = word.relation == "fixed" and word.head is words[passed - 2]
            token.head = word.head if is_fixed else word


def _top_of_quoted(tokens: list[Token], closing: str | None) -> Token | None:
    """Return the head of the words before the mark `closing`, if they are one subtree."""
    forms = [token.morphemes[0][0] if token.relation == "punct" else "" for token in tokens]
    quoted = tokens[: forms.index(closing)] if closing in forms else []
    tops = [token for token in quoted if token.relation != "punct" and token.head not in quoted]
    return tops[0] if len(tops) == 1 else None


def _top_of_subtree(words: list[Token]) -> Token | None:
    """Return the first word whose head precedes them all, if the earlier ones depend on it."""
    for at, word in enumerate(words):
        if not word.head or word.head.start < words[0].start:
            is_closed = all(left.head and left.head.start <= word.start for left in words[:at])
            return word if is_closed else None
    return None


def _mark_outer_subjects(words: list[Token]) -> None:
    """Mark the first of two subjects, as in 코끼리가 코가 길다, as that of the whole clause."""
    subjects = defaultdict(list)
    for token in words:
        if token.relation in ("nsubj", "csubj"):
            subjects[token.head].append(token)
    for siblings in subjects.values():
        for token in siblings[:-1]:
            token.misc.append("Subject=Outer")
