"""The parser's loss, its optimiser, and the calibration of its phrases."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.inference.structure import phrase_log_odds
from hsk_hf.inference.trees import Tree, read_states
from hsk_hf.nn.parser import IMPOSSIBLE, Parser
from hsk_hf.phrases.scores import Ends, spans
from hsk_hf.tokens.rows import length_batches
from hsk_hf.training.parser.examples import UNKNOWN, ParserExample

WITHOUT_STOP_SHARE = 0.25
WEIGHT_DECAY = 0.05
# How many phrases the calibration before adaptation counts for.
CALIBRATION_PRIOR = 10.0


class ParserLoss(nn.Module):
    """Maps a batch of examples to the loss of all the parser's output layers.

    Targets named "ud dated" are relations in an earlier convention. They are read through an
    offset that is then thrown away, so that they teach the encoder without teaching that habit.
    """

    def __init__(self, parser: Parser) -> None:
        super().__init__()
        self.parser = parser
        self.dated = nn.ModuleDict()
        for name in parser.schemes:
            self.dated[name] = nn.Linear(*parser.scheme(name).relation.weight.shape[::-1])

    @property
    def layers(self) -> list[Tensor]:
        """The weights that learn. A shared encoder stays as it is."""
        return [weight for weight in self.parameters() if weight.requires_grad]

    def forward(self, batch: Sequence[ParserExample]) -> Tensor:
        unstop = (torch.rand(len(batch)) < WITHOUT_STOP_SHARE).tolist()
        shown = [
            one.without_stop if cut else one.eojeols for one, cut in zip(batch, unstop, strict=True)
        ]
        parser = self.parser
        vectors, sentences, *_ = states = read_states(parser, shown)

        def wanted(name: str) -> Tensor:
            unknown = np.full(sentences.width, UNKNOWN)
            rows = [one.targets.get(name, unknown[: len(one.eojeols.texts)]) for one in batch]
            return torch.from_numpy(np.concatenate(rows)).to(vectors.device)

        def error(logits: Tensor, name: str) -> Tensor:
            errors = functional.cross_entropy(logits.float(), wanted(name), reduction="none")
            return errors[errors < -IMPOSSIBLE / 2].sum()  # An arc to a mark teaches nothing.

        boundaries = functional.pad(parser.boundaries(states)[:, None], (1, 0))
        loss = error(boundaries, "ends") + error(parser.category(vectors), "categories")
        if hasattr(parser, "upos"):
            loss += error(parser.upos(vectors), "upos")
        for name in parser.schemes:
            scheme, heads = parser.scheme(name), wanted(f"{name} heads")
            loss += error(sentences.unpad(scheme.arcs(states)), f"{name} heads")
            arcs = scheme.arc_states(states, heads)
            relations = scheme.relation(arcs)
            loss += error(relations, f"{name} relations")
            loss += error(relations + self.dated[name](arcs), f"{name} dated")
        return loss / len(vectors)


def parser_optimizer(weights: list, rate: float) -> torch.optim.Optimizer:
    return torch.optim.AdamW(weights, rate, (0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)


def shuffled_batches(
    examples: Sequence[ParserExample], words: int, random: np.random.Generator
) -> Iterator[list[ParserExample]]:
    mixed = [examples[at] for at in random.permutation(len(examples))]
    batches = list(length_batches([len(example.eojeols.texts) for example in mixed], words))
    for at in random.permutation(len(batches)):
        yield [mixed[row] for row in batches[at]]


def calibrate(trees: Sequence[Tree], gold: Sequence[Ends], start: Sequence[float]) -> Tensor:
    """Platt's slope and intercept, from sentences that the parser has not seen."""
    pairs = [
        (phrase_log_odds(tree, *phrase), phrase in right)
        for tree, right in zip(trees, map(spans, gold), strict=True)
        for phrase in spans(tree.ends)
    ]
    log_odds, correct = np.array(pairs, float).reshape(-1, 2).T

    def loss(line: np.ndarray) -> float:
        margins = (2 * correct - 1) * (line[0] * log_odds + line[1])
        return np.logaddexp(0, -margins).sum() + CALIBRATION_PRIOR * np.square(line - start).sum()

    return torch.tensor(minimize(loss, np.array(start)).x)
