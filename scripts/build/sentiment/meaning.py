"""Fine-tune the base's meaning layers on the sentiment rows, with a linear head above them."""

import itertools
import random
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.model.base import MEANING_VIEW, Base
from hsk_hf.presets import UNSPACED_SHARE
from scripts.build.base.learning import train
from scripts.build.base.meaning import MAX_ODDS, LearningMeaning, endless_batches, joined
from scripts.build.base.texts import by_sentences
from scripts.build.sentiment.generated import LABELS
from scripts.build.sentiment.rows import Rows, Sources

# Each source's eojeols in a step.
# More than about two passes over the reviews of goods would learn the noise in their stars.
WORDS = {"shopping": 520, "films": 170, "rated films": 1000, "comments": 20, "clauses": 70}
WORDS |= {"silent clauses": 25, "facts": 20, "generated": 70, "written": 300}
STEPS, RATE, NGRAM_DROPOUT, SMOOTHING, JOINED_STEPS = 2600, 1e-3, 0.3, 0.03, 0.15


class SentimentLoss(LearningMeaning):
    def __init__(self, base: Base) -> None:
        rows = torch.arange(len(base.table.keys))
        super().__init__(base, base.table.view(MEANING_VIEW)(rows), NGRAM_DROPOUT)
        # It starts from the first value of the tone, which says how favourable a text is.
        self.head = nn.Parameter(torch.zeros(sum(self.layers.sizes), len(LABELS)))
        self.head.data[self.layers.sizes[0], :2] = torch.tensor([-0.5, 0.5])
        self.bias = nn.Parameter(torch.tensor([0, 0, -0.2]))

    def logits(self, directions: list[Tensor]) -> Tensor:
        return MAX_ODDS * (torch.cat(directions, 1) @ self.head + self.bias)

    def forward(self, rows: Rows) -> Tensor:
        logits = self.logits(self.directions([text for text, _ in rows], UNSPACED_SHARE))
        labels = torch.tensor([LABELS.index(label) for _, label in rows])
        return functional.cross_entropy(logits, labels, label_smoothing=SMOOTHING)


def fine_tune(base: Base, sources: Sources, state: Path) -> Tensor:
    """Change `base`, and return the head, [sense and tone, labels]. `state` keeps the progress."""
    torch.manual_seed(0)
    draws = random.Random(0)
    batches = (
        endless_batches([text for text, _ in sources[name]], words, 0, draws)
        for name, words in WORDS.items()
    )
    planned = list(itertools.islice(zip(*batches, strict=False), STEPS))

    def rows_at(step: int) -> Rows:
        random.seed(step)
        share = 0.7 * random.random() * (random.random() < JOINED_STEPS)
        rows = (sources[x][at] for x, part in zip(WORDS, planned[step], strict=True) for at in part)
        return [(joined(read, share), y) for text, y in rows if (read := by_sentences(text))]

    loss = SentimentLoss(base)
    optimizer = torch.optim.AdamW(loss.parameters(), RATE, (0.9, 0.98), weight_decay=0.05)
    train(loss, optimizer, rows_at, STEPS, state)
    base.table.view(MEANING_VIEW).store(loss.table.vectors)
    base.requires_grad_(False)
    return MAX_ODDS * loss.head.detach()
