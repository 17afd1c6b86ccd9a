"""WordPiece on text that no analyser has read, in one call of `tokenizers` for a whole batch."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from hsk_hf.config import TokenizerConfig
from hsk_hf.text.tags import UNKNOWN_TAG, tag_id
from hsk_hf.text.words import NormalForm
from hsk_hf.tokens.morphology import ENDING, HEAD, MORPHOLOGY_WIDTH, Ending, Head
from hsk_hf.tokens.rows import UNK, Encoded, Pieces, code_points, rows_of

# Each mark, and what follows it, begins anew.
RAW_UNIT = r"[\p{L}\p{N}]+|[^ ]"


class RawVocabulary:
    """Our own pieces, as a plain `tokenizers` file."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer, self.ids = tokenizer, tokenizer.get_vocab()
        self.pieces = sorted(self.ids, key=self.ids.__getitem__)

    @classmethod
    def of(cls, pieces: list[str]) -> Self:
        ids = {piece: index for index, piece in enumerate(pieces)}
        tokenizer = Tokenizer(models.WordPiece(ids, unk_token=UNK))
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(RAW_UNIT), "removed", invert=True)
        (vocabulary := cls(tokenizer)).pieces = pieces  # With any that a damaged file repeats.
        return vocabulary

    def cut(self, texts: list[list[str]]) -> Pieces:
        lines = [" ".join([*words, ""]) for words in texts]
        # For one text, waking the library's threads would cost more than the work.
        encode = self.tokenizer.encode
        found = [encode(lines[0])] if len(lines) == 1 else self.tokenizer.encode_batch(lines)
        flat = itertools.chain.from_iterable
        ids = np.fromiter(flat(one.ids for one in found), np.int64)
        spans = np.fromiter(flat(flat(one.offsets for one in found)), np.int64).reshape(-1, 2)
        before = np.array([0, *itertools.accumulate(map(len, lines))])[:-1]
        starts, ends = spans.T + before.repeat(list(map(len, found)))
        joined = "".join(lines)
        if (is_given_up := (ids == self.ids[UNK]) & (ends - starts > 1)).any():
            ids, starts, ends = self._spell(joined, ids, starts, ends, is_given_up)
        firsts = np.concatenate([[0], np.flatnonzero(code_points(joined) == ord(" ")) + 1])
        eojeols = firsts.searchsorted(starts, "right") - 1
        tags = np.full_like(ids, tag_id(UNKNOWN_TAG))
        return Pieces(eojeols, ids, tags, starts - firsts[eojeols], ends - firsts[eojeols])

    def _spell(
        self, text: str, ids: np.ndarray, starts: np.ndarray, ends: np.ndarray, chosen: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """One new letter makes WordPiece give up a whole word, which is then spelled out."""
        counts = np.where(chosen, ends - starts, 1)
        places = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        ids, starts, chosen = (
            ids.repeat(counts),
            starts.repeat(counts) + places,
            chosen.repeat(counts),
        )
        letters = code_points(text)[starts[chosen]].view("U1")
        names = np.strings.add(np.where(places[chosen], "##", ""), letters).tolist()
        ids[chosen] = list(map(self.ids.get, names, itertools.repeat(self.ids[UNK])))
        return ids, starts, np.where(chosen, starts + 1, ends.repeat(counts))


def encode_raw(
    texts: Sequence[list[NormalForm]],
    vocabulary: Any,
    config: TokenizerConfig,
    offsets: bool = False,
) -> Encoded:
    """`vocabulary` is a `RawVocabulary` or a `ForeignVocabulary`."""
    words = [[word.text for word in words] for words in texts]
    morphology = raw_morphology(list(itertools.chain.from_iterable(words)))
    return rows_of(texts, vocabulary.cut(words), morphology, config, offsets)


def raw_morphology(words: list[str]) -> np.ndarray:
    """All that the letters alone tell of an eojeol is whether a comma ends it."""
    morphology = np.zeros((len(words), MORPHOLOGY_WIDTH), np.int32)
    has_comma = [word[-1] == "," for word in words]
    morphology[has_comma, ENDING], morphology[has_comma, HEAD] = Ending.COMMA, Head.MARKED_NOUN
    return morphology
