"""The backbones, which embed tokens: from scratch, on our base, or on a Hugging Face encoder."""

from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from hsk_hf.config import ModelConfig, shape_of
from hsk_hf.model.base import OWN_VIEW, Base, Features, GatedConvolution
from hsk_hf.model.batches import Batch
from hsk_hf.model.ngrams import soft_normalize
from hsk_hf.model.packing import constant, rows_of
from hsk_hf.text.encoding import ID_SHIFT

# The spread of token vectors at the start, and of the positions beside them.
VECTOR_SCALE = 0.1


@constant
def _frequencies(size: int, device: torch.device) -> Tensor:
    return 1000.0 ** -(torch.arange(0, size, 2, device=device) / size)


class Backbone(nn.Module):
    """A subclass gives `token_vectors`, and `pieces`, its table of tokens.

    Weights that need no gradient stay frozen. Those of a submodule named `encoder` are trained at
    `encoder_learning_rate`.
    """

    pieces: Any
    own_tokenizer: ClassVar[bool] = False  # Otherwise WordPiece and GloVe learn the user's file.

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.position_size = config.hidden_size - config.embedding_size
        self.view_sizes: list[int] = []
        self.view_weights: list[float] = []  # For the probe, unless all views count alike.

    @property
    def novelty_size(self) -> int:
        """How many of the frozen values say what a text is about, and not how it is built."""
        return sum(self.view_sizes)

    def features(self, batch: Batch) -> Features:
        """What its frozen parts say of each eojeol."""
        return Features([])

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
        """[tokens, embedding_size]."""
        raise NotImplementedError

    def forward(self, batch: Batch, views: list[Tensor]) -> Tensor:
        """[tokens, hidden_size]: each token's vector, and then its position in its window."""
        vectors, positions = self.token_vectors(batch, views), batch.layout.windows.offset
        angles = positions[:, None] * _frequencies(self.position_size, vectors.device)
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


# The sentence encoder's states change with a text's spacing, so the network leans on them less.
ENCODER_WEIGHT = 0.2


class OnBase(FromScratch):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.base = Base(shape_of(config.backbone_shape)).requires_grad_(False)
        self._unspaced, self._reads_context = config.unspaced_share, config.reads_context
        self.view_sizes = self.base.view_sizes(self._reads_context)
        self._reads_encoder = config.reads_encoder_states and self.base.encoder is not None
        self.view_sizes += [self.base.encoder.size] if self._reads_encoder else []
        if not self._reads_context:  # That view is mostly the own one, which takes over its weight.
            own = self.base.topic_views.index(OWN_VIEW)
            self.view_weights = [1.0 + (at == own) for at in range(len(self.view_sizes))]
        self.adapter = nn.Linear(sum(self.view_sizes), config.embedding_size)
        self.neighbours = GatedConvolution(config.embedding_size, 1)

    @property
    def novelty_size(self) -> int:
        return sum(self.base.view_sizes(self._reads_context))

    @torch.no_grad()
    def features(self, batch: Batch) -> Features:
        texts = batch.layout.text_eojeols
        views, encoded = self.base(
            batch.letters, texts, batch.sentences, self._unspaced, self._reads_context
        )
        return Features([*views, encoded] if self._reads_encoder else views, encoded)

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
        layout = batch.layout

        def adapt(rows: slice, _: Any) -> Tensor:
            inputs = [soft_normalize(rows_of(view, rows)) for view in views]
            if self._reads_encoder:
                inputs[-1] = ENCODER_WEIGHT * inputs[-1]
            return self.adapter(self.hide(self.dropout(torch.cat(inputs, -1))))

        known = layout.text_eojeols.in_parts(adapt, 0)
        vectors = super().token_vectors(batch, views)

        def mix(rows: slice, part: Any) -> Tensor:
            both = known.index_select(0, rows_of(layout.eojeols.index, rows))
            both = both.add(rows_of(vectors, rows), alpha=1 / VECTOR_SCALE)
            return VECTOR_SCALE * self.neighbours(both, part)

        return layout.texts.in_parts(mix, 1)


# A multilingual table is most of its model, and most of it is not Korean.
MAX_TRAINED_PIECES = 100_000


class OnEncoder(Backbone):
    """`backbone_shape` holds the encoder's `config`, and the ids that go `before` and `after`.

    It may hold the shape of our `base`, which is then read beside the encoder. If it says that the
    encoder is `frozen`, the linear heads read that too.
    """

    own_tokenizer = True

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
        features, layout = Features([]), batch.layout
        if self.base is not None:
            features = self.base(
                batch.letters, layout.text_eojeols, batch.sentences, self._unspaced
            )
        if self.is_frozen:
            features.views.append(layout.eojeols.sum(self._states(batch)))
        return features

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
        output = self.encoder(ids.masked_fill(~real, self._filler), attention_mask=real.long())
        rows = windows.index * ids.shape[1] + len(before) + windows.offset
        return output.last_hidden_state.flatten(0, 1).index_select(0, rows)


BACKBONES: dict[str, type[Backbone]] = {
    "none": FromScratch,
    "base": OnBase,
    "encoder": OnEncoder,
}
