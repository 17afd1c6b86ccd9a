"""The parser's loss, its steps of training, and the calibration of its phrases."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.inference.structure import phrase_log_odds
from hsk_hf.inference.trees import Tree, read_states
from hsk_hf.nn.parser import Parser
from hsk_hf.phrases.scores import Ends, spans
from hsk_hf.tokens.batches import like_lengths
from hsk_hf.training.parser.lessons import UNKNOWN, Lesson

UNSTOPPED_SHARE = 0.25
MAX_GRADIENT = 2.0
WARM_UP = 0.02
# Features are many and each is seldom seen, so they move faster than the layers.
FEATURE_BOOST = 2.0
WEIGHT_DECAY = 0.05
# How many phrases the calibration before adaptation counts for.
CALIBRATION_PRIOR = 10.0


class Pupil(nn.Module):
    """A parser in training.

    Targets named "ud dated" are relations in an earlier convention. They are read through an
    offset that is then thrown away, so that they teach the encoder without teaching that habit.
    """

    def __init__(self, parser: Parser) -> None:
        super().__init__()
        self.parser = parser
        self.dated = nn.ModuleDict()
        for name in parser.schemes:
            self.dated[name] = nn.Linear(*parser.scheme(name).relation.weight.shape[::-1])

    def forward(self, batch: Sequence[Lesson]) -> Tensor:
        unstop = (torch.rand(len(batch)) < UNSTOPPED_SHARE).tolist()
        shown = [
            one.unstopped if cut else one.eojeols for one, cut in zip(batch, unstop, strict=True)
        ]
        parser = self.parser
        states, sentences = read_states(parser, shown)

        def wanted(name: str) -> Tensor:
            unknown = np.full(sentences.width, UNKNOWN)
            rows = [one.targets.get(name, unknown[: len(one.eojeols.texts)]) for one in batch]
            return torch.from_numpy(np.concatenate(rows)).to(states.device)

        def error(logits: Tensor, name: str) -> Tensor:
            return functional.cross_entropy(logits.float(), wanted(name), reduction="sum")

        boundaries = functional.pad(parser.boundaries(states, sentences)[:, None], (1, 0))
        loss = error(boundaries, "ends") + error(parser.category(states), "categories")
        for name in parser.schemes:
            scheme, heads = parser.scheme(name), wanted(f"{name} heads")
            loss += error(sentences.unpad(scheme.arcs(states, sentences)), f"{name} heads")
            arcs = scheme.arc_states(states, heads, sentences)
            relations = scheme.relation(arcs)
            loss += error(relations, f"{name} relations")
            loss += error(relations + self.dated[name](arcs), f"{name} dated")
        return loss / len(states)


class Tutor:
    """AdamW at a rate that rises briefly and then falls to zero."""

    def __init__(self, parser: Parser, rate: float, in_bf16: bool = False) -> None:
        self.pupil, self._rate, self._in_bf16 = Pupil(parser), rate, in_bf16
        features = parser.features.weight
        layers = [weights for weights in self.pupil.parameters() if weights is not features]
        groups: list[dict] = [{"params": layers}, {"params": [features]}]
        self.optimizer = torch.optim.AdamW(
            groups, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
        )

    def teach(self, batch: Sequence[Lesson], progress: float) -> float:
        """Take one step. `progress` runs from 0 to 1 over all of them."""
        rate = self._rate * min(progress / WARM_UP, 1 - progress)
        for group, boost in zip(self.optimizer.param_groups, (1, FEATURE_BOOST), strict=True):
            group["lr"] = rate * boost
        with torch.autocast("cpu", torch.bfloat16, self._in_bf16):
            loss = self.pupil.train()(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(self.optimizer.param_groups[0]["params"], MAX_GRADIENT)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.pupil.eval()
        return loss.item()


def shuffled_batches(
    lessons: Sequence[Lesson], words: int, random: np.random.Generator
) -> Iterator[list[Lesson]]:
    mixed = [lessons[at] for at in random.permutation(len(lessons))]
    batches = list(like_lengths([len(lesson.eojeols.texts) for lesson in mixed], words))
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
