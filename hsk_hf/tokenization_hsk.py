"""The tokenizer: WordPiece, learned over an analyser's morphemes, or another granularity."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from transformers.tokenization_python import PythonBackend
from transformers.tokenization_utils_base import BatchEncoding, TruncationStrategy
from transformers.utils import PaddingStrategy

from hsk_hf.config import (
    DEFAULT_ANALYZER,
    FOREIGN_FILE,
    FORMAT_VERSION,
    VOCABULARY_FILE,
    TokenizerConfig,
)
from hsk_hf.errors import InputError
from hsk_hf.options import Location
from hsk_hf.saving import digests
from hsk_hf.saving.hub import push
from hsk_hf.saving.loading import BASE, SavedFiles, explaining, load_tokenizer, migrated
from hsk_hf.saving.locations import (
    SHIM,
    SHIPPED_BASE,
    TOKENIZER_CONFIG,
    for_transformers,
    write_shim,
)
from hsk_hf.text.analysis import Analysis, read
from hsk_hf.text.encoding import COLUMNS, PAD, ROW_WIDTH, UNK, Encoding
from hsk_hf.text.tokenizer import SUBWORD, TextEncoder, has_foreign_pieces, learn_pieces
from hsk_hf.text.words import check_text

# Kept off the tokenizers, whose attributes are pickled, and hashed by `datasets`.
_text_encoder = functools.lru_cache(maxsize=8)(TextEncoder)


class HSKTokenizer(PythonBackend):
    """Gives every token its piece, tag and letters, and every eojeol its morphology.

    There are no special tokens, and texts are not truncated unless you ask.
    """

    vocab_files_names = {"vocab_file": VOCABULARY_FILE, "foreign_file": FOREIGN_FILE}  # noqa: RUF012
    model_input_names = list(COLUMNS)  # noqa: RUF012

    def __init__(
        self,
        vocab_file: str | None = None,
        pieces: Sequence[str] | None = None,
        format_version: int = FORMAT_VERSION,
        analyzer: str = DEFAULT_ANALYZER,
        granularity: str = SUBWORD,
        foreign_file: str | None = None,
        foreign: str | None = None,
        **kwargs: Any,
    ) -> None:
        """`foreign` is as for `TextEncoder`. `kwargs` may hold the rest of `TokenizerConfig`."""
        if pieces is not None:
            self._pieces = "".join(f"{piece}\n" for piece in pieces)
        elif vocab_file is not None:
            self._pieces = Path(vocab_file).read_text(encoding="utf-8")
        else:
            raise InputError("the tokenizer has no vocab.txt; HSKTokenizer.train makes a new one")
        is_foreign = foreign_file and has_foreign_pieces(self._pieces)
        self._foreign = Path(foreign_file or "").read_text("utf-8") if is_foreign else foreign
        self.analyzer, self.granularity = analyzer, granularity
        stored = {"analyzer": analyzer, "granularity": granularity} | kwargs
        stored = migrated(TOKENIZER_CONFIG, stored | {"format_version": format_version})
        self._config = TokenizerConfig.from_stored(stored)
        stored = {"format_version": FORMAT_VERSION}
        stored |= dataclasses.asdict(self._config)
        recorded = digests.of_vocabulary(self.text_encoder)
        recorded |= digests.of_settings(TOKENIZER_CONFIG, stored)
        special = {"pad_token": PAD, "unk_token": UNK, "special_tokens_pattern": "none"}
        super().__init__(**special | kwargs | stored | {"digests": recorded})
        self._auto_map = {"AutoTokenizer": [f"{SHIM}.HSKTokenizer", None]}

    @classmethod
    def train(
        cls,
        texts: Iterable[str],
        vocab_size: int | None = None,
        analyzer: str = DEFAULT_ANALYZER,
        granularity: str = SUBWORD,
        analyzes: bool = True,
    ) -> "HSKTokenizer":
        """Learn a vocabulary from texts.

        Without `analyzes` the pieces are matched on raw text, as those of `hsk train` are. The
        default prior of `HSKConfig` needs the morphemes.
        """
        config = TokenizerConfig(analyzer=analyzer, granularity=granularity, analyzes=analyzes)
        return cls(pieces=learn_pieces(list(texts), config, vocab_size), **vars(config))

    @classmethod
    def register_for_auto_class(cls, auto_class: object = "AutoTokenizer") -> None:
        """Do nothing: saving would then copy this module, which cannot run outside its package."""

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: Location, *args: Any, **kwargs: Any
    ) -> Self:
        name, kwargs = for_transformers(pretrained_model_name_or_path, kwargs)
        if Path(name).is_file():
            return super().from_pretrained(name, *args, **kwargs)
        with explaining(f"cannot load the tokenizer {name}"):
            files = SavedFiles(name, **kwargs)
            if not files.has(TOKENIZER_CONFIG) and files.config["model_type"] == BASE.model_type:
                files = SavedFiles(SHIPPED_BASE)  # Any vocabulary suits a base.
            load_tokenizer(files)
            folder = files.path(TOKENIZER_CONFIG).parent
        # Given a Hub id, transformers would send the user's token in spite of `token=False`.
        kwargs["subfolder"] = ""
        tokenizer = super().from_pretrained(folder, *args, **kwargs)
        tokenizer.name_or_path = name
        return tokenizer

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> str:
        """Upload the tokenizer. The card and its `tags` come with the model."""
        commit = {key: x for key, x in kwargs.items() if key not in ("tags", "max_shard_size")}
        commit.setdefault("commit_message", "Upload tokenizer")
        return push(self.save_pretrained, repo_id, **commit)

    @property
    def text_encoder(self) -> TextEncoder:
        return _text_encoder(self._config, self._pieces, self._foreign)

    @property
    def vocab_size(self) -> int:
        return len(self.text_encoder.pieces)

    def get_vocab(self) -> dict[str, int]:
        return dict(self.text_encoder.ids)

    def encode_analysis(self, analysis: Analysis, offsets: bool = False) -> Encoding:
        """Return the model's inputs for one analysed text, as arrays."""
        return self.text_encoder.encode_analysis(analysis, offsets)

    def tokenize(self, text: str, *args: Any, **kwargs: Any) -> list[str]:
        (analysis,) = read([check_text(text)], self._config)
        ids = self.encode_analysis(analysis)["input_ids"].tolist() if analysis else []
        return [self.text_encoder.pieces[piece] for piece in ids]

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        """Join the tokens with spaces. Only offsets lead back to the text as it was written."""
        joined = " ".join(tokens)
        return joined.replace(" ##", "") if self.granularity == SUBWORD else joined

    def save_vocabulary(
        self, save_directory: str, filename_prefix: str | None = None
    ) -> tuple[str, ...]:
        Path(save_directory).mkdir(parents=True, exist_ok=True)
        written, prefix = [], f"{filename_prefix}-" if filename_prefix else ""
        for name, content in self.text_encoder.files.items():
            written.append(path := Path(save_directory, prefix + name))
            path.write_text(content, encoding="utf-8")
        return tuple(map(str, [*written, write_shim(save_directory)]))

    def _convert_token_to_id(self, token: str) -> int:
        return self.text_encoder.ids.get(token, self.text_encoder.ids[UNK])

    def _convert_id_to_token(self, index: int) -> str:
        return self.text_encoder.pieces[index]

    def _add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        for token in map(str, new_tokens or ()):
            if token not in self.text_encoder.ids:
                raise InputError(f"cannot add {token!r}: the analyser decides the tokens")
        return super()._add_tokens(new_tokens, special_tokens)

    def _encode_plus(  # type: ignore[override]
        self,
        text: Any,
        text_pair: Any = None,
        padding_strategy: PaddingStrategy = PaddingStrategy.DO_NOT_PAD,
        truncation_strategy: TruncationStrategy = TruncationStrategy.DO_NOT_TRUNCATE,
        max_length: int | None = None,
        return_tensors: str | None = None,
        return_offsets_mapping: bool = False,
        **kwargs: Any,
    ) -> BatchEncoding:
        if text_pair is not None:
            raise InputError("HS-K classifies single texts; join a pair into one text")
        for option in ("is_split_into_words", "return_overflowing_tokens"):
            if kwargs.get(option):
                raise InputError(f"HSKTokenizer takes whole texts, so {option} cannot be set")
        batched = isinstance(text, Iterable) and not isinstance(text, str | bytes)
        texts = list(text) if batched else [check_text(text)]
        analyses = read(texts, self._config)
        encodings = list(self.text_encoder.encode(analyses, return_offsets_mapping))
        if truncation_strategy != TruncationStrategy.DO_NOT_TRUNCATE and max_length:
            encodings = [self._truncate(encoding, max_length) for encoding in encodings]
        if not (batched or return_tensors or analyses[0]):  # Only a tensor needs its filler.
            encodings = [self._truncate(encodings[0], 0)]
        names = encodings[0] if encodings else self.model_input_names
        padded = self.pad(
            {name: [encoding[name].tolist() for encoding in encodings] for name in names},
            padding=padding_strategy,
            max_length=max_length if padding_strategy == PaddingStrategy.MAX_LENGTH else None,
            pad_to_multiple_of=kwargs.get("pad_to_multiple_of"),
            padding_side=kwargs.get("padding_side"),
        )
        if batched or return_tensors:
            return BatchEncoding(padded.data, tensor_type=return_tensors)
        return BatchEncoding({name: rows[0] for name, rows in padded.items()})

    def _truncate(self, encoding: Encoding, length: int) -> Encoding:
        keeps_end = length and self.truncation_side == "left"
        kept = slice(-length, None) if keeps_end else slice(length)
        return {name: values[kept] for name, values in encoding.items()}

    def _pad(
        self,
        encoded_inputs: Any,
        max_length: int | None = None,
        padding_strategy: PaddingStrategy = PaddingStrategy.DO_NOT_PAD,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
    ) -> dict:
        """Pad every input, not only the ones that the base class knows."""
        if padding_strategy == PaddingStrategy.DO_NOT_PAD:
            return encoded_inputs
        length = len(encoded_inputs["input_ids"])
        target = max(max_length or length, length, 1)
        missing = target + -target % (pad_to_multiple_of or 1) - length
        on_left = (padding_side or self.padding_side) == "left"
        for name, column in (COLUMNS | {"offset_mapping": slice(2)}).items():
            if name in encoded_inputs:
                values = encoded_inputs[name]
                filler = [np.zeros(ROW_WIDTH, int)[column].tolist()] * missing
                encoded_inputs[name] = filler + values if on_left else values + filler
        return encoded_inputs
