"""Where the policy starts. A new prior is a module with `cuts`, and a line in `PRIORS`."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from hsk_hf.config import ModelConfig, shape_of
from hsk_hf.nn.batch import Batch
from hsk_hf.nn.layout import Groups, Letters
from hsk_hf.nn.parser import TREES, Parser
from hsk_hf.nn.table import Runs
from hsk_hf.phrases.prior import PhrasePrior, even_state, rules_state, treebank_state
from hsk_hf.tokens.morphology import HASHES


class ParserPrior(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.parser = Parser(shape_of(config.parser_shape)).eval()

    def train(self, mode: bool = True) -> "ParserPrior":
        """Training for labels never touches the parser, and so needs no dropout in it."""
        return self

    def cuts(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """For each eojeol, the logit that a phrase ends with it, and that phrase's category."""
        found = batch.sentences.in_parts(functools.partial(self._read, batch), None)
        return found[:, 0], None if self.parser.shape["phrases"] == TREES else found[:, 1].long()

    def _read(self, batch: Batch, rows: slice, sentences: Groups) -> Tensor:
        parser, letters = self.parser, batch.letters
        if rows.stop is not None:
            kept = (letters.eojeols >= rows.start) & (letters.eojeols < rows.stop)
            eojeols = letters.eojeols[kept] - rows.start
            letters = Letters(letters.points[kept], eojeols, rows.stop - rows.start)
        states = parser(batch.morphology[rows, HASHES], Runs.of(letters), sentences)
        categories = parser.category(states).argmax(1).float()
        return torch.stack([parser.cut_logits(states, sentences), categories], 1)


PRIORS: dict[str, Callable[[ModelConfig], Any]] = {
    "parser": ParserPrior,
    "treebank": lambda config: PhrasePrior(
        functools.partial(treebank_state, config.analyzer), corrected=True
    ),
    "rules": lambda config: PhrasePrior(rules_state),
    "none": lambda config: PhrasePrior(even_state),
}
