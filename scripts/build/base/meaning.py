"""Teach the base's meaning layers: from ratings, the teacher's vectors, and generated texts."""

import itertools
import json
import logging
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.io.files import read_lines
from hsk_hf.model.base import MEANING_VIEW, OWN_VIEW, Base, passages_of
from hsk_hf.model.ngrams import Lookups, find_rows
from hsk_hf.model.packing import Groups, Letters
from hsk_hf.text.encoding import length_batches
from scripts.build.base.learning import LearningTable, train
from scripts.build.base.teacher import Taught
from scripts.build.base.texts import by_sentences
from scripts.build.base.variants import Generator, Labelled

logger = logging.getLogger(__name__)

SHAPE, VIEW_SIZE = {"width": 128, "sense": 128, "tone": 16}, 64
# The probability that a review with 1 to 10 stars is favourable.
FAVOUR = torch.tensor([0.01, 0.02, 0.03, 0.06, 0.25, 0.42, 0.68, 0.86, 0.98, 0.99])
MAX_ODDS = 6.0  # The log-odds that a tone of one stands for.
REVIEW_WORDS, TAUGHT_WORDS, GENERATED_WORDS = 1500, 1000, 350  # In a step.
FIRST_STEPS, SECOND_STEPS, GENERATED = 2500, 7000, 250_000
RATE, TABLE_RATE, RUN_DROPOUT = 3e-3, 0.05, 0.15
STARS_WEIGHT, SENSE_WEIGHT, VALENCE_WEIGHT, GENERATED_WEIGHT = 0.2, 2.0, 0.6, 0.3
UNSPACED_SHARE, JOINED_STEPS = 0.6, 0.25
HELD_OUT = 4000
NOUNS = "영화 작품 이야기 제품 사람 결말 연기 서비스 곳 내용 느낌 드라마 책 음식 하루 결과"


class Step(NamedTuple):
    """A text has a line for each sentence. The targets follow the texts' order."""

    texts: list[str]
    stars: Tensor
    senses: Tensor
    valences: Tensor
    labels: Tensor


class LearningMeaning(nn.Module):
    """A base's meaning layers, and their view of its table, which begins as `start`."""

    def __init__(self, base: Base, start: Tensor, dropout: float) -> None:
        super().__init__()
        self.layers, self.encode = (
            base.meaning.requires_grad_(),
            torch.no_grad()(base.encoder.forward),
        )
        self.table = LearningTable(base.table.keys, start, TABLE_RATE, dropout)
        self.floret = base.table.view("floret")(torch.arange(len(start)))

    def directions(self, texts: list[str], share: float) -> list[Tensor]:
        """Each text's sense and tone."""
        letters, whole, sentences = _inputs(texts)
        runs = Lookups.across_spaces(letters, whole.ends, share)
        assert runs.weights is not None
        rows, found = find_rows(self.table.keys, runs.keys)
        starts = torch.searchsorted(runs.eojeols[found], torch.arange(runs.words))
        floret = functional.embedding_bag(
            rows, self.floret, starts, mode="sum", per_sample_weights=runs.weights[found]
        )
        views, encoded = [floret, *self.table(runs)], self.encode(letters, sentences)
        sums = whole.sum(self.layers(views, encoded, passages_of(whole, sentences)).float())
        return [functional.normalize(part) for part in sums.split(self.layers.sizes, 1)]

    @torch.no_grad()
    def read(self, texts: list[str]) -> list[Tensor]:
        self.eval()
        parts = (
            self.directions(texts[at : at + 500], UNSPACED_SHARE)
            for at in range(0, len(texts), 500)
        )
        return [torch.cat(column) for column in zip(*parts, strict=True)]


class MeaningLoss(LearningMeaning):
    def __init__(self, base: Base, start: Tensor, balance: Tensor) -> None:
        """`balance` weighs the reviews of each rating, so that log-odds of zero are neutral."""
        super().__init__(base, start, RUN_DROPOUT)
        self.stars, self.balance = nn.Linear(SHAPE["tone"], 10), balance
        nn.init.constant_(self.layers.gate.bias, 0.5)

    def forward(self, step: Step) -> Tensor:
        sense, tone = self.directions(step.texts, UNSPACED_SHARE * (random.random() < 0.85))
        sizes = [len(step.stars), len(step.senses), len(step.labels)]
        rated, taught, generated = (MAX_ODDS * tone[:, 0]).split(sizes)
        error = functional.binary_cross_entropy_with_logits
        stars = self.stars(MAX_ODDS * tone[: sizes[0]]).float()
        loss = error(rated, FAVOUR[step.stars], self.balance[step.stars])
        loss += STARS_WEIGHT * functional.cross_entropy(stars, step.stars)
        loss += SENSE_WEIGHT * (1 - (sense.split(sizes)[1] * step.senses).sum(1).mean())
        loss += VALENCE_WEIGHT * error(taught, step.valences)
        return loss + (GENERATED_WEIGHT * error(generated, step.labels) if sizes[2] else 0)

    def log_odds(self, texts: list[str]) -> list[float]:
        return (MAX_ODDS * self.read(texts)[1][:, 0]).tolist()


def _inputs(texts: list[str]) -> tuple[Letters, Groups, Groups]:
    lines = [[line.split() for line in text.split("\n")] for text in texts]
    sentences = list(itertools.chain.from_iterable(lines))
    return (
        Letters.of(list(itertools.chain.from_iterable(sentences))),
        Groups.of_sizes(torch.tensor([sum(map(len, one)) for one in lines])),
        Groups.of_sizes(torch.tensor([len(one) for one in sentences])),
    )


def rated_reviews(data: Path, cache: Path) -> tuple[list[str], Tensor]:
    """The reviews that no file of nsmc or ratings holds, and their stars counted from zero."""
    if not cache.exists():
        files = [*data.glob("nsmc/*.tsv"), *data.glob("ratings/*.tsv")]
        cells = (cell for file in files for line in read_lines(file) for cell in line.split("\t"))
        measured = {"".join(cell.split()) for cell in cells}
        lines = read_lines(data / "text" / "nsmc.txt.xz")
        stars = read_lines(data / "ratings" / "stars-of-text-nsmc.txt.xz")
        rated = {
            by_sentences(line): int(rating) - 1
            for line, rating in zip(lines, stars, strict=True)
            if rating.strip() and "".join(line.split()) not in measured
        }
        pairs = [pair for pair in rated.items() if pair[0]]
        cache.write_text(json.dumps(random.Random(0).sample(pairs, len(pairs))))
    texts, ratings = zip(*json.loads(cache.read_text()), strict=True)
    return list(texts), torch.tensor(ratings)


def _generated(data: Path, loss: MeaningLoss, cache: Path) -> list[Labelled]:
    if not cache.exists():
        generator = Generator()
        clauses = generator.taking_sides(generator.clauses(data), loss.log_odds)
        texts = itertools.islice(generator.texts(clauses, NOUNS.split()), GENERATED)
        cache.write_text(json.dumps([(by_sentences(text), label) for text, label in texts]))
    return json.loads(cache.read_text())


def endless_batches(
    texts: list[str], words: int, first: int, draws: random.Random
) -> Iterator[list[int]]:
    """Without end: rows from `first` on, of like length."""
    while True:
        rows = draws.sample(range(first, len(texts)), len(texts) - first)
        batches = list(length_batches([len(texts[row].split()) for row in rows], words))
        yield from ([rows[at] for at in batch] for batch in draws.sample(batches, len(batches)))


def _steps(
    reviews: tuple[list[str], Tensor], taught: Taught, generated: list[Labelled], count: int
) -> Callable[[int], Step]:
    draws, made = random.Random(count), [text for text, _ in generated]
    rows = zip(
        endless_batches(reviews[0], REVIEW_WORDS, HELD_OUT, draws),
        endless_batches(taught.texts, TAUGHT_WORDS, HELD_OUT, draws),
        endless_batches(made, GENERATED_WORDS, 0, draws) if made else itertools.repeat([]),
        strict=False,
    )
    planned = list(itertools.islice(rows, count))

    def step_at(step: int) -> Step:
        random.seed(step)
        rated, read, own = planned[step]
        texts = [*(reviews[0][at] for at in rated), *(taught.texts[at] for at in read)]
        texts += [made[at] for at in own]
        if random.random() < JOINED_STEPS:  # Writers leave out spaces, in the North above all.
            texts = [joined(text, random.random() * 0.7) for text in texts]
        labels = torch.tensor([generated[at][1] for at in own])
        return Step(texts, reviews[1][rated], taught.senses[read], taught.valences[read], labels)

    return step_at


def joined(text: str, share: float) -> str:
    return "".join(word + " " * (random.random() > share) for word in text.split(" ")).strip()


def teach_meaning(base: Base, data: Path, taught: Taught, work: Path) -> None:
    """The layers of the first phase say which way the generated texts of the second lean."""
    torch.manual_seed(0)
    reviews = rated_reviews(data, work / "reviews.json")
    favourable = FAVOUR[reviews[1]].mean()
    balance = (FAVOUR / favourable + (1 - FAVOUR) / (1 - favourable)) / 2
    own = base.table.view(OWN_VIEW)(torch.arange(len(base.table.keys)))
    start = own @ torch.linalg.eigh(own.T @ own).eigenvectors[:, -VIEW_SIZE:] / 3
    loss = MeaningLoss(base, start, balance)
    for phase, count in enumerate((FIRST_STEPS, SECOND_STEPS), start=1):
        generated = _generated(data, loss, work / "generated.json") if phase > 1 else []
        optimizer = torch.optim.AdamW(loss.parameters(), RATE, (0.9, 0.98), weight_decay=0.05)
        steps = _steps(reviews, taught, generated, count)
        train(loss, optimizer, steps, count, work / f"meaning-{phase}.pt")
        odds, favour = (
            torch.tensor(loss.log_odds(reviews[0][:HELD_OUT])),
            FAVOUR[reviews[1][:HELD_OUT]],
        )
        right = [
            ((odds > 0) == (favour > 0.5))[side].float().mean()
            for side in (favour < 0.1, favour > 0.9)
        ]
        cosines = (loss.read(taught.texts[:HELD_OUT])[0] * taught.senses[:HELD_OUT]).sum(1)
        logger.info("held out: polarity %.3f, cosine %.3f", sum(right) / 2, cosines.mean())
    base.table.view(MEANING_VIEW).store(loss.table.vectors)
