"""What every backbone does: tokens in, a vector for each token out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import torch
from torch import Tensor, nn

from hsk_hf.config import ModelConfig, shape_of
from hsk_hf.errors import InputError
from hsk_hf.model.base import Base, Features, GatedConvolution
from hsk_hf.model.batches import Batch
from hsk_hf.model.ngrams import soft_normalize
from hsk_hf.text.encoding import ID_SHIFT, MAX_EOJEOL_PIECES

# The spread of token vectors at the start, and of the positions beside them.
VECTOR_SCALE = 0.1


class Source(Protocol):
    """The saved model that `--base` names."""

    name: str

    @property
    def config(self) -> dict[str, Any]: ...

    def load_into(self, module: nn.Module, prefix: str = "") -> None: ...


class Pretrained(NamedTuple):
    """What a backbone takes over from a `Source`."""

    config: dict[str, Any]  # Settings of the classifier, such as `backbone_shape`.
    weights: dict[str, Tensor]
    tokenizer: str | None = None  # The source's own as JSON, if the backbone reads its pieces.


class Backbone(nn.Module):
    """A subclass gives `token_vectors`, and `pieces`, its table of tokens.

    Weights that need no gradient stay frozen. Those of a submodule named `encoder` are trained at
    `encoder_learning_rate`.
    """

    pieces: Any
    own_tokenizer: ClassVar[bool] = False  # Otherwise WordPiece and GloVe learn the user's file.
    preset: ClassVar[dict[str, Any]] = {}  # What it changes in the recipe's `Preset`.

    @classmethod
    def accepts(cls, config: dict[str, Any]) -> bool:
        """Whether it can start from the model that has this config.json."""
        return False

    @classmethod
    def start_from(cls, source: Source, texts: Sequence[str]) -> Pretrained:
        """Read the source's weights, and refuse a source that does not suit the user's texts."""
        raise NotImplementedError

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.position_size = config.hidden_size - config.embedding_size
        self.view_sizes: list[int] = []

    def features(self, batch: Batch) -> Features:
        """What its frozen parts say of each eojeol."""
        return Features([])

    def encoded(self, batch: Batch) -> Tensor | None:
        """The second of those alone."""
        return None

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
        """[tokens, embedding_size]."""
        raise NotImplementedError

    def forward(self, batch: Batch, views: list[Tensor]) -> Tensor:
        """[tokens, hidden_size]: each token's vector, and then its position in its window."""
        vectors, positions = self.token_vectors(batch, views), batch.layout.windows.offset
        exponents = torch.arange(0, self.position_size, 2, device=vectors.device)
        angles = positions[:, None] * 1000.0 ** -(exponents / self.position_size)
        encoded = VECTOR_SCALE * torch.cat([angles.sin(), angles.cos()], -1)
        return torch.cat([vectors, encoded.to(vectors.dtype)], -1)


class FromScratch(Backbone):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.token_dropout = config.token_dropout
        self.pieces = nn.Embedding(config.vocab_size, config.embedding_size)
        self.syllables = (
            nn.Embedding(config.syllable_buckets, config.embedding_size)
            if config.syllable_buckets
            else None
        )
        self.dropout = nn.Dropout(config.dropout)

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
        vectors = self.hide(self.pieces(batch.input_ids))
        if self.syllables is not None:
            points, tokens = batch.spelling
            letters = self.syllables(points % self.syllables.num_embeddings)
            spelling = torch.zeros_like(vectors).index_add_(0, tokens, letters)
            del letters
            counts = (batch.char_ids > 0).sum(1, keepdim=True).clamp(min=1)
            vectors = vectors + self.hide(spelling.div_(counts))
        return self.dropout(vectors)

    def hide(self, vectors: Tensor) -> Tensor:
        if not self.training:
            return vectors
        return vectors * (torch.rand_like(vectors[:, :1]) >= self.token_dropout)


class OnBase(FromScratch):
    preset: ClassVar = {
        "epochs": 3,
        "min_steps": 75,
        "max_tokens": 3_000_000,
        "passage_tokens": 800_000,
        "cross_validates": True,
        "config": {
            "lead_boost": None,
            "weighs_length": True,
            "unspaced_share": 0.6,
            "dropout": 0.2,
            "token_dropout": 0.15,
        },
        "arguments": {
            "adversarial_norm": 0.0,
            "space_dropout": 0.25,
            "masked_steps": 0.7,
            "learning_rate": 2e-3,
            "embedding_boost": 0.3,
        },
    }

    @classmethod
    def accepts(cls, config: dict[str, Any]) -> bool:
        return config.get("model_type") == "hsk-base"

    @classmethod
    def start_from(cls, source: Source, texts: Sequence[str]) -> Pretrained:
        source.load_into(base := Base(source.config["shape"]), Base.prefix)
        return cls.taking(base)

    @staticmethod
    def taking(base: Base) -> Pretrained:
        return Pretrained({"backbone_shape": base.shape}, base.state_dict(prefix="base."))

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.base = Base(shape_of(config.backbone_shape)).requires_grad_(False)
        self.view_sizes, self._unspaced = self.base.widths, config.unspaced_share
        self.adapter = nn.Linear(sum(self.view_sizes), config.embedding_size)
        self.neighbours = GatedConvolution(config.embedding_size, 1)

    @torch.no_grad()
    def features(self, batch: Batch) -> Features:
        return self.base(batch.letters, batch.layout.text_eojeols, batch.sentences, self._unspaced)

    def encoded(self, batch: Batch) -> Tensor | None:
        return self.base.encoded(batch.letters, batch.sentences)

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
        layout = batch.layout

        def adapt(rows: slice, _: Any) -> Tensor:
            known = torch.cat([soft_normalize(view[rows]) for view in views], -1)
            return self.adapter(self.hide(self.dropout(known)))

        known = layout.text_eojeols.in_parts(adapt, 0)
        vectors = super().token_vectors(batch, views)

        def mix(rows: slice, part: Any) -> Tensor:
            both = vectors[rows] / VECTOR_SCALE + known.index_select(0, layout.eojeols.index[rows])
            return VECTOR_SCALE * self.neighbours(both, part)

        return layout.texts.in_parts(mix, 1)


# A multilingual table is most of its model, and most of it is not Korean.
MAX_TRAINED_PIECES = 100_000
MAX_WINDOW = 256
RESERVED_POSITIONS = 2  # Some encoders number their positions from after the padding's id.
MAX_UNKNOWN_SHARE, SAMPLE_TEXTS = 0.2, 500


class OnEncoder(Backbone):
    """`backbone_shape` holds the encoder's `config`, and the ids that go `before` and `after`.

    It may hold the shape of our `base`, which is then read beside the encoder. If it says that the
    encoder is `frozen`, the linear heads read that too.
    """

    own_tokenizer = True
    preset: ClassVar = {
        "epochs": 3,
        "min_steps": 150,
        "config": {"unspaced_share": OnBase.preset["config"]["unspaced_share"]},
        "arguments": {"adversarial_norm": 0.0, "masked_steps": 0.85},
    }

    @classmethod
    def accepts(cls, config: dict[str, Any]) -> bool:
        return not str(config.get("model_type")).startswith("hsk")

    @classmethod
    def start_from(cls, source: Source, texts: Sequence[str]) -> Pretrained:
        from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoConfig, AutoModel

        config = AutoConfig.from_pretrained(source.name, trust_remote_code=False)
        decodes = config.is_encoder_decoder or getattr(config, "is_decoder", False)
        if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or decodes:
            raise InputError(f"a model of type {config.model_type!r} is not a text encoder")
        tokenizer = _tokenizer_for(source.name, texts)
        encoder, report = AutoModel.from_pretrained(
            source.name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        if lacking := [key for key in report["missing_keys"] if "pooler" not in key]:
            raise InputError(f"it is damaged, and lacks {min(lacking)}")
        marked = tokenizer("가", return_special_tokens_mask=True)
        ids, special = marked["input_ids"], marked["special_tokens_mask"]
        before, after = ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]
        room = getattr(config, "max_position_embeddings", 512) - len(before + after)
        if (window := min(room - RESERVED_POSITIONS - MAX_EOJEOL_PIECES, MAX_WINDOW)) < 2:
            raise InputError("it reads too few tokens at a time")
        stored = config.to_diff_dict() | {"dtype": "float32"}
        shape = {"before": before, "after": after, "filler": tokenizer.pad_token_id or 0}
        settings: dict[str, Any] = {
            "backbone_shape": shape | {"config": stored},
            "window_size": window,
        }
        # A folder is named by its last part, since its path is no business of the card's readers.
        place = Path(source.name)
        settings["base_model"] = place.resolve().name if place.exists() else source.name
        weights = encoder.state_dict(prefix="encoder.")
        return Pretrained(settings, weights, tokenizer.backend_tokenizer.to_str())

    @staticmethod
    def with_base(encoder: Pretrained, base: Pretrained | None, frozen: bool) -> Pretrained:
        shape = encoder.config["backbone_shape"] | {"frozen": frozen}
        shape |= {"base": base.config["backbone_shape"]} if base else {}
        weights = encoder.weights | (base.weights if base else {})
        return encoder._replace(config=encoder.config | {"backbone_shape": shape}, weights=weights)

    def __init__(self, config: ModelConfig) -> None:
        from transformers import AutoConfig, AutoModel  # The other backbones load without it.

        super().__init__(config)
        shape = shape_of(config.backbone_shape)
        self._before, self._after, self._filler = shape["before"], shape["after"], shape["filler"]
        self.encoder = AutoModel.from_config(AutoConfig.for_model(**shape["config"]))
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        self.pieces.requires_grad_(self.pieces.num_embeddings <= MAX_TRAINED_PIECES)
        self.adapter = nn.Linear(self.encoder.config.hidden_size, config.embedding_size)
        self.base, self._unspaced = None, config.unspaced_share
        if "base" in shape:
            self.base = Base(shape["base"]).requires_grad_(False)
            self.base_adapter = nn.Linear(sum(self.base.widths), config.embedding_size)
            self.view_sizes += self.base.widths
        self.is_frozen = shape.get("frozen", False)
        if self.is_frozen:
            self.encoder.requires_grad_(False)
            self.view_sizes.append(self.encoder.config.hidden_size)

    @property
    def pieces(self) -> Any:
        return self.encoder.get_input_embeddings()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.is_frozen)
        return self

    @torch.no_grad()
    def features(self, batch: Batch) -> Features:
        found, layout = Features([]), batch.layout
        if self.base is not None:
            found = self.base(batch.letters, layout.text_eojeols, batch.sentences, self._unspaced)
        if self.is_frozen:
            found.views.append(layout.eojeols.sum(self._states(batch)))
        return found

    def encoded(self, batch: Batch) -> Tensor | None:
        return None if self.base is None else self.base.encoded(batch.letters, batch.sentences)

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
        eojeols = batch.layout.eojeols.index
        states = views[-1].index_select(0, eojeols) if self.is_frozen else self._states(batch)
        vectors = 3 * self.adapter(nn.functional.layer_norm(states, states.shape[1:]))
        if self.base is not None:
            known = torch.cat([soft_normalize(view) for view in views[: len(self.base.widths)]], -1)
            vectors = vectors + self.base_adapter(known).index_select(0, eojeols)
        return VECTOR_SCALE * vectors

    def _states(self, batch: Batch) -> Tensor:
        """The encoder reads each window on its own, between its special tokens."""
        windows, before, after = batch.layout.windows, self._before, self._after
        ids = windows.pad((batch.input_ids - ID_SHIFT).clamp(min=0).long())
        ids = nn.functional.pad(ids, (len(before), len(after)))
        places = torch.arange(ids.shape[1], device=ids.device)
        past_end = places - len(before) - windows.sizes[:, None]
        for at, special in enumerate(before):
            ids = ids.masked_fill(places == at, special)
        for at, special in enumerate(after):
            ids = ids.masked_fill(past_end == at, special)
        real = past_end < len(after)
        found = self.encoder(ids.masked_fill(~real, self._filler), attention_mask=real.long())
        rows = windows.index * ids.shape[1] + len(before) + windows.offset
        return found.last_hidden_state.flatten(0, 1).index_select(0, rows)


def _tokenizer_for(name: str, texts: Sequence[str]) -> Any:
    from transformers import AutoTokenizer

    tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) < 10:
        raise InputError("it has no tokenizer that gives offsets")
    sample = [text[:1000] for text in texts[:: len(texts) // SAMPLE_TEXTS + 1]]
    plain = [text.encode(errors="replace").decode() for text in sample]
    rows = tokenizer(plain, add_special_tokens=False, verbose=False)["input_ids"]
    share = sum(row.count(tokenizer.unk_token_id) for row in rows) / max(sum(map(len, rows)), 1)
    if share > MAX_UNKNOWN_SHARE:
        raise InputError(
            f"{share:.0%} of the pieces of your texts are unknown to it ({tokenizer.unk_token}); "
            "choose a Korean or a multilingual encoder, or leave out --base"
        )
    return tokenizer


# `--base MODEL` goes to the first that accepts the model's config.
BACKBONES: dict[str, type[Backbone]] = {
    "none": FromScratch,
    "base": OnBase,
    "encoder": OnEncoder,
}
