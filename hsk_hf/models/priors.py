"""Where the policy starts. A new kind is a class with `gaps`, and a line in `SEGMENTERS`."""

from collections.abc import Callable
from typing import Any, Protocol

from torch import Tensor, nn

from hsk_hf.nn.batch import Batch
from hsk_hf.nn.layout import Groups, Letters
from hsk_hf.nn.parser import BOUNDARIES, SEJONG, Parser, cut_chances
from hsk_hf.nn.table import Runs
from hsk_hf.phrases.prior import PhrasePrior
from hsk_hf.tokens.morphology import HASHES

# The boundaries were learned mostly from UD trees. Sejong's arcs get this much of a say, or the
# arcs of the scheme that a parser was adapted to.
ARC_SHARE = 0.35


class Segmenter(Protocol):
    def gaps(self, batch: Batch) -> Tensor:
        """For each eojeol, the logit that a phrase ends with it."""


class ParserPrior(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.parser = Parser(config.parser_shape).eval()

    def train(self, mode: bool = True) -> "ParserPrior":
        """Training for labels never touches the parser, and so needs no dropout in it."""
        return self

    def gaps(self, batch: Batch) -> Tensor:
        return batch.sentences.in_parts(lambda rows, part: self._gaps(batch, rows, part), None)

    def _gaps(self, batch: Batch, rows: slice, sentences: Groups) -> Tensor:
        parser, letters = self.parser, batch.letters
        if rows.stop is not None:
            kept = (letters.eojeols >= rows.start) & (letters.eojeols < rows.stop)
            eojeols = letters.eojeols[kept] - rows.start
            letters = Letters(letters.points[kept], eojeols, rows.stop - rows.start)
        states = parser(batch.morphology[rows, HASHES], Runs.of(letters), sentences)
        boundaries = parser.boundaries(states, sentences)
        if parser.shape["phrases"] == BOUNDARIES:
            return boundaries
        arcs = parser.scheme(parser.shape.get("scheme", SEJONG)).arcs(states, sentences)
        return boundaries.lerp(
            cut_chances(arcs, sentences).clamp(1e-4, 1 - 1e-4).logit(), ARC_SHARE
        )


def _from_morphology(config: Any) -> PhrasePrior:
    return PhrasePrior(config.prior, config.analyzer)


SEGMENTERS: dict[str, Callable[[Any], Segmenter]] = {
    "none": _from_morphology,
    "rules": _from_morphology,
    "treebank": _from_morphology,
    "custom": _from_morphology,
    "parser": ParserPrior,
}
