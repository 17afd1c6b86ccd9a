"""From analysed sentences to trees, by the parser."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from hsk_hf.model.batches import MAX_SENTENCE_WORDS
from hsk_hf.model.packing import Groups, Letters
from hsk_hf.model.parser import BOUNDARIES, UD, UPOS, Parser, States, cut_chances
from hsk_hf.parsing.decoding import best_trees
from hsk_hf.text.analysis import Analysis
from hsk_hf.text.encoding import length_batches
from hsk_hf.text.morphology import (
    BOUND,
    ENDING,
    HEAD,
    MORPHOLOGY_WIDTH,
    Ending,
    bonds,
    morphology_of,
)
from hsk_hf.text.tags import CATEGORIES, FUNCTION_WORDS, universal_tag

BATCH_WORDS = 4000
GUESS = 0.5  # The chance of a head that a rule chose.
# Where a sentence that is too long for the parser is best cut: a comma, or a connective ending.
PAUSES = (",", "고", "며", "면서", "지만", "는데")
UNITS = frozenset("%‰℃℉°㎜㎝㎞㎡㎢㎥㎎㎏㎖㎾")
_BEFORE_NOTE = re.compile(r"(?<=[.?!])\[")
ROOT, PUNCTUATION, NEXT_PIECE = "root", "punct", "parataxis"


class Eojeols(NamedTuple):
    """What the parser reads of a sentence."""

    texts: list[str]
    morphology: np.ndarray  # [eojeols, channels]

    @classmethod
    def of(cls, analysis: Analysis, with_morphemes: bool = False) -> "Eojeols":
        texts = [word.text for word, _ in analysis]
        if 0 < (start := _note_start(analysis)) < len(texts):  # The note would take the root.
            before = _BEFORE_NOTE.split(texts[start - 1])[0]
            texts[start - 1 :] = [before, *"]" * (len(texts) - start)]
        if with_morphemes:
            morphology = np.array(
                [morphology_of(x.text, tagged) for x, tagged in analysis], np.int32
            )
        else:
            morphology = np.zeros((len(texts), MORPHOLOGY_WIDTH), np.int32)
            if len(texts) > MAX_SENTENCE_WORDS:
                morphology[[text.endswith(PAUSES) for text in texts], ENDING] = Ending.CONNECTIVE
        morphology[bonds(texts), HEAD] += BOUND
        return cls(texts, morphology)


def _note_start(analysis: Analysis) -> int:
    """Return the index of the first whole eojeol of a final note, as in 없다.[출처 필요], or 0."""
    if not analysis[-1].word.closes_note:
        return 0
    stops = (at for at, (word, _) in enumerate(analysis, 1) if _BEFORE_NOTE.search(word.text))
    return max(stops, default=0)


class Tree(NamedTuple):
    """One entry per eojeol."""

    heads: list[int]
    relations: list[str]
    categories: list[str]
    ends: list[bool]  # Whether a phrase ends with it.
    cuts: list[float]  # The probability of that, before calibration.
    upos: Sequence[str | None] = ()
    chances: Sequence[float] = ()  # The probability of its head, before calibration.


def with_note(tree: Tree, analysis: Analysis, scheme: str) -> Tree:
    """Return the tree with the words of a final note, which the parser did not see, on its root."""
    if scheme != UD or not (start := _note_start(analysis)):
        return tree
    count, root = len(analysis) - start, tree.heads.index(0) + 1
    if max(root, *tree.heads[:start]) > start:  # Only marks came before the note.
        return tree
    return tree._replace(
        heads=tree.heads[:start] + [root] * count,
        relations=tree.relations[:start] + [NEXT_PIECE] * count,
        upos=[*tree.upos[:start], *[None] * count],
        chances=[*tree.chances[:start], *[GUESS] * count],
    )


def parser_inputs(
    sentences: Sequence[Eojeols], device: torch.device | None = None
) -> tuple[Letters, Tensor, Groups]:
    letters = Letters.of([text for sentence in sentences for text in sentence.texts], device)
    morphology = np.concatenate([sentence.morphology for sentence in sentences])
    groups = Groups.of_sizes(torch.tensor([len(x.texts) for x in sentences], device=device))
    return letters, torch.from_numpy(morphology).to(device), groups


def read_states(parser: Parser, sentences: Sequence[Eojeols]) -> States:
    return parser(*parser_inputs(sentences, parser.calibration.device))


@torch.inference_mode()
def find_trees(parser: Parser, sentences: Sequence[Eojeols], scheme: str | None) -> list[Tree]:
    """Return each sentence's tree. One that is too long is parsed in pieces, which are joined."""
    source, scheme = parser.phrase_source(scheme), scheme or parser.shape.get("scheme", UD)
    cut_up = [list(_pieces(sentence)) for sentence in sentences]
    pieces = list(itertools.chain.from_iterable(cut_up))
    trees: dict[int, Tree] = {}
    for rows in length_batches([len(piece.texts) for piece in pieces], BATCH_WORDS):
        parsed = _parse_batch(parser, [pieces[row] for row in rows], scheme, source)
        trees.update(zip(rows, parsed, strict=True))
    in_order = (trees[row] for row in range(len(pieces)))
    return [_join(list(itertools.islice(in_order, len(parts))), scheme) for parts in cut_up]


def _pieces(sentence: Eojeols) -> Iterator[Eojeols]:
    start, count = 0, len(sentence.texts)
    if count <= MAX_SENTENCE_WORDS:
        yield sentence
        return
    pauses = np.isin(sentence.morphology[:, ENDING], (Ending.SENTENCE, Ending.CONNECTIVE))
    while start < count:
        stop = start + MAX_SENTENCE_WORDS
        if stop < count:  # Back to the last pause, if the second half has one.
            stop -= int(pauses[stop - MAX_SENTENCE_WORDS // 2 : stop][::-1].argmax())
        yield Eojeols(sentence.texts[start:stop], sentence.morphology[start:stop])
        start = stop


def _parse_batch(parser: Parser, batch: list[Eojeols], name: str, source: str) -> Iterator[Tree]:
    scheme, names = parser.scheme(name), parser.shape["relations"][name]
    states = read_states(parser, batch)
    sentences, arcs = states.sentences, scheme.arcs(states).log_softmax(-1)
    heads = _decode(arcs.cpu().numpy(), sentences.sizes.tolist(), scheme.head_final)
    heads = heads.to(arcs.device)
    chances = sentences.unpad(arcs).gather(1, heads[:, None])[:, 0]
    scores = scheme.relation(scheme.arc_states(states, heads))
    if ROOT in names:
        scores[:, names.index(ROOT)] = torch.where(heads == 0, torch.inf, -torch.inf)
    is_strict = name == UD and parser.enforces_ud
    words = [text for sentence in batch for text in sentence.texts]
    if is_strict:
        scores.masked_fill_(ruled_out(names, words, heads, sentences.offset), -torch.inf)
    relations = [names[index] for index in scores.argmax(-1).tolist()]
    if name == UD:
        for at, word in enumerate(words):
            if relations[at] != ROOT and not any(map(str.isalnum, word)):
                relations[at] = PUNCTUATION
    edges = list(zip(sentences.first.tolist(), (sentences.last + 1).tolist(), strict=True))
    numbers = heads.tolist()
    for span in itertools.starmap(slice, edges if is_strict else ()):
        numbers[span], relations[span] = lift_from_function_words(numbers[span], relations[span])
    if source == BOUNDARIES:
        cuts = parser.cut_logits(states).sigmoid()
        ends = cuts > 0.5
    else:
        cuts = cut_chances(arcs, sentences)
        heads = heads.new_tensor(numbers)
        steps = (heads - 1 - sentences.offset) * (heads > 0)
        steps *= torch.tensor([relation != PUNCTUATION for relation in relations]).to(steps)
        ends = (steps != 1) & (steps.roll(-1) != -1)
    columns: tuple[list, ...] = (
        numbers,
        relations,
        [CATEGORIES[index] for index in parser.category(states.vectors).argmax(-1).tolist()],
        (ends | sentences.ends).tolist(),
        cuts.clamp(0, 1).masked_fill(sentences.ends, 1).tolist(),
        [UPOS[index] for index in parser.upos(states.vectors).argmax(-1).tolist()],
        chances.exp().tolist(),
    )
    for start, stop in edges:
        tree = Tree(*(column[start:stop] for column in columns))
        yield _with_units(tree, words[start:stop]) if is_strict else tree


def _with_units(tree: Tree, words: list[str]) -> Tree:
    """Let a unit that stands apart (30 %), which the parser took for a mark, be a head."""
    heads, relations, _, ends, cuts, upos, chances = cast(tuple[list, ...], tree)
    for at in range(1, len(words)):
        number = at - 1
        is_unit = words[at].rstrip(",.") in UNITS and words[number][-1].isdigit()
        if is_unit and relations[number] not in (*_DEPENDENTS, *LEFT_HEADED):
            heads[at], relations[at], chances[at] = (
                heads[number],
                relations[number],
                chances[number],
            )
            heads[number], relations[number], upos[at] = at + 1, "nummod", "SYM"
            ends[number], cuts[number] = False, 0.0
    return tree


def _decode(arcs: np.ndarray, sizes: list[int], projective: bool) -> Tensor:
    """Return the heads of all words, for sentences that are sorted by length."""
    heads, start = [], 0
    for size, same in itertools.groupby(sizes):
        stop = start + len(list(same))
        heads.append(best_trees(arcs[start:stop, :size, : size + 1], projective).flatten())
        start = stop
    return torch.from_numpy(np.concatenate(heads))


def _join(pieces: list[Tree], scheme: str) -> Tree:
    """Join a sentence's pieces into one tree, in which each root depends on the next piece's."""
    if len(pieces) == 1:
        return pieces[0]
    chances: list[float] = []
    whole, root = Tree([], [], [], [], [], [], chances), None
    for piece in pieces:
        shift = len(whole.heads)
        shifted = piece._replace(heads=[head and head + shift for head in piece.heads])
        for column, more in zip(whole, shifted, strict=True):
            column.extend(more)  # type: ignore[attr-defined]
        earlier, root = root, shift + piece.heads.index(0)
        if earlier is not None:
            whole.heads[earlier] = root + 1
            chances[earlier] = GUESS
            whole.relations[earlier] = NEXT_PIECE if scheme == UD else whole.relations[earlier]
    return whole


LEFT_HEADED = ("appos", "conj", "fixed", "flat")
# `goeswith` would need a corrected spelling, and only a mark is `punct`.
_NEVER = ("goeswith", "punct")
# A word with these has content of its own, even if it ends in a particle, as "dt"에 or 복합체)를.
_CONTENT = re.compile(r"""[A-Za-z\d]|[가-힣][)"'”’][가-힣]""")
_JOINED = {"fixed", "conj", "punct"}
# What may depend on a function word.
_DEPENDENTS = {
    **dict.fromkeys(("mark", "case"), _JOINED | {"advmod", "obl", "cc"}),
    **dict.fromkeys(("aux", "cop"), _JOINED | {"cc"}),
    "det": _JOINED | {"det", "case", "advmod", "obl", "flat", "compound", "cc"},
    "cc": _JOINED,
    "fixed": {"conj", "punct"},
}
# The parts of speech that a relation allows, the usual one first.
_UPOS = {
    "det": ("DET", "PRON"),
    "nummod": ("NUM", "NOUN", "SYM"),
    "advmod": ("ADV", "ADJ", "CCONJ", "DET", "PART", "SYM"),
    "aux": ("AUX",),
    "cop": ("AUX",),
    "case": ("ADP", "ADV", "CCONJ", "NOUN", "PART", "SCONJ", "VERB"),
    "mark": ("SCONJ", "ADP", "ADV", "CCONJ", "PART", "VERB"),
    "cc": ("CCONJ", "ADP", "ADV", "PART", "SCONJ"),
    "fixed": ("NOUN", "ADJ", "ADP", "ADV", "AUX", "CCONJ", "PART", "SCONJ", "VERB"),
    "punct": ("PUNCT",),
}


def ruled_out(names: list[str], words: list[str], heads: Tensor, offsets: Tensor) -> Tensor:
    """Return [eojeols, relations], true where UD forbids the relation. `offsets` count from 0."""

    def among(chosen: Sequence[str]) -> Tensor:
        return torch.tensor([name in chosen for name in names], device=heads.device)

    has_content = torch.tensor([bool(_CONTENT.search(word)) for word in words]).to(heads.device)
    return (
        among(_NEVER)
        | among(LEFT_HEADED) & (heads > offsets)[:, None]
        | among(FUNCTION_WORDS) & has_content[:, None]
    )


def lift_from_function_words(heads: list[int], relations: list[str]) -> tuple[list[int], list[str]]:
    """Reattach the dependents of auxiliaries, particles and the like to the content word."""
    for at, relation in enumerate(relations):
        while (head := heads[at]) and relations[head - 1] in _DEPENDENTS:
            if relation in _DEPENDENTS[relations[head - 1]]:
                break
            heads[at] = heads[head - 1]
        is_on_oblique = relation == "conj" and head and relations[head - 1] == "obl"
        if is_on_oblique and head < heads[head - 1] <= at:
            heads[at] = heads[head - 1]  # It follows that word's predicate, whose conjunct it is.
        if heads[at] > at and relation in LEFT_HEADED:  # It was lifted past itself.
            relations[at] = "dep"
    return heads, relations


@functools.lru_cache(maxsize=20_000)
def part_of_speech(guess: str | None, relation: str, tags: tuple[str, ...]) -> str:
    """Return the parser's UPOS, corrected where the relation or the morphemes contradict it."""
    by_tags = universal_tag(tags)
    upos = guess or by_tags
    if upos == "X" or {upos, by_tags} == {"NOUN", "PROPN"}:  # An analyser knows more names.
        upos = by_tags
    if allowed := _UPOS.get(relation.partition(":")[0]):
        return upos if upos in allowed else allowed[0]
    is_mark = upos == "PUNCT" and relation.islower() and relation != "root"
    return "X" if is_mark else upos
