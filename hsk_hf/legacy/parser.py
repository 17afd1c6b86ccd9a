"""The parser of format 2, which reads Kkma's morphemes beside the letters."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.nn.layout import Groups, Letters, sum_bags
from hsk_hf.nn.parser import DROPOUT, Parser, States
from hsk_hf.nn.recurrence import BiLSTM
from hsk_hf.nn.table import LetterTable, Runs, soft_normalize
from hsk_hf.tokens.morphology import HASHES

FEATURE_DROPOUT, SOURCE_DROPOUT = 0.2, 0.15


class MorphemeParser(Parser):
    needs_analyzer = True
    format_version = 2

    def add_layers(self) -> None:
        shape = self.shape
        size, width = shape["feature_size"], shape["width"]
        self.encoder = None
        self.table = LetterTable(shape["rows"], {"words": shape["view_size"]})
        self.features = nn.Embedding(shape["buckets"], size)
        inputs = [2 * size + shape["view_size"], *[2 * width] * (shape["layers"] - 1)]
        self.layers = nn.ModuleList(BiLSTM(count, width) for count in inputs)

    def sources(self, letters: Letters, morphology: Tensor) -> list[Tensor]:
        """Each eojeol's vector by its morphemes, by its letters, and from the table."""
        hashes, runs = morphology[:, HASHES], Runs.of(letters)
        weight, buckets = self.features.weight, self.features.num_embeddings
        owners = torch.arange(runs.words, device=hashes.device)[:, None].expand_as(hashes)
        return [
            self._sum(hashes.flatten().long() % buckets, owners.flatten(), runs.words),
            self._sum(runs.keys % buckets, runs.eojeols, runs.words),
            soft_normalize(self.table(runs)[0]).to(weight.dtype),
        ]

    def forward(
        self, letters: Letters, morphology: Tensor, sentences: Groups, encoded: Tensor | None = None
    ) -> States:
        sources = self.sources(letters, morphology)
        states = torch.cat([self._drop(one, one[:, :1], SOURCE_DROPOUT) for one in sources], -1)
        for depth, layer in enumerate(self.layers):
            change = layer(
                functional.dropout(states, DROPOUT * (depth > 0), self.training), sentences
            )
            states = states + change if depth else change
        states = functional.dropout(states, DROPOUT, self.training)
        every = torch.ones_like(sentences.ends)
        return States(states, sentences, can_head=every, bound=~every)

    def _sum(self, rows: Tensor, eojeols: Tensor, count: int) -> Tensor:
        ones = self.features.weight.new_ones(rows.shape[0])
        kept = self._drop(ones, ones, FEATURE_DROPOUT)
        return sum_bags(self.features.weight, rows, eojeols, count, kept)

    def _drop(self, values: Tensor, like: Tensor, share: float) -> Tensor:
        return (
            values * functional.dropout(torch.ones_like(like), share) if self.training else values
        )
