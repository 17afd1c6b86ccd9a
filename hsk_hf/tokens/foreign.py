"""The pieces of a Hugging Face encoder, aligned to eojeols by their offsets."""

import functools

from tokenizers import Tokenizer

from hsk_hf.config import FOREIGN_FILE
from hsk_hf.errors import InputError
from hsk_hf.text.tags import Morpheme, whole
from hsk_hf.tokens.rows import PAD, UNK, Pieces, Token

ID_SHIFT = 2  # Our padding and unknown piece come first.
# The encoder reads no more of an eojeol, so that a window always fits its positions.
MAX_EOJEOL_PIECES = 24


class ForeignVocabulary:
    def __init__(self, description: str) -> None:
        try:
            self.tokenizer = tokenizer = Tokenizer.from_str(description)
        except Exception as error:  # It raises no narrower kind.
            raise InputError(f"{FOREIGN_FILE} is damaged: {error}") from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # A user's "[SEP]" is text.
        theirs = map(tokenizer.id_to_token, range(tokenizer.get_vocab_size()))
        self.pieces = [PAD, UNK, *(piece or UNK for piece in theirs)]
        self.ids = {piece: index for index, piece in enumerate(self.pieces)} | {PAD: 0, UNK: 1}
        self._raw = functools.lru_cache(maxsize=50_000)(lambda word: self.tokens(word, whole(word)))

    def cut(self, texts: list[list[str]]) -> Pieces:
        """Cut eojeols that have not been analysed."""
        return Pieces.of([self._raw(word) for words in texts for word in words])

    def tokens(self, text: str, morphemes: tuple[Morpheme, ...]) -> list[Token]:
        """The pieces cover the eojeol, and each has the tag of the last morpheme that it spells."""
        found = self.tokenizer.encode(f" {text}", add_special_tokens=False)
        ids = [piece + ID_SHIFT for piece in found.ids[:MAX_EOJEOL_PIECES]] or [self.ids[UNK]]
        ends = [*(max(end - 1, 1) for _, end in found.offsets[: len(ids) - 1]), len(text)]
        starts = [min(start, end - 1) for start, end in zip([0, *ends], ends, strict=False)]
        return [
            ([one.tag for one in morphemes if one.start < end][-1], piece, (start, end))
            for piece, start, end in zip(ids, starts, ends, strict=True)
        ]
