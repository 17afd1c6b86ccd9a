"""Any Hugging Face encoder as a backbone. Its own pieces are the tokens."""

from typing import Any

import torch
from torch import Tensor, nn

from hsk_hf.models.backbones.interface import VECTOR_SCALE, Backbone
from hsk_hf.nn.batch import Batch
from hsk_hf.tokens.foreign import ID_SHIFT

# A multilingual table is most of its model, and most of it is not Korean.
MAX_TRAINED_PIECES = 100_000


class OnEncoder(Backbone):
    """`backbone_shape` holds the encoder's `config`, and the ids that go `before` and `after`."""

    def __init__(self, config: Any) -> None:
        from transformers import AutoConfig, AutoModel  # The other backbones load without it.

        super().__init__(config)
        shape = config.backbone_shape
        self._before, self._after, self._filler = shape["before"], shape["after"], shape["filler"]
        self.encoder = AutoModel.from_config(AutoConfig.for_model(**shape["config"]))
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        self.pieces.requires_grad_(self.pieces.num_embeddings <= MAX_TRAINED_PIECES)
        self.adapter = nn.Linear(self.encoder.config.hidden_size, config.embedding_size)

    @property
    def pieces(self) -> Any:
        return self.encoder.get_input_embeddings()

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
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
        states = found.last_hidden_state.flatten(0, 1).index_select(0, rows)
        return 3 * VECTOR_SCALE * self.adapter(nn.functional.layer_norm(states, states.shape[1:]))
