"""Where the policy starts. A new prior is a module with `cuts`, and a line in `PRIORS`."""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from hsk_hf.config import ModelConfig, shape_of
from hsk_hf.nn.batch import Batch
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
        parser, sentences = self.parser, batch.sentences
        states = parser(batch.morphology[:, HASHES], Runs.of(batch.letters), sentences)
        categories = None if parser.shape["phrases"] == TREES else parser.category(states).argmax(1)
        return parser.cut_logits(states, sentences), categories


PRIORS: dict[str, Callable[[ModelConfig], Any]] = {
    "parser": ParserPrior,
    "treebank": lambda config: PhrasePrior(
        functools.partial(treebank_state, config.analyzer), corrected=True
    ),
    "rules": lambda config: PhrasePrior(rules_state),
    "none": lambda config: PhrasePrior(even_state),
}
