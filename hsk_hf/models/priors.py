"""Where the policy starts. A new prior is a module with `cuts`, and a line in `PRIORS`."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from hsk_hf.config import ModelConfig, shape_of
from hsk_hf.nn.batch import Batch
from hsk_hf.nn.layout import Groups
from hsk_hf.nn.parser import TREES, parser_of
from hsk_hf.phrases.prior import PhrasePrior, even_state, rules_state, treebank_state


class ParserPrior(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.parser = parser_of(shape_of(config.parser_shape)).eval()

    def train(self, mode: bool = True) -> "ParserPrior":
        """Training for labels never touches the parser, and so needs no dropout in it."""
        return self

    def cuts(self, batch: Batch, encoded: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """For each eojeol, the logit that a phrase ends with it, and that phrase's category."""
        shared = encoded if self.parser.shape.get("shares_encoder") else None
        found = batch.sentences.in_parts(functools.partial(self._read, batch, shared), None)
        return found[:, 0], None if self.parser.shape["phrases"] == TREES else found[:, 1].long()

    def _read(self, batch: Batch, encoded: Tensor | None, rows: slice, sentences: Groups) -> Tensor:
        own = None if encoded is None else encoded[rows]
        states = self.parser(batch.letters.part(rows), batch.morphology[rows], sentences, own)
        categories = self.parser.category(states.vectors).argmax(1).float()
        return torch.stack([self.parser.cut_logits(states), categories], 1)


PRIORS: dict[str, Callable[[ModelConfig], Any]] = {
    "parser": ParserPrior,
    "treebank": lambda config: PhrasePrior(
        functools.partial(treebank_state, config.analyzer), corrected=True
    ),
    "rules": lambda config: PhrasePrior(rules_state),
    "none": lambda config: PhrasePrior(even_state),
}
