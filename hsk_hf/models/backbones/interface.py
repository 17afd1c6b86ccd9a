"""What every backbone does: tokens in, a vector for each token out."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from hsk_hf.config import ModelConfig
from hsk_hf.nn.base import Features
from hsk_hf.nn.batch import Batch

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
